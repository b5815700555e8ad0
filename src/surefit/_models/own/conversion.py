"""A fitted estimator as one of the plain predictors, where it has the shape of one."""

import dataclasses
from collections.abc import Iterator
from contextlib import suppress
from types import SimpleNamespace
from typing import Any

import numpy as np

from surefit._features.base import sample_of
from surefit._models.base import FoldData
from surefit._models.boosting.conversion import from_lightgbm
from surefit._models.boosting.methods import xgboost
from surefit._models.boosting.methods.base import BoostingObjective
from surefit._models.boosting.predictors import Booster
from surefit._models.linear.predictors import Linear
from surefit._models.own.predictors import FittedEstimator
from surefit._models.predictors import Predictor
from surefit._models.trees.predictors import Forest, Link
from surefit._models.trees.solvers.growing import NodeValues, grown, joined
from surefit._utils.arrays import Floats
from surefit._utils.privacy import FEWEST_SHARING, nearest_of, pooled_values

CHECKED_ROWS = 2_000
# As a share of the largest output. XGBoost sums its trees in single precision.
TOLERANCE = 1e-5
# Transformers that are affine on rows without gaps. Selectors of features are too.
_AFFINE = (
    *("StandardScaler", "MinMaxScaler", "MaxAbsScaler", "RobustScaler", "SimpleImputer"),
    *("PCA", "TruncatedSVD"),
)


def converted(own: FittedEstimator, data: FoldData) -> Predictor | None:
    """The first reading of the estimator that gives its own outputs on the training rows.

    Leaves that few rows reach are then pooled, so that the result holds no row's target.
    """
    x = data.x[sample_of(len(data.y), CHECKED_ROWS)]
    expected, estimator = own.predict(x), own.fitted.estimator
    estimator = getattr(estimator, "best_estimator_", estimator)
    tolerance = TOLERANCE * np.abs(expected).max()
    # Whatever only looks like a known shape fails in one of these ways, and stays as it is.
    with suppress(AttributeError, LookupError, TypeError, ValueError):
        for exact, private in _readings(estimator, data, x, expected):
            outputs = exact.predict(x)
            if outputs.shape == expected.shape and np.abs(outputs - expected).max() <= tolerance:
                return private
    return None


def _readings(
    estimator: Any, data: FoldData, x: Floats, expected: Floats
) -> Iterator[tuple[Predictor, Predictor]]:
    """Pairs of what may be the same function, and the form of it that may be stored."""
    *steps, last = [step for _, step in getattr(estimator, "steps", [("", estimator)])]
    links: tuple[Any, ...] = ("probabilities",) if data.classes else ("identity", "exp")
    if hasattr(last, "coef_"):
        if all(map(_is_affine, steps)):
            before = _affine(steps, x.shape[1])
            weights = np.atleast_2d(np.asarray(last.coef_, dtype=float)).T
            intercept = np.zeros(weights.shape[1]) + last.intercept_
            for link in links:
                yield (linear := before.then(Linear(weights, intercept, link))), linear
    elif steps:
        return
    elif booster := _booster(last, data):
        for link in links:
            exact = _based(booster, link, x, expected)
            yield exact, _with_small_leaves_pooled(exact, x)
    else:
        trees = [each.tree_ for each in getattr(last, "estimators_", [last])]
        pooled = NodeValues(data.y, data)
        exact_values = [tree.value[:, 0] for tree in trees]
        yield _forest(trees, exact_values, data), _forest(trees, [*map(pooled.of, trees)], data)


def _is_affine(step: Any) -> bool:
    kind = type(step)
    is_known = kind.__name__ in _AFFINE or hasattr(step, "get_support")
    return kind.__module__.startswith("sklearn.") and is_known and not getattr(step, "clip", False)


def _affine(steps: list[Any], width: int) -> Linear:
    """What the steps do, read from where they send the origin and each unit vector."""
    points = np.vstack([np.zeros(width), np.eye(width)])
    for step in steps:
        points = np.asarray(step.transform(points), dtype=float)
    return Linear(points[1:] - points[0], points[0])


def _forest(trees: list[Any], values: list[Floats], data: FoldData) -> Forest:
    splits, leaves = joined([*map(grown, trees, values)], data.x.shape[1])
    link: Link = "shares" if data.classes else "identity"
    return Forest(splits, leaves, len(trees), np.zeros(leaves.shape[1]), 1 / len(trees), link)


def _booster(estimator: Any, data: FoldData) -> Booster | None:
    """Its trees, with no base or link yet."""
    zeros = np.zeros(data.classes if data.classes > 2 else 1)
    if hasattr(estimator, "booster_"):
        return from_lightgbm(estimator.booster_.model_to_string(), "identity")
    if hasattr(estimator, "get_booster"):
        objective = BoostingObjective("binary", data.y, zeros, "identity")
        return xgboost.exported(estimator.get_booster(), objective, data)
    if type(estimator).__name__.startswith("GradientBoosting"):
        trees, scale = [each.tree_ for each in estimator.estimators_.flat], estimator.learning_rate
    elif type(estimator).__name__.startswith("HistGradientBoosting"):
        # scikit-learn has no public view of these trees.
        trees, scale = (
            [_as_tree(tree.nodes) for each in estimator._predictors for tree in each],
            1.0,
        )
    else:
        return None
    splits, values = joined([grown(tree, tree.value[:, 0]) for tree in trees], data.x.shape[1])
    return Booster(splits, values, len(trees), zeros, float(scale), "identity")


def _as_tree(nodes: Any) -> SimpleNamespace:
    left, right = (np.where(nodes["is_leaf"], -1, nodes[s].astype(int)) for s in ("left", "right"))
    return SimpleNamespace(
        children_left=left,
        children_right=right,
        feature=nodes["feature_idx"],
        threshold=nodes["num_threshold"],
        missing_go_to_left=nodes["missing_go_to_left"],
        value=nodes["value"].reshape(-1, 1, 1),
    )


def _based(booster: Booster, link: Link, x: Floats, expected: Floats) -> Booster:
    """With the base that gives one row its expected outputs: the row whose least is largest."""
    row = [int(expected.min(axis=1).argmax())]
    scores = expected[row][0] if link == "identity" else np.log(expected[row][0])
    scores = np.diff(scores) if len(scores) == 2 else scores
    return dataclasses.replace(booster, base=scores - booster.predict(x[row])[0], link=link)


def _with_small_leaves_pooled(booster: Booster, x: Floats) -> Booster:
    """A leaf that few of these rows reach gets the nearest mean of several leaves' values."""
    values = booster.values[:, 0]
    reached = np.bincount(booster.splits.leaves(x, booster.trees).ravel(), minlength=len(values))
    pooled = np.where(reached < FEWEST_SHARING, nearest_of(pooled_values(values), values), values)
    return dataclasses.replace(booster, values=pooled[:, np.newaxis])
