"""AdaBoost over small trees: SAMME for classes, R2 for numbers. One run scores every length."""

import dataclasses
import math
import time
from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np

from surefit._features.base import Recipe
from surefit._models.base import (
    Clock,
    FittedPath,
    FoldData,
    Method,
    ProblemShape,
    Range,
    Setting,
    Settings,
)
from surefit._models.boosting.methods.base import (
    ROUNDS,
    planned_rounds,
    reached_rounds,
    staged_totals,
)
from surefit._models.calibration import held_out_split
from surefit._models.predictors import TINY, Constant
from surefit._models.trees.predictors import Forest, MedianOfTrees
from surefit._models.trees.solvers.growing import (
    NodeValues,
    grown,
    joined,
    sorted_width,
    standard_target,
)
from surefit._utils.arrays import Floats, Ints, Values, single_precision

USUAL_ROUNDS = 150
# What a unanimous vote may be worth, in log-odds.
LEAST_SHARPNESS, MOST_SHARPNESS = 0.05, 400


class AdaBoost(Method):
    name = "adaboost"
    summary = "The original boosting, for tables whose labels hold few mistakes."
    settings: ClassVar[Mapping[str, Setting]] = {
        "rounds": ROUNDS,
        "learning_rate": Range(0.5, 0.05, 1, "Shrinkage.", log=True, least=1e-4, most=2),
        "depth": Range(None, 1, 8, "Most splits from root to leaf.", whole=True, least=1),
    }
    path_setting = "rounds"
    anytime = True

    def recipe(self, settings: Settings, shape: ProblemShape) -> Recipe:
        return Recipe(numbers="imputed", single_precision=True)

    def train(self, settings: Settings, data: FoldData) -> FittedPath:
        planned = planned_rounds(settings, data, USUAL_ROUNDS)
        return (_classify if data.classes else _regress)(settings, data, planned)

    def seconds(self, settings: Settings, shape: ProblemShape) -> float:
        per_row = 1e-7 + 3.5e-8 * _depth(settings, shape) * sorted_width(shape)
        fits = 1.75 if shape.classes else 1
        return float(
            fits * max(settings["rounds"] or [USUAL_ROUNDS]) * (1e-3 + shape.rows * per_row)
        )

    def memory(self, settings: Settings, shape: ProblemShape) -> float:
        return shape.rows * (16.0 * shape.width + 100 * shape.outputs + 8 * USUAL_ROUNDS)

    def complexity(self, settings: Settings, point: float, shape: ProblemShape) -> float:
        return float(point * min(2 ** min(_depth(settings, shape), 30), shape.rows))

    def suits(self, shape: ProblemShape) -> bool:
        return shape.rows * shape.width <= 3e4


def _depth(settings: Settings, shape: ProblemShape) -> int:
    usual = 1 + math.ceil(1.5 * math.log2(shape.classes - 1)) if shape.classes > 2 else 2
    return int(settings["depth"] or (usual if shape.classes else 6))


class _OutOfTimeError(Exception):
    pass


def boost(
    settings: Settings, data: FoldData, y: Values, rows: Ints | slice, rounds: int, clock: Clock
) -> tuple[Any, bool]:
    """The library's own model of these rows, and whether the clock ended it."""
    from sklearn.ensemble import AdaBoostClassifier, AdaBoostRegressor
    from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

    tree: Any = DecisionTreeClassifier if data.classes else DecisionTreeRegressor

    class TimedTree(tree):
        """The library has no callback, but it keeps the rounds before one that fails."""

        def fit(self, X: Floats, y: Values, sample_weight: Floats | None = None) -> Any:
            if len(model.estimators_) > 1 and clock.expired():
                raise _OutOfTimeError
            return super().fit(X, y, sample_weight=sample_weight, check_input=False)

    model = (AdaBoostClassifier if data.classes else AdaBoostRegressor)(
        TimedTree(max_depth=_depth(settings, data.shape)),
        n_estimators=rounds,
        learning_rate=settings["learning_rate"],
        random_state=data.seed % 2**32,
    )
    weight = None if data.weight is None else data.weight[rows] + TINY
    try:
        model.fit(single_precision(data.x[rows]), y[rows], sample_weight=weight)
    except _OutOfTimeError:
        model.estimators_.pop()
        return model, True
    except ValueError:
        # It refuses a first tree that is no better than chance, and is left with none.
        if getattr(model, "estimators_", True):
            raise
    return model, False


