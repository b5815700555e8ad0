"""The space in which a kernel compares rows: scaled to suit them, or learnt from the target."""

from dataclasses import replace

import numpy as np

from surefit._models.base import (
    Choice,
    Clock,
    Range,
    Setting,
    Settings,
)
from surefit._models.distances import typical_distance
from surefit._models.kernel.kernels import (
    ColumnsKernel,
    GaussianKernel,
    Kernel,
    LaplaceKernel,
    LinearKernel,
    ManhattanKernel,
    MaternKernel,
    PolynomialKernel,
    RadialKernel,
    TanhKernel,
    named_kernel,
)
from surefit._models.kernel.methods.base import KernelFold
from surefit._models.kernel.methods.formulas import STRING, compose, has_string, is_formula
from surefit._models.kernel.predictors import (
    KernelSpace,
)
from surefit._models.kernel.solvers.relevance import RelevanceSample, likeliest_noise
from surefit._utils.arrays import Floats
from surefit._utils.errors import SurefitError

NUMBERS = Choice(
    ("robust", "ranks", "standard", "quantile"), "How number columns are put on one scale."
)
WIDTH = Range(
    1.0,
    0.2,
    5,
    "The kernel's reach, as a multiple of one that suits the median distance between rows.",
    log=True,
    least=1e-3,
    most=1e3,
)
DEGREE = Range(3, 2, 4, "Of the polynomial kernel.", whole=True, least=1, most=10, searched=False)
GAMMA = Range(
    None,
    1e-3,
    10,
    "The factor on distances or inner products, as in scikit-learn. It overrides the width.",
    least=1e-12,
    searched=False,
)
SPACE_SETTINGS: dict[str, Setting] = {
    "width": WIDTH,
    "numbers": NUMBERS,
    "gamma": GAMMA,
    "degree": DEGREE,
}
# For rows whose median distance is 1.
KERNELS: dict[str, Kernel] = {
    "gaussian": GaussianKernel(2.0),
    "laplace": LaplaceKernel(0.5),
    "manhattan": ManhattanKernel(0.7),
    "matern32": MaternKernel(1.0, 1.5),
    "matern52": MaternKernel(0.8, 2.5),
    "tanh": TanhKernel(0.5, -0.5),
}
LIKELIHOOD_ROWS = 800
LIKELIHOOD_STEPS = 25
GRADIENT_ROWS = 2000
GRADIENT_STEPS = 2
MOST_ROTATED_FEATURES = 1000


def isotropic_space(settings: Settings, fold: KernelFold) -> KernelSpace:
    """A space that treats all features alike."""
    if is_formula(settings["kernel"]):
        return _composed_space(settings, fold)
    name, gamma, ranks = settings["kernel"], settings.get("gamma"), settings["numbers"] == "ranks"
    ones = np.ones(fold.x.shape[1])
    if gamma is not None or name == "linear":
        return KernelSpace(named_kernel(name, gamma or 1.0, settings["degree"]), ones, ranks)
    return rescaled(KernelSpace(_kernel(name, settings), ones, ranks), fold.x, settings["width"])


def _kernel(name: str, settings: Settings) -> Kernel:
    degree = settings.get("degree", DEGREE.default)
    if settings.get("gamma") is not None or name == "linear":
        return named_kernel(name, settings.get("gamma") or 1.0, degree)
    return PolynomialKernel(degree) if name == "polynomial" else KERNELS[name]


def _composed_space(settings: Settings, fold: KernelFold) -> KernelSpace:
    """The string kernel sees the texts, and the others the remaining features, if there are any."""
    sequences, others = np.flatnonzero(fold.is_spectrum), np.flatnonzero(~fold.is_spectrum)
    others = others if len(others) else sequences
    if has_string(settings["kernel"]) and not len(sequences):
        raise SurefitError(
            'The string kernel needs a column of text. Declare one: types={"column": "text"}'
        )

    def part(name: str) -> Kernel:
        if name == STRING:
            return ColumnsKernel(LinearKernel().normalised(), sequences)
        kernel = _kernel(name, settings)
        return ColumnsKernel(kernel, others) if len(sequences) else kernel

    kernel, ones = compose(settings["kernel"], part), np.ones(fold.x.shape[1])
    space = KernelSpace(kernel, ones, settings["numbers"] == "ranks" and not len(sequences))
    if settings.get("gamma") is not None:
        return space
    scale = width_of(replace(space, stretch=ones[others]), fold.x[:, others])
    return replace(space, stretch=ones * scale / settings["width"])


