"""What the kernel methods share: their costs, their view of a fold, and their kernel spaces."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from surefit._features.base import Recipe
from surefit._models.base import (
    Choice,
    Clock,
    FittedPath,
    FoldData,
    Method,
    ProblemShape,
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
from surefit._models.kernel.predictors import (
    KernelBasis,
    KernelExpansion,
    KernelSpace,
    PatchedBasis,
    predict_together,
)
from surefit._models.kernel.solvers.margins import KernelFeatures, Loss, indicators, penalised_path
from surefit._models.kernel.solvers.relevance import RelevanceSample
from surefit._models.kernel.solvers.ridge import OVERLAP, RidgeProblem, lay_out
from surefit._models.privacy import Neighbourhoods, centring_seconds
from surefit._utils.arrays import Floats, Ints

# Seconds for one floating-point operation inside a large matrix product.
DOUBLE_FLOP = 2e-11
LANDMARKS = Range(
    None,
    100,
    4000,
    "Rows that span Nyström's approximation. By default it is used only on large tables.",
    log=True,
    whole=True,
    least=1,
    searched=False,
)
MOST_CENTRES = 4000
# Rows beyond this many for each centre add little to a copy.
ROWS_PER_CENTRE = 4
# A copy's patch only has to follow a function, not to learn it, so it can be smaller.
PATCH_SHARE = 0.4
# How much the distance between two functions in the kernel's norm counts, beside that at the rows.
# A patch has as many centres as rows, and would swing between them under so little.
PULL, PATCH_PULL = 0.005, 0.05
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
C = Range(None, 0.1, 1000, "The weight of the loss against the penalty.", log=True, least=1e-9)
TOLERANCE = 1e-4
# Under a large C the last digits come slowly, and change no prediction that matters.
MOST_PASSES = 150
# A small problem gets more passes, up to this many products in all.
SMALL_WORK = 2e8
# The features are held in memory, in single precision.
MOST_FEATURE_ENTRIES = 100_000_000
FEWEST_LANDMARKS = 100


# What kernel values and factorisations cost, and how many landmarks the time allows.


def kernel_seconds(settings: Settings, shape: ProblemShape, entries: float) -> float:
    per_feature = 4e-10 if settings["kernel"] == "manhattan" else 2 * DOUBLE_FLOP
    return entries * (4e-9 + per_feature * shape.width)


def likelihood_seconds(settings: Settings, shape: ProblemShape, rows: int) -> float:
    rows = min(rows, shape.rows)
    return 25 * (3e-4 + 2 * DOUBLE_FLOP * rows**3 + 2 * kernel_seconds(settings, shape, rows**2))


def landmarks_within(
    method: Method, settings: Settings, shape: ProblemShape, seconds: float
) -> Settings:
    """The most landmarks that fit the time, if the fit as it stands does not."""
    cost = method.seconds(settings, shape)
    if cost <= seconds:
        return {}
    for count in (4000, 2800, 2000, 1400, 1000, 700, 500, 350, 250, 150):
        reduced = method.seconds({**settings, "landmarks": count}, shape)
        if reduced <= seconds or (count == 150 and reduced < cost):
            return {"landmarks": count}
    return {}


# Kernel machines rewritten over centres, so that they hold no training row.


def centre_basis(space: KernelSpace, x: Floats, count: int) -> KernelBasis:
    centres = Neighbourhoods.of(space.place(x), count).means(x)
    return KernelBasis(space, space.place(centres), of_rows=False)


def condensed(
    machines: Sequence[KernelExpansion], x: Floats, patch: int | None, clock: Clock
) -> list[KernelExpansion]:
    """For machines of one basis, the sums over centres whose scores at the rows `x` are nearest.

    The rows come shuffled. If the clock ends it, the copies rest on fewer of them.
    """
    old = machines[0].basis
    space = old.whole.space if isinstance(old, PatchedBasis) else old.space
    patch = patch if isinstance(old, PatchedBasis) else None
    count = len(x) if patch else _centre_count(len(x), old.size)
    neighbourhoods = Neighbourhoods.of(space.place(x), count)
    centres = neighbourhoods.means(x)
    x = x[: ROWS_PER_CENTRE * count]
    together = np.hstack([machine.coefficients for machine in machines])
    rows, at_rows, at_centres = (
        space.place(x),
        old.combine(x, together),
        old.combine(centres, together),
    )
    whole = KernelBasis(space, space.place(centres), of_rows=False)
    # Tanh is not positive semidefinite, so it has no norm.
    pull = 0.0 if isinstance(space.kernel, TanhKernel) else PATCH_PULL if patch else PULL

    def copy(own_rows: slice | Ints, own_centres: slice | Ints) -> Floats:
        targets = at_rows[own_rows]
        problem = RidgeProblem(space.kernel, rows[own_rows], targets, np.ones(len(targets)))
        landmarks = whole.centres[own_centres]
        return problem.projected(landmarks, at_centres[own_centres], pull, clock.expired)

    basis: KernelBasis | PatchedBasis = whole
    if patch:
        layout, parts = lay_out(whole.centres, round(PATCH_SHARE * patch)), []
        for members in layout.members:
            if clock.expired():
                raise TimeoutError
            parts.append(copy(neighbourhoods.members[members, 0], members))
        basis, coefficients = PatchedBasis(whole, layout.sites, layout.members), np.vstack(parts)
    else:
        coefficients = copy(slice(None), slice(None))
    return [
        replace(machine, basis=basis, coefficients=own.copy())
        for machine, own in zip(machines, np.hsplit(coefficients, len(machines)), strict=True)
    ]


def condensing_seconds(
    settings: Settings, shape: ProblemShape, size: int | None, patch: int | None = None
) -> float:
    """For a machine on `size` rows, or else on all."""
    if not settings["centres"]:
        return 0.0
    size = min(size or shape.rows, shape.rows)
    if patch:
        count, side = shape.rows, PATCH_SHARE * patch
        flops = OVERLAP * count * 4 / 3 * side**2
        entries = 2 * count * (patch + OVERLAP * side)
    else:
        count = _centre_count(shape.rows, size)
        rows = min(shape.rows, ROWS_PER_CENTRE * count)
        flops, entries = count**2 * (rows + count / 3), (rows + count) * (size + count)
    copying = DOUBLE_FLOP * flops + kernel_seconds(settings, shape, entries)
    return copying + centring_seconds(shape, count)


def condensing_memory(settings: Settings, shape: ProblemShape, size: int | None) -> float:
    count = _centre_count(shape.rows, size or shape.rows) if settings["centres"] else 0
    return 32.0 * count**2


def _centre_count(rows: int, size: int) -> int:
    """More centres copy a rough kernel better. This many cost about as much as the machine did."""
    return min(2 * min(size, rows), 1500 + 3 * rows // 10, MOST_CENTRES)


# A fold as the kernel methods use it, and the path that they make of their fits.


@dataclass(frozen=True)
class KernelFold:
    """Training rows that have weight, in random order, so that any first few are a fair sample."""

    positions: Ints
    x: Floats
    # A column for a regression; `indicators` for classes.
    targets: Floats
    weights: Floats

    @classmethod
    def of(cls, data: FoldData, *groups: Ints) -> "KernelFold":
        """The rows at each group of positions in turn; by default, all."""
        rng = np.random.default_rng(data.seed)
        positions = np.concatenate([rng.permutation(each) for each in groups or [len(data.y)]])
        weights = np.ones(len(data.y)) if data.weight is None else data.weight
        positions = positions[weights[positions] > 0]
        y = data.y[positions]
        targets = indicators(y, data.classes) if data.classes else y[:, np.newaxis].astype(float)
        return cls(positions, np.asarray(data.x[positions], float), targets, weights[positions])

    def __len__(self) -> int:
        return len(self.positions)

    @property
    def mean(self) -> Floats:
        return np.asarray(np.average(self.targets, axis=0, weights=self.weights))


def path_of(
    points: Sequence[float], fits: Iterable[KernelExpansion], settings: Settings, data: FoldData
) -> FittedPath:
    """Draws fits of one basis, one for each point, until the clock ends it."""
    wanted = len(points) if data.last_point is None else min(len(points), data.last_point + 1)
    expansions, cut_short = [], False
    for fit in fits:
        expansions.append(fit)
        cut_short = data.clock.expired()
        if cut_short or len(expansions) == wanted:
            break
    if settings["centres"] and expansions[0].holds_rows:
        expansions = condensed(expansions, KernelFold.of(data).x, settings.get("patch"), data.clock)
        cut_short = data.clock.expired()
    predictions = predict_together(expansions, data.x_valid)
    return FittedPath(points[: len(expansions)], expansions, predictions, cut_short)


def until_worse(fits: Iterable[KernelExpansion], data: FoldData) -> Iterable[KernelExpansion]:
    """Stops once a fit is clearly worse than an earlier one: the later ones cost the most."""
    best = np.inf
    for fit in fits:
        yield fit
        if data.may_stop_early and len(data.x_valid):
            loss = data.validation_loss(fit.predict(data.x_valid))
            if loss > 1.04 * best:
                return
            best = min(best, loss)


# From a kernel's name and width to a space whose scale suits the training rows.


def recipe_for(settings: Settings) -> Recipe:
    return Recipe(numbers="quantile" if settings["numbers"] == "ranks" else settings["numbers"])


def plain_space(settings: Settings, x: Floats) -> KernelSpace:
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


# Kernel spaces learnt from the target, on a sample of a fold's rows.


def learnt(space: KernelSpace, part: KernelFold, settings: Settings, clock: Clock) -> KernelSpace:
    """The space that the setting "learn" makes of this one."""
    if settings["learn"] == "none":
        return space
    if not isinstance(space.kernel, RadialKernel | ManhattanKernel):
        # A kernel of inner products borrows the shape that a kernel of distances learns.
        guide = rescaled(replace(space, kernel=KERNELS["laplace"]), part.x, 1.0)
        shaped = replace(learnt(guide, part, settings, clock), kernel=space.kernel)
        return rescaled(shaped, part.x, width_of(space, part.x))
    if settings["learn"] == "likelihood":
        return by_likelihood(space, part, LIKELIHOOD_ROWS, clock)[0]
    return by_gradients(space, part, settings, clock)


def by_likelihood(
    space: KernelSpace, part: KernelFold, rows: int, clock: Clock, per_feature: bool = True
) -> tuple[KernelSpace, float]:
    """The space, and the ratio of noise to signal, that make a sample of targets likeliest."""
    sample = _sample(space, part, rows)
    stretch, noise = sample.likeliest(LIKELIHOOD_STEPS, per_feature, clock.expired)
    return replace(space, stretch=space.stretch * stretch), noise


def by_gradients(
    space: KernelSpace, part: KernelFold, settings: Settings, clock: Clock
) -> KernelSpace:
    """Stretches the directions, or only the features, along which a first fit changes most."""
    # Rotating would lose the columns that the Manhattan distance runs along.
    rotate = settings["learn"] == "directions" and isinstance(space.kernel, RadialKernel)
    rotate &= part.x.shape[1] <= MOST_ROTATED_FEATURES
    width = width_of(space, part.x)
    for _ in range(GRADIENT_STEPS):
        products = _sample(space, part, GRADIENT_ROWS).gradient_products()
        # Back from the space's coordinates to the features'.
        back = np.diag(space.stretch) if space.stretch.ndim == 1 else space.stretch
        if clock.expired() or not np.trace(products) > 0:
            break
        if rotate:
            values, vectors = np.linalg.eigh(back @ products @ back.T)
            stretch = vectors * _floored(values) ** settings["power"]
        else:
            stretch = _floored(np.diag(products) * np.square(space.stretch)) ** settings["power"]
        space = rescaled(replace(space, stretch=stretch), part.x, width)
    return space


def _floored(squares: Floats) -> Floats:
    # A feature that the sample never varied may still matter in the other rows.
    return np.asarray(np.maximum(squares / squares.max(), 1e-8))


def _sample(space: KernelSpace, part: KernelFold, rows: int) -> RelevanceSample:
    assert isinstance(space.kernel, RadialKernel | ManhattanKernel)
    targets = part.targets[:rows] - part.mean
    return RelevanceSample(space.kernel, space.place(part.x[:rows]), targets, part.weights[:rows])


# What the SVM and kernel logistic regression share: a path of C, and a fit on landmarks.


def usual_landmarks(shape: ProblemShape, most: int) -> int:
    return min(most, max(FEWEST_LANDMARKS, MOST_FEATURE_ENTRIES // shape.rows))


def landmark_fits(
    kernel: Kernel,
    rows: Floats,
    landmarks: Floats,
    loss: Loss,
    weights: Floats,
    outputs: int,
    costs: Sequence[float],
    clock: Clock,
) -> Iterator[tuple[Floats, Floats]]:
    """The landmarks' coefficients and the intercept, for each C."""
    features = KernelFeatures(kernel, rows, landmarks)
    passes = max(MOST_PASSES, SMALL_WORK / (features.matrix.size * outputs))
    penalties = [1 / cost for cost in costs]
    solutions = penalised_path(
        features, loss, weights, outputs, penalties, TOLERANCE, clock.expired, passes
    )
    return map(features.as_expansion, solutions)


def first_rows(rows: Floats, count: int) -> Floats:
    """The same array if it has no more rows, which tells `KernelFeatures` that it is exact."""
    return rows if count >= len(rows) else np.array(rows[:count])


def landmark_seconds(
    settings: Settings, shape: ProblemShape, landmarks: int, passes: float
) -> float:
    entries = float(shape.rows) * landmarks
    decomposing = 10.0 * landmarks**3
    if landmarks < shape.rows:
        decomposing = 2.5 * decomposing + 2 * entries * landmarks
    one_pass = 1e-4 + entries * (2e-10 if shape.outputs == 1 else 6e-10 + 3e-11 * shape.outputs)
    one_pass += 1e-8 * shape.rows * shape.outputs
    return (
        DOUBLE_FLOP * decomposing + kernel_seconds(settings, shape, 2 * entries) + passes * one_pass
    )


def landmark_memory(shape: ProblemShape, landmarks: int) -> float:
    per_row = 4.0 * landmarks + 32 * shape.width + 100 * shape.outputs
    return 1e8 + 80.0 * landmarks**2 + shape.rows * per_row