def _regress(settings: Settings, data: FoldData, planned: list[int]) -> FittedPath:
    y, center, scale = standard_target(data)
    model, cut_short = boost(settings, data, y, slice(None), planned[-1], data.clock)
    values = NodeValues(y, data, copies=True)
    trees = [grown(t.tree_, center + scale * values.of(t.tree_)) for t in model.estimators_]
    parts, points = joined(trees, data.x.shape[1]), reached_rounds(planned, len(trees))
    predictors = [MedianOfTrees(*parts, model.estimator_weights_[:count]) for count in points]
    votes = predictors[-1].votes(data.x_valid)
    predictions = np.array([predictor.from_votes(votes) for predictor in predictors])
    return FittedPath(points, predictors, predictions, cut_short=cut_short)


def _classify(settings: Settings, data: FoldData, planned: list[int]) -> FittedPath:
    """Votes are not probabilities. A trial run on part of the rows shows how far to trust them."""
    inside, outside = held_out_split(data)
    early = dataclasses.replace(data.clock, deadline=time.monotonic() + 0.4 * data.clock.left())
    trial, trial_cut = boost(settings, data, data.y, inside, planned[-1], early)
    model, cut_short = boost(settings, data, data.y, slice(None), planned[-1], data.clock)
    if not model.estimators_:
        shares = np.bincount(data.y, data.weight) / len(data.y)
        return dataclasses.replace(FittedPath.single(Constant(shares), data), points=planned[:1])

    points = reached_rounds(planned, len(model.estimators_))
    whole, totals = _votes(model, data.x_valid, points)
    sharpnesses = np.full(len(points), LEAST_SHARPNESS)
    if trial.estimators_ and len(outside):
        held_out = _votes(trial, data.x[outside], points)[1]
        sharpnesses[:] = [_sharpness(votes, outside, data) for votes in held_out]
    scales = sharpnesses / np.cumsum(model.estimator_weights_)[np.array(points) - 1]
    predictors = [
        dataclasses.replace(whole, trees=count, scale=float(scale))
        for count, scale in zip(points, scales, strict=True)
    ]
    predictions = np.array([p.from_totals(t) for p, t in zip(predictors, totals, strict=True)])
    return FittedPath(points, predictors, predictions, cut_short=cut_short or trial_cut)


def _votes(model: Any, x: Floats, points: list[int]) -> tuple[Forest, Floats]:
    """The model as a forest, and its weighted votes (points, rows, classes)."""
    ballots = np.eye(model.n_classes_)
    trees = [
        grown(tree.tree_, weight * ballots[tree.tree_.value[:, 0].argmax(axis=1)])
        for tree, weight in zip(model.estimators_, model.estimator_weights_, strict=False)
    ]
    base = np.zeros(len(ballots))
    forest = Forest(*joined(trees, x.shape[1]), len(trees), base, 1.0, "probabilities")
    return forest, staged_totals(forest, x, np.minimum(points, len(trees)).tolist())


def _sharpness(votes: Floats, rows: Ints, data: FoldData) -> float:
    """The factor on shares of the vote that gives held-out rows the least log loss."""
    from scipy.optimize import minimize_scalar

    shares = votes / votes.sum(axis=1, keepdims=True)
    weight = np.ones(len(rows)) if data.weight is None else data.weight[rows]
    # One row's worth of doubt keeps the factor finite where every held-out row is right.
    doubt = 1 / (len(rows) + 2)
    due = (1 - doubt) * shares[np.arange(len(rows)), data.y[rows]] + doubt / data.classes

    def loss(log_factor: float) -> float:
        factor = math.exp(log_factor)
        return float(weight @ (np.log(np.exp(factor * shares).sum(axis=1)) - factor * due))

    bounds = np.log([LEAST_SHARPNESS, MOST_SHARPNESS])
    best = minimize_scalar(loss, bounds=bounds, method="bounded", options={"xatol": 0.02})
    return math.exp(best.x)