def rescaled(space: KernelSpace, x: Floats, width: float) -> KernelSpace:
    """The same shape of space, at the size where the median distance is 1 / `width`."""
    return KernelSpace(space.kernel, space.stretch * (width_of(space, x) / width), space.ranks)


def width_of(space: KernelSpace, x: Floats) -> float:
    is_manhattan = isinstance(space.kernel, ManhattanKernel)
    sample = space.place(x[:: -(-len(x) // 200)])
    return 1 / typical_distance(sample, "manhattan" if is_manhattan else "euclidean")


def learn_space(
    space: KernelSpace, fold: KernelFold, settings: Settings, clock: Clock
) -> KernelSpace:
    """The space that the setting "learn" makes of this one."""
    if settings["learn"] == "none" or fold.is_spectrum.any():
        return space
    if not isinstance(space.kernel, RadialKernel | ManhattanKernel):
        # A formula or an inner product borrows the shape that a kernel of distances learns.
        guide = rescaled(replace(space, kernel=KERNELS["laplace"]), fold.x, 1.0)
        shaped = replace(learn_space(guide, fold, settings, clock), kernel=space.kernel)
        return rescaled(shaped, fold.x, width_of(space, fold.x))
    if settings["learn"] == "likelihood":
        return by_likelihood(space, fold, LIKELIHOOD_ROWS, clock)[0]
    return by_gradients(space, fold, settings, clock)


def by_likelihood(
    space: KernelSpace, fold: KernelFold, rows: int, clock: Clock, per_feature: bool = True
) -> tuple[KernelSpace, float]:
    """The space, and the ratio of noise to signal, that make a sample of targets likeliest."""
    if not isinstance(space.kernel, RadialKernel | ManhattanKernel):
        # A formula has no gradient here, so it borrows the scales of a kernel that has.
        if not fold.is_spectrum.any():
            guide = replace(space, kernel=KERNELS["matern32"])
            guide = by_likelihood(guide, fold, rows, clock, per_feature)[0]
            space = replace(guide, kernel=space.kernel)
        placed, targets = space.place(fold.x[:rows]), fold.targets[:rows] - fold.mean
        gram = space.kernel.matrix(placed, placed)
        return space, likeliest_noise(gram, targets[:, 0], fold.weights[:rows])
    sample = _sample(space, fold, rows)
    stretch, noise = sample.likeliest(LIKELIHOOD_STEPS, per_feature, clock.expired)
    return replace(space, stretch=space.stretch * stretch), noise


def by_gradients(
    space: KernelSpace, fold: KernelFold, settings: Settings, clock: Clock
) -> KernelSpace:
    """Stretches the directions, or only the features, along which a first fit changes most."""
    # Rotating would lose the columns that the Manhattan distance runs along.
    rotate = settings["learn"] == "directions" and isinstance(space.kernel, RadialKernel)
    rotate &= fold.x.shape[1] <= MOST_ROTATED_FEATURES
    width = width_of(space, fold.x)
    for _ in range(GRADIENT_STEPS):
        products = _sample(space, fold, GRADIENT_ROWS).gradient_products()
        # Back from the space's coordinates to the features'.
        back = np.diag(space.stretch) if space.stretch.ndim == 1 else space.stretch
        if clock.expired() or not np.trace(products) > 0:
            break
        if rotate:
            values, vectors = np.linalg.eigh(back @ products @ back.T)
            stretch = vectors * _floored(values) ** settings["power"]
        else:
            stretch = _floored(np.diag(products) * np.square(space.stretch)) ** settings["power"]
        space = rescaled(replace(space, stretch=stretch), fold.x, width)
    return space


def _floored(squares: Floats) -> Floats:
    # A feature that the sample never varied may still matter in the other rows.
    return np.asarray(np.maximum(squares / squares.max(), 1e-8))


def _sample(space: KernelSpace, fold: KernelFold, rows: int) -> RelevanceSample:
    assert isinstance(space.kernel, RadialKernel | ManhattanKernel)
    targets = fold.targets[:rows] - fold.mean
    return RelevanceSample(space.kernel, space.place(fold.x[:rows]), targets, fold.weights[:rows])
