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
    GaussianKernel,
    Kernel,
    LaplaceKernel,
    ManhattanKernel,
    MaternKernel,
    PolynomialKernel,
    RadialKernel,
    TanhKernel,
    named_kernel,
)
from surefit._models.kernel.methods.base import KernelFold
from surefit._models.kernel.predictors import (
    KernelSpace,
)
from surefit._models.kernel.solvers.relevance import RelevanceSample
from surefit._utils.arrays import Floats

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


def isotropic_space(settings: Settings, x: Floats) -> KernelSpace:
    """A space that treats all features alike."""
    name, gamma, ranks = settings["kernel"], settings.get("gamma"), settings["numbers"] == "ranks"
    ones = np.ones(x.shape[1])
    if gamma is not None or name == "linear":
        return KernelSpace(named_kernel(name, gamma or 1.0, settings["degree"]), ones, ranks)
    kernel = PolynomialKernel(settings["degree"]) if name == "polynomial" else KERNELS[name]
    return rescaled(KernelSpace(kernel, ones, ranks), x, settings["width"])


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
    if settings["learn"] == "none":
        return space
    if not isinstance(space.kernel, RadialKernel | ManhattanKernel):
        # A kernel of inner products borrows the shape that a kernel of distances learns.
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
