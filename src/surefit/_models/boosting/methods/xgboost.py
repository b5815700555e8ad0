"""Gradient-boosted trees grown layer by layer. One run scores every number of rounds."""

import json
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import Any, ClassVar

import numpy as np

from surefit._features.base import Feature, Recipe
from surefit._models.base import (
    FittedPath,
    FoldData,
    Method,
    ProblemShape,
    Range,
    Setting,
    Settings,
)
from surefit._models.boosting.lightgbm_format import tree_lines, write_model
from surefit._models.boosting.methods.base import (
    CHECK_EVERY,
    ROUNDS,
    BoostingObjective,
    BoostingSchedule,
    expected_rounds,
    objective_of,
    path_of,
    quicker_rate,
    reached_rounds,
    slower_rate,
)
from surefit._models.boosting.predictors import Booster
from surefit._models.trees.predictors import single_precision
from surefit._utils.arrays import Bools, Matrix

# Explanations weigh a tree's leaves by whole numbers that add up to about this.
TOTAL_COUNT = 10_000
BEYOND_ALL = 1e300
LOSSES = {
    "binary": "binary:logistic",
    "multiclass": "multi:softprob",
    "poisson": "count:poisson",
    "tweedie": "reg:tweedie",
    "gamma": "reg:gamma",
    "absolute": "reg:absoluteerror",
    "quantile": "reg:quantileerror",
    "squared": "reg:squarederror",
}
LOSS_PARAMETERS = {"quantile": "quantile_alpha", "tweedie": "tweedie_variance_power"}


# An XGBoost model in the one format that surefit predicts from.
#
# So a saved model needs no XGBoost, is checked as every booster is, and predicts one row quickly.


def xgboost_bytes(booster: Any, objective: BoostingObjective, data: FoldData) -> bytes:
    trees = json.loads(booster.save_raw("json"))["learner"]["gradient_booster"]["model"]["trees"]
    offsets = np.zeros(len(trees))
    offsets[: len(objective.start)] = objective.center + objective.scale * objective.start
    cut = _cutter(data.x)
    lines = (
        _lines(tree, offset, objective.scale, data.features, cut)
        for tree, offset in zip(trees, offsets, strict=True)
    )
    return write_model(lines, len(objective.start), len(data.features))


def _cutter(x: Matrix) -> Callable[[int, float], float]:
    """From a feature and XGBoost's threshold to one that parts the training rows in the same way.

    XGBoost's own is some row's exact value, or twice the least or the greatest.
    """
    values = [np.unique(column[~np.isnan(column)]) for column in single_precision(x).T]

    @cache
    def cut(feature: int, threshold: float) -> float:
        known = values[feature]
        below = int(np.searchsorted(known, np.float32(threshold)))
        if 0 < below < len(known):
            return (float(known[below - 1]) + float(known[below])) / 2
        # The split only parts present values from missing ones.
        return BEYOND_ALL if below else -BEYOND_ALL

    return cut


def _lines(
    tree: dict[str, Any],
    offset: float,
    scale: float,
    features: Sequence[Feature],
    cut: Callable[[int, float], float],
) -> dict[str, str]:
    children = np.array([tree["left_children"], tree["right_children"]]).T
    is_split = children[:, 0] >= 0
    renumbered = np.where(is_split, np.cumsum(is_split) - 1, -np.cumsum(~is_split, dtype=np.int64))
    missing_left = np.array(tree["default_left"], dtype=bool)
    # A leaf's value stands where a split's threshold does.
    numbers = np.array(tree["split_conditions"], dtype=np.float32)

    left_levels: dict[int, Bools] = {}
    stretches = (tree[f"categories_{part}"] for part in ("nodes", "segments", "sizes"))
    for node, first, size in zip(*stretches, strict=True):
        listed = np.zeros(len(features[tree["split_indices"][node]].levels), dtype=bool)
        listed[tree["categories"][first : first + size]] = True
        # XGBoost sends the listed levels right; in this format missing values must go right.
        left_levels[renumbered[node]] = listed if missing_left[node] else ~listed
        if missing_left[node]:
            children[node] = children[node, ::-1].copy()

    cover = np.array(tree["sum_hessian"])[~is_split]
    counts = np.ceil(TOTAL_COUNT * (cover + 1e-30) / (cover + 1e-30).sum()).astype(int)
    asked = np.array(tree["split_indices"])[is_split]
    return tree_lines(
        asked,
        np.array(list(map(cut, asked.tolist(), numbers[is_split].tolist()))),
        missing_left[is_split],
        renumbered[children[is_split]],
        offset + scale * numbers[~is_split].astype(float),
        counts,
        left_levels,
    )


