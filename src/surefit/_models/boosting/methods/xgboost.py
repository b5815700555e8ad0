"""Gradient-boosted trees grown layer by layer. One run scores every number of rounds."""

import json
from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np

from surefit._features.base import Recipe
from surefit._models.base import (
    FittedPath,
    FoldData,
    Method,
    ProblemShape,
    Range,
    Setting,
    Settings,
)
from surefit._models.boosting.methods.base import (
    CHECK_EVERY,
    ROUNDS,
    BoostingObjective,
    BoostingSchedule,
    expected_rounds,
    objective_of,
    quicker_rate,
    slower_rate,
)
from surefit._models.boosting.predictors import Booster
from surefit._models.trees.splits import Splits
from surefit._utils.arrays import Bools, Floats, Ints, Matrix, single_precision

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
    extra = ("xgboost", "xgboost")
    obeys_monotone = True
    anytime = True
    varies_by_seed = True

    def recipe(self, settings: Settings, shape: ProblemShape) -> Recipe:
        return Recipe(numbers="raw", categories="native", single_precision=True)

    def train(self, settings: Settings, data: FoldData) -> FittedPath:
        objective = objective_of(data)
        booster, schedule = boost(settings, data, objective)
        return schedule.path_of(exported(booster, objective, data))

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


def exported(booster: Any, objective: BoostingObjective, data: FoldData) -> Booster:
    trees = json.loads(booster.save_raw("json"))["learner"]["gradient_booster"]["model"]["trees"]

    def by_node(key: str) -> Any:
        return np.array([value for tree in trees for value in tree[key]])

    sizes = np.array([len(tree["left_children"]) for tree in trees])
    roots = np.cumsum(sizes) - sizes
    own = np.column_stack([by_node("left_children"), by_node("right_children")])
    is_split = own[:, 0] >= 0
    children = (own + np.repeat(roots, sizes)[:, np.newaxis])[is_split]
    features = by_node("split_indices")[is_split]
    missing_left = by_node("default_left")[is_split].astype(bool)
    # A leaf's value stands where a split's threshold does.
    numbers = by_node("split_conditions").astype(np.float32)

    # XGBoost sends the listed levels right. Missing values must go right, so some splits turn.
    by_category = np.flatnonzero(by_node("split_type")[is_split])
    levels = np.array([len(feature.levels) for feature in data.features])[features[by_category]]
    listed, turns = _listed_levels(trees, levels), missing_left[by_category]
    others = ~listed & (np.arange(listed.shape[1]) < levels[:, np.newaxis])
    left_levels = np.where(turns[:, np.newaxis], listed, others)
    children[by_category[turns]] = children[by_category[turns], ::-1]
    missing_left[by_category] = False

    renumbered = np.argsort(np.argsort(~is_split, kind="stable"))
    splits = Splits.build(
        len(data.features),
        renumbered[roots],
        features,
        _halfway_cuts(data.x, features, numbers[is_split]),
        missing_left,
        renumbered[children],
        by_category,
        np.packbits(left_levels, axis=1, bitorder="little"),
    )
    cover = by_node("sum_hessian")[children] + 1e-30
    left_shares = (cover[:, 0] / cover.sum(axis=1)).astype(np.float32)
    values, units = numbers[~is_split, np.newaxis], (objective.base, objective.scale)
    return Booster(splits, values, len(trees), *units, objective.link, left_shares)


def _listed_levels(trees: list[dict[str, Any]], levels: Ints) -> Bools:
    """(category splits, levels): those that the library sends right."""
    listed = np.zeros((len(levels), levels.max(initial=0)), dtype=bool)
    sizes = np.array([size for tree in trees for size in tree["categories_sizes"]], dtype=np.intp)
    codes = np.array([code for tree in trees for code in tree["categories"]], dtype=np.intp)
    listed[np.repeat(np.arange(len(levels)), sizes), codes] = True
    return listed


def _halfway_cuts(x: Matrix, features: Ints, thresholds: Floats) -> Floats:
    """Thresholds that part the training rows as XGBoost's do.

    Its own are some row's exact value, or twice the least or the greatest. A split that only parts
    present values from missing ones gets an infinite one.
    """
    cuts = np.empty(len(features))
    for feature in np.unique(features):
        column, asked = single_precision(x[:, feature]), features == feature
        known = np.unique(column[~np.isnan(column)])
        halfway = np.concatenate([[-np.inf], (known[:-1].astype(float) + known[1:]) / 2, [np.inf]])
        cuts[asked] = halfway[np.searchsorted(known, thresholds[asked])]
    return cuts
