"""Linear methods that seek a margin: the support vector machine and the perceptron."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import ClassVar

import numpy as np

from surefit._features.base import Recipe
from surefit._models.base import (
    CLASSIFICATION,
    Choice,
    FittedPath,
    FoldData,
    Method,
    ProblemShape,
    Range,
    Setting,
    Settings,
)
from surefit._models.calibration import fit_softmax, held_out_split
from surefit._models.linear.methods.base import (
    PathBuilder,
    descending_grid,
    ridge_complexity,
    ridge_memory,
    ridge_seconds,
    stored_width,
    target_mean,
    target_std,
)
from surefit._models.linear.predictors import Linear
from surefit._models.linear.solvers.losses import Hinge, Insensitive, JointHinge
from surefit._models.linear.solvers.newton import with_short_indices
from surefit._models.linear.solvers.ridge import ridge_path
from surefit._utils.arrays import Floats, Ints

# The rounding of the hinge already costs more than this share of the loss.
TOLERANCE = 1e-4
PASSES = (1, 2, 4, 8, 16)


class LinearSvm(Method):
    """Linear support vector classification and regression, along a path of C."""

    name = "linear_svm"
    summary = (
        "The plane with the widest margin: good on text, and a regression that resists outliers."
    )
    settings: ClassVar[Mapping[str, Setting]] = {
        "C": Range(
            None,
            1e-4,
            100.0,
            "cost of a row beyond the margin",
            log=True,
            least=1e-12,
            searched=False,
        ),
        "epsilon": Range(
            0.1,
            0.0,
            0.5,
            "regression: errors that cost nothing, in standard deviations of the target",
        ),
    }
    path_setting = "C"
    obeys_monotone = True
    bounds_vc_dimension = True
    anytime = True

    def recipe(self, settings: Settings, shape: ProblemShape) -> Recipe:
        return Recipe(text="sparse")

    def train(self, settings: Settings, data: FoldData) -> FittedPath:
        listed = settings["C"] is not None
        high = 30.0 if data.shape.texts else min(30.0, 3e4 / data.shape.rows)
        low = 1 / (data.shape.rows * max(data.shape.width, 5) ** 0.5)
        costs = descending_grid(settings["C"], high, low, (3, 1))[::-1]
        if data.classes:
            return calibrated_path(
                data, costs, lambda rows: _svm_scorers(data, rows, costs), listed
            )
        return _regression_path(data, costs, settings["epsilon"], listed)

    def seconds(self, settings: Settings, shape: ProblemShape) -> float:
        fits = {"regression": 1, "binary": 2, "multiclass": 4}[shape.task]
        return fits * ridge_seconds(stored_width(settings, shape), shape)

    def memory(self, settings: Settings, shape: ProblemShape) -> float:
        return 2 * ridge_memory(stored_width(settings, shape), shape)

    def complexity(self, settings: Settings, point: float, shape: ProblemShape) -> float:
        width = stored_width(settings, shape)
        return ridge_complexity(1 / (2 * shape.rows * point), width, shape)

    def suits(self, shape: ProblemShape) -> bool:
        is_asked_for = shape.loss.kind in ("absolute", "hinge")
        return shape.texts > 0 or shape.width > shape.rows or is_asked_for


def fit_calibrator(scores: Floats, held_out: Ints, data: FoldData) -> Linear:
    """A predictor from scores to class probabilities: Platt's method, for any number of classes.

    `scores` belong to the training rows at `held_out`: a column per class or, with two classes, one
    column that is high for the second. It fits one slope, never negative, and an offset per class.
    """
    y, classes, is_binary = data.y[held_out], data.classes, scores.shape[1] == 1
    by_class = np.vstack([np.zeros(len(scores)), scores.T]) if is_binary else scores.T
    weight = np.ones(len(y)) if data.weight is None else data.weight[held_out]
    priors = np.bincount(data.y, data.weight, classes) + 1e-9
    priors /= priors.sum()
    slope, offsets = 0.0, np.log(priors)
    if weight.sum() > 0:
        scale = float(np.std(by_class - by_class.mean(axis=0)))
        scale = scale if scale > 1e-12 else 1.0
        # Platt's smoothed labels keep the slope finite where the scores separate the classes.
        doubt = (1 / (np.bincount(y, minlength=classes) + 2))[y] / (classes - 1)
        targets = np.tile(doubt, (classes, 1))
        targets[y, np.arange(len(y))] = 1 - (classes - 1) * doubt
        # All the rows give the class shares far better than the few that are held out.
        weight = weight * (priors / (np.bincount(y, weight, classes) + 1e-12))[y]
        # A weak pull towards the class shares settles the offset of a class with no held-out row.
        start, pulls = np.append(1.0, offsets), np.append(1e-6, np.full(classes, 0.1))
        terms = np.ascontiguousarray(by_class[np.newaxis] / scale)
        found, _ = fit_softmax(terms, targets, weight / weight.mean(), start, pulls)
        slope, offsets = found[0] / scale, found[1:]
    if is_binary:
        return Linear(np.array([[slope]]), np.diff(offsets), "probabilities")
    return Linear(slope * np.eye(classes), offsets, "probabilities")


def calibrated_path(
    data: FoldData,
    points: Sequence[float],
    scorers: Callable[[Ints], Iterator[tuple[Linear, bool]]],
    listed: bool,
) -> FittedPath:
    """`scorers` trains on some positions, and gives each point's scorer and whether it finished."""
    inside, outside = held_out_split(data)
    builder, x_outside = PathBuilder(data, points, listed), data.x[outside]
    pairs = zip(scorers(inside), scorers(np.arange(len(data.y))), strict=False)
    for (inner_fit, _), (scorer, finished) in pairs:
        calibrator = fit_calibrator(inner_fit.scores(x_outside), outside, data)
        if not builder.add(scorer.then(calibrator), finished):
            break
    return builder.path(vc_dimensions=[data.x.shape[1] + 1.0] * len(points))