class XGBoost(Method):
    name = "xgboost"
    summary = "Boosted trees of even depth: a close rival of lightgbm, and a partner for it."
    settings: ClassVar[Mapping[str, Setting]] = {
        "rounds": ROUNDS,
        "learning_rate": Range(0.07, 0.02, 0.15, "Shrinkage.", log=True, least=1e-4, most=1),
        "depth": Range(6, 2, 10, "Most splits from root to leaf.", whole=True, least=1, most=16),
        "min_leaf_weight": Range(1.0, 0.1, 20, "Least curvature of the loss in a leaf.", log=True),
        "column_share": Range(0.7, 0.25, 1, "Features per tree.", least=0.01, most=1),
        "row_share": Range(0.8, 0.6, 1, "Rows per tree.", least=0.01, most=1),
        "l2": Range(1.0, 0.05, 20, "Ridge penalty on the leaves.", log=True),
    }
    path_setting = "rounds"
    obeys_monotone = True
    anytime = True

    def recipe(self, settings: Settings, shape: ProblemShape) -> Recipe:
        return Recipe(numbers="raw", categories="native", single_precision=True)

    def train(self, settings: Settings, data: FoldData) -> FittedPath:
        objective = objective_of(data)
        booster, schedule = boost(settings, data, objective)
        model = xgboost_bytes(booster, objective, data)
        rounds = reached_rounds(schedule.planned, booster.num_boosted_rounds())
        predictors = [Booster("lightgbm", model, count, objective.link) for count in rounds]
        return path_of(predictors, data, schedule.cut_short)

    def seconds(self, settings: Settings, shape: ProblemShape) -> float:
        features = settings["column_share"] * (shape.columns + 100 * shape.texts)
        per_row = 1.5e-8 + settings["depth"] * (3e-9 + 3e-10 * features)
        per_leaf = 6e-6 + 1e-6 * features
        per_tree = 2e-4 + shape.rows * per_row + _leaves(settings, shape) * per_leaf
        rounds = expected_rounds(settings, shape, 3 / shape.outputs**0.2)
        return float(0.01 + 6e-8 * shape.rows * features + rounds * shape.outputs * per_tree)

    def memory(self, settings: Settings, shape: ProblemShape) -> float:
        nodes = 2 * _leaves(settings, shape) * expected_rounds(settings, shape, 3) * shape.outputs
        features = shape.columns + 100 * shape.texts
        return shape.rows * (14.0 * features + 100.0 * shape.outputs) + 400 * nodes

    def complexity(self, settings: Settings, point: float, shape: ProblemShape) -> float:
        return point * _leaves(settings, shape) * shape.outputs

    def starts(self, shape: ProblemShape) -> list[Settings]:
        return [{}, {"depth": 3, "column_share": 0.4, "learning_rate": 0.1}]

    def costlier(self, settings: Settings) -> Settings:
        return slower_rate(settings)

    def cheaper(self, settings: Settings, shape: ProblemShape, seconds: float) -> Settings:
        return quicker_rate(settings, self.seconds(settings, shape) / seconds, 0.3)


def _leaves(settings: Settings, shape: ProblemShape) -> float:
    # Trees seldom fill their last layers, least of all those for one class of many.
    most = 2 ** settings["depth"] / 2
    return float(max(2, min(most, shape.rows / (30 * shape.outputs))))


def boost(
    settings: Settings, data: FoldData, objective: BoostingObjective
) -> tuple[Any, BoostingSchedule]:
    """The library's own booster, trained."""
    import xgboost

    schedule = BoostingSchedule.of(settings, data)
    training = matrix_of(data.x, data, objective, label=objective.y, weight=data.weight)
    watched = [matrix_of(data.x_valid, data, objective)] if schedule.patience else []
    booster = xgboost.Booster(parameters(settings, data, objective), [training, *watched])
    for done in range(1, schedule.planned[-1] + 1):
        booster.update(training, done - 1)
        if schedule.patience and done % CHECK_EVERY == 0:
            scores = booster.predict(watched[0], output_margin=True, validate_features=False)
            if schedule.patience.exhausted(done, data.validation_loss(objective.outputs(scores))):
                break
        if schedule.out_of_time(done):
            break
    return booster, schedule


def matrix_of(x: Matrix, data: FoldData, objective: BoostingObjective, **labels: Any) -> Any:
    import xgboost

    kind = xgboost.QuantileDMatrix if labels else xgboost.DMatrix
    return kind(
        x,
        base_margin=np.tile(objective.start, (len(x), 1)),
        feature_types=["c" if feature.levels else "q" for feature in data.features],
        enable_categorical=True,
        nthread=data.threads,
        **labels,
    )


def parameters(settings: Settings, data: FoldData, objective: BoostingObjective) -> dict[str, Any]:
    import xgboost

    has_cuda = data.device == "cuda" and xgboost.build_info().get("USE_CUDA")
    chosen = {
        "objective": LOSSES[objective.loss],
        "tree_method": "hist",
        "device": "cuda" if has_cuda else "cpu",
        "eta": settings["learning_rate"],
        "max_depth": settings["depth"],
        "min_child_weight": min(settings["min_leaf_weight"], len(data.y) / 100),
        "colsample_bytree": settings["column_share"],
        "subsample": settings["row_share"] if len(data.y) >= 50 else 1.0,
        "lambda": settings["l2"],
        "max_cat_to_onehot": 8,
        "max_cat_threshold": 16,
        # The matrices carry the starting scores; this only stops the library estimating its own.
        "base_score": 0.5,
        "seed": data.seed % 2**31,
        "nthread": data.threads,
        "verbosity": 0,
    }
    if objective.loss in LOSS_PARAMETERS:
        chosen[LOSS_PARAMETERS[objective.loss]] = objective.parameter
    if objective.loss == "multiclass":
        chosen["num_class"] = data.classes
    if data.monotone is not None:
        chosen["monotone_constraints"] = tuple(data.monotone.tolist())
    return chosen
