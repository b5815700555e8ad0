"""What the methods with a path of linear predictors share."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import islice

import numpy as np

from surefit._features.base import Feature, Recipe
from surefit._models.base import Choice, FittedPath, FoldData, ProblemShape, Range, Settings
from surefit._models.linear.predictors import Linear
from surefit._models.linear.solvers.newton import Solution
from surefit._models.predictors import Predictor
from surefit._utils.arrays import Floats

# A path ends once this many points in a row have validated this much worse than its best.
PATIENCE = 3
CLEARLY_WORSE = 1.02
# On fewer numbers than this, stopping would save little, and noise would often be its cause.
COSTLY_CELLS = 100_000
# Numbers that a row of one text column stores in a sparse matrix, roughly.
CELLS_PER_TEXT = 300
BASIS = Choice(("none", "spline"), "whether each number also enters through a spline basis")


def penalty_setting(help: str) -> Range:
    return Range(None, 1e-8, 100.0, help, log=True, searched=False)


def linear_recipe(settings: Settings) -> Recipe:
    return Recipe(text="sparse", basis=settings.get("basis", "none"))


def stored_width(settings: Settings, shape: ProblemShape) -> float:
    """Numbers that one row of the matrix stores."""
    splines = 5 * shape.numbers if settings.get("basis") == "spline" else 0
    return shape.width + splines + CELLS_PER_TEXT * shape.texts


def descending_grid(
    listed: Sequence[float] | None, high: float, low: float, steps: Sequence[float] = (5, 2, 1)
) -> list[float]:
    """The values that the user listed, or else round numbers from `high` down to `low`."""
    if listed is not None:
        return sorted(set(listed), reverse=True)
    powers = range(math.ceil(math.log10(high)), math.floor(math.log10(low)) - 1, -1)
    values = (float(f"{step}e{power}") for power in powers for step in steps)
    return [value for value in values if low <= value <= high]


def ridge_grid(listed: Sequence[float] | None, shape: ProblemShape) -> list[float]:
    """The best penalty is near width / rows times the ratio of noise to signal.

    The small end is for nearly separable classes and for TF-IDF, whose values are all small.
    """
    high, low = (300.0, 5e-3) if shape.task == "regression" else (20.0, 5e-4)
    steps = (3, 1) if shape.texts else (5, 2, 1)
    top = max(high * max(shape.width, 5) / shape.rows, 0.1 if shape.texts else 1.0)
    return descending_grid(listed, top, max(low / shape.rows, 1e-8), steps)


def ridge_complexity(penalty: float, width: float, shape: ProblemShape) -> float:
    """Effective parameters, were the features uncorrelated."""
    curvature = 1.0 if shape.task == "regression" else 0.1
    return shape.outputs * (1 + min(width, shape.rows) * curvature / (curvature + penalty))


def ridge_seconds(width: float, shape: ProblemShape) -> float:
    """For a loss other than squared error, along the usual grid."""
    # A larger matrix is not decomposed at all.
    decomposed = min(width, shape.rows) if width <= 1500 or shape.rows <= 1000 else 0
    steps = 45 * (1 + math.log2(shape.outputs) / 4) * (2 if shape.texts else 1)
    step = 1e-4 + shape.rows * (1e-8 * shape.outputs + 1e-9 * width * math.sqrt(shape.outputs))
    return 2 * steps * step + 1e-9 * decomposed**3


def ridge_memory(width: float, shape: ProblemShape) -> float:
    # Each text adds tens of thousands of weights to each score, at each point of the path.
    weights = 1.5e7 * shape.texts * shape.outputs
    return shape.rows * (16 * width + 100 * shape.outputs) + 40 * min(width, 2500) ** 2 + weights


def target_mean(data: FoldData) -> float:
    return float(np.average(data.y, weights=data.weight))


def target_std(data: FoldData) -> float:
    """The standard deviation of a numeric target, or 1 where it has none."""
    squares = (data.y - target_mean(data)) ** 2
    return float(np.sqrt(np.average(squares, weights=data.weight))) or 1.0


class PathBuilder:
    """Takes the points of a path one by one, and says when to stop."""

    def __init__(self, data: FoldData, points: Sequence[float], listed: bool) -> None:
        self.data = data
        self.points = data.wanted(points)
        is_costly = data.x.size * max(data.classes, 1) >= COSTLY_CELLS
        # Each value that the user listed is owed a score.
        self.may_stop = data.may_stop_early and is_costly and not listed and len(data.y_valid) > 0
        self.predictors: list[Predictor] = []
        self.predictions: list[Floats] = []
        self.losses: list[float] = []
        self.cut_short = False

    def add(self, predictor: Predictor, converged: bool = True) -> bool:
        """Whether the next point is wanted."""
        self.predictors.append(predictor)
        self.predictions.append(predictor.predict(self.data.x_valid))
        is_last = len(self.predictors) == len(self.points)
        if not (is_last and converged) and self.data.clock.expired():
            self.cut_short = True
            return False
        if self.may_stop:
            self.losses.append(self.data.validation_loss(self.predictions[-1]))
            if min(self.losses[-PATIENCE:]) > CLEARLY_WORSE * min(self.losses):
                return False
        return not is_last

    def path(
        self,
        parameters: Sequence[float] | None = None,
        vc_dimensions: Sequence[float] | None = None,
    ) -> FittedPath:
        reached = len(self.predictors)
        has_bound = vc_dimensions is not None and self.data.classes == 2
        return FittedPath(
            self.points[:reached],
            self.predictors,
            np.stack(self.predictions),
            self.cut_short,
            parameters,
            vc_dimensions[:reached] if vc_dimensions and has_bound else None,
        )


def linear_path(
    data: FoldData, points: Sequence[float], solutions: Iterable[Solution], listed: bool
) -> FittedPath:
    builder, parameters = PathBuilder(data, points, listed), []
    for solution in islice(solutions, len(builder.points)):
        parameters.append(solution.dof)
        if not builder.add(solution.linear, solution.converged):
            break
    return builder.path(parameters, [data.x.shape[1] + 1.0] * len(points))


def with_sparse_bounds(path: FittedPath, features: Sequence[Feature]) -> FittedPath:
    """A path of sparse models, each in the class of those with as many non-zero weights."""
    if path.vc_dimensions is None:
        return path
    # What fills a number's gaps is learnt too, and acts as a weight on their indicator.
    flagged = {feature.sources for feature in features if feature.kind == "binary"}
    sizes = np.array([1 + (f.kind == "number" and f.sources in flagged) for f in features])
    dimensions = []
    for predictor in path.predictors:
        assert isinstance(predictor, Linear)
        size = int(sizes[predictor.weights.any(axis=1)].sum())
        dimensions.append(float(sparse_vc_dimension(size, len(features))))
    return replace(path, vc_dimensions=dimensions)


def sparse_vc_dimension(size: int, width: int) -> int:
    """A bound for the half-spaces that use at most `size` of `width` features.

    On n points each choice of features has at most 2 * sum of C(n - 1, i), i <= size, labellings
    (Cover, 1965), and all choices together need 2^n to shatter them.
    """
    if size >= width:
        return width + 1
    choices, points = math.comb(width, size), size + 1
    # The sum, and its last term, for one point more than those known to be within reach.
    total, last = 2**points - 1, points
    while points <= width and choices * total >= 2**points:
        points += 1
        total, last = 2 * total - last, last * points // (points - size)
    return points