def _penalties(costs: Sequence[float], rows: int) -> list[float]:
    return [1 / (2 * rows * cost) for cost in costs]


def _svm_scorers(
    data: FoldData, rows: Ints, costs: Sequence[float]
) -> Iterator[tuple[Linear, bool]]:
    y, weight = data.y[rows], None if data.weight is None else data.weight[rows]
    loss = Hinge(y, weight) if data.classes == 2 else JointHinge(y, weight, data.classes)
    unit = 1.0 if data.classes == 2 else JointHinge.SOFTNESS
    for fit in ridge_path(
        data.x[rows],
        loss,
        [unit * penalty for penalty in _penalties(costs, len(rows))],
        signs=data.monotone,
        expired=data.clock.expired,
        tolerance=TOLERANCE,
    ):
        yield fit.linear, fit.converged


def _regression_path(
    data: FoldData, costs: Sequence[float], epsilon: float, listed: bool
) -> FittedPath:
    mean, scale = target_mean(data), target_std(data)
    to_target = Linear(np.array([[scale]]), np.array([mean]))
    builder = PathBuilder(data, costs, listed)
    for fit in ridge_path(
        data.x,
        Insensitive((data.y - mean) / scale, data.weight, epsilon),
        _penalties(costs, len(data.y)),
        signs=data.monotone,
        expired=data.clock.expired,
        tolerance=TOLERANCE,
    ):
        if not builder.add(fit.linear.then(to_target), fit.converged):
            break
    return builder.path()


class Perceptron(Method):
    """The perceptron, along a path of passes over the rows."""

    name = "perceptron"
    summary = "The classic mistake-driven linear rule: for classes that a plane nearly separates."
    tasks = CLASSIFICATION
    settings: ClassVar[Mapping[str, Setting]] = {
        "passes": Range(None, 1, 100, "passes over the rows", whole=True, least=1, searched=False),
        "averaged": Choice((True, False), "whether to keep the mean of the weights, not the last"),
    }
    path_setting = "passes"
    bounds_vc_dimension = True
    anytime = True

    def recipe(self, settings: Settings, shape: ProblemShape) -> Recipe:
        return Recipe(text="sparse")

    def train(self, settings: Settings, data: FoldData) -> FittedPath:
        passes = sorted(set(settings["passes"] or PASSES))
        return calibrated_path(
            data,
            passes,
            lambda rows: _perceptron_scorers(data, rows, passes, settings["averaged"]),
            listed=settings["passes"] is not None,
        )

    def seconds(self, settings: Settings, shape: ProblemShape) -> float:
        one_pass = 1e-3 + shape.rows * (1e-7 + 3e-9 * stored_width(settings, shape))
        return float(0.02 + 2 * max(settings["passes"] or PASSES) * shape.outputs * one_pass)

    def complexity(self, settings: Settings, point: float, shape: ProblemShape) -> float:
        return (stored_width(settings, shape) + 1) * shape.outputs

    def suits(self, shape: ProblemShape) -> bool:
        return shape.texts > 0


def _perceptron_scorers(
    data: FoldData, rows: Ints, passes: Sequence[int], averaged: bool
) -> Iterator[tuple[Linear, bool]]:
    from sklearn.linear_model import SGDClassifier

    x = with_short_indices(data.x[rows])
    weight = None if data.weight is None else data.weight[rows]
    learner = SGDClassifier(
        loss="perceptron",
        penalty=None,
        learning_rate="constant",
        eta0=1.0,
        average=averaged,
        random_state=np.random.RandomState(data.seed),
    )
    for done in range(1, passes[-1] + 1):
        learner.partial_fit(x, data.y[rows], np.arange(data.classes), weight)
        if done in passes or data.clock.expired():
            weights = np.array(learner.coef_.T, dtype=np.float64, order="C")
            yield Linear(weights, learner.intercept_.astype(np.float64)), done in passes
