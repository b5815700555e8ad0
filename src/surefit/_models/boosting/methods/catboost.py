"""Gradient-boosted oblivious trees. The model is kept as arrays, and predicts without CatBoost."""

import dataclasses
import json
import tempfile
from collections.abc import Mapping
from pathlib import Path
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
from surefit._models.boosting.conversion import from_oblivious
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
from surefit._models.trees.solvers.growing import sorted_width
from surefit._utils.arrays import Floats, Matrix, single_precision

LOSSES = {
    "binary": "Logloss",
    "multiclass": "MultiClass",
    "poisson": "Poisson",
    "tweedie": "Tweedie:variance_power={}",
    # The library has no gamma loss, and a power must be below 2.
    "gamma": "Tweedie:variance_power=1.99",
    "absolute": "MAE",
    "quantile": "Quantile:alpha={}",
    "squared": "RMSE",
}
MOST_CUTS = 127


class CatBoost(Method):
    name = "catboost"
    summary = "Boosted trees that resist overfitting: often the best on small or noisy tables."
    settings: ClassVar[Mapping[str, Setting]] = {
        "rounds": ROUNDS,
        "learning_rate": Range(0.08, 0.03, 0.2, "Shrinkage.", log=True, least=1e-4, most=1),
        "depth": Range(6, 3, 8, "Splits from root to leaf.", whole=True, least=1, most=12),
        "l2": Range(3.0, 0.5, 20, "Ridge penalty on the leaves.", log=True),
        "randomness": Range(1.0, 0.1, 4, "Noise added to the scores of splits.", log=True),
    }
    path_setting = "rounds"
    extra = ("catboost", "catboost")
    obeys_monotone = True
    anytime = True
    varies_by_seed = True

    def recipe(self, settings: Settings, shape: ProblemShape) -> Recipe:
        # The library's own coding of categories cannot be exported; this one is of the same kind.
        return Recipe(numbers="raw", codes=shape.most_levels > 8, single_precision=True)

    def train(self, settings: Settings, data: FoldData) -> FittedPath:
        objective, schedule = objective_of(data), BoostingSchedule.of(settings, data)
        cuts = [cut_points(column) for column in single_precision(data.x).T]
        model = boost(settings, data, objective, schedule, cuts)
        return schedule.path_of(exported(model, objective, cuts))

    def seconds(self, settings: Settings, shape: ProblemShape) -> float:
        features = sorted_width(shape)
        per_row = settings["depth"] * (2.5e-8 + 7e-10 * features)
        per_round = 1e-4 + shape.rows * per_row + 1.2e-6 * features * 2 ** settings["depth"]
        rounds = expected_rounds(settings, shape, 4)
        return float(0.03 + 1e-7 * shape.rows * features + rounds * shape.outputs * per_round)

    def memory(self, settings: Settings, shape: ProblemShape) -> float:
        sums = 32.0 * MOST_CUTS * shape.width + 24 * expected_rounds(settings, shape, 6)
        per_row = 16.0 * shape.width + 200 * shape.outputs
        return float(1e8 + shape.rows * per_row + shape.outputs * 2 ** settings["depth"] * sums)

    def complexity(self, settings: Settings, point: float, shape: ProblemShape) -> float:
        return float(point * 2 ** settings["depth"] * shape.outputs)

    def suits(self, shape: ProblemShape) -> bool:
        return shape.width * shape.outputs <= 3000

    def starts(self, shape: ProblemShape) -> list[Settings]:
        return [{}, {"depth": 4, "learning_rate": 0.1}]

    def costlier(self, settings: Settings) -> Settings:
        return slower_rate(settings)

    def cheaper(self, settings: Settings, shape: ProblemShape, seconds: float) -> Settings:
        return quicker_rate(settings, self.seconds(settings, shape) / seconds, 0.3)


def cut_points(column: Floats) -> Floats:
    """Where a feature may be split: first between missing and present, then between its values."""
    known = np.sort(column[~np.isnan(column)])
    tops = np.unique(known)[:-1]
    if len(tops) > MOST_CUTS:
        quantiles = known[np.arange(1, MOST_CUTS + 1) * len(known) // (MOST_CUTS + 1)]
        # Where one value fills most rows, quantiles leave cuts over for the other values.
        tops, others = np.unique(quantiles[quantiles < known[-1]]), tops
        spare = np.linspace(0, len(others) - 1, MOST_CUTS - len(tops)).astype(int)
        tops = np.union1d(tops, others[spare])
    following = known[np.searchsorted(known, tops, "right")]
    halfway = tops / 2 + following / 2
    return np.append(np.float32(-np.inf), np.where(halfway < following, halfway, tops))


def binned(x: Matrix, cuts: list[Floats]) -> Floats:
    """How many cuts lie below each value, so that each of the library's splits names a cut."""
    counts = np.empty(x.shape, dtype=np.float32, order="F")
    for position, column in enumerate(single_precision(x).T):
        counts[:, position] = np.searchsorted(cuts[position], np.fmax(column, -np.inf))
    return counts


@dataclasses.dataclass
class _Stopper:
    schedule: BoostingSchedule

    def after_iteration(self, progress: Any) -> bool:
        done, patience = progress.iteration, self.schedule.patience
        if patience and done % CHECK_EVERY == 1:
            (losses,) = progress.metrics["validation"].values()
            if patience.exhausted(done, losses[-1]):
                return False
        return not self.schedule.out_of_time(done)


def boost(
    settings: Settings,
    data: FoldData,
    objective: BoostingObjective,
    schedule: BoostingSchedule,
    cuts: list[Floats],
) -> Any:
    """The library's own model, trained on `binned` features; None where nothing varies."""
    import catboost

    def pool(x: Matrix, y: Floats, weight: Floats | None) -> Any:
        start = np.tile(objective.start, (len(x), 1))
        return catboost.Pool(x, y, weight=weight, baseline=start, thread_count=data.threads)

    x = binned(data.x, cuts)
    if not np.ptp(x, axis=0).any() or not np.ptp(objective.y):
        return None
    watched = None
    if schedule.patience and (data.weight_valid is None or data.weight_valid.any()):
        y_valid = np.maximum(data.y_valid, 0) if data.classes else objective.learnt(data.y_valid)
        watched = pool(binned(data.x_valid, cuts), y_valid, data.weight_valid)
    else:
        schedule.patience = None
    model = catboost.CatBoost(_parameters(settings, data, objective, schedule.planned[-1]))
    training = pool(x, objective.y, data.weight)
    return model.fit(training, eval_set=watched, callbacks=[_Stopper(schedule)])


def _parameters(
    settings: Settings, data: FoldData, objective: BoostingObjective, rounds: int
) -> dict[str, Any]:
    chosen = {
        "loss_function": LOSSES[objective.loss].format(objective.parameter),
        "iterations": rounds,
        "learning_rate": settings["learning_rate"],
        "depth": settings["depth"],
        "l2_leaf_reg": settings["l2"],
        "random_strength": settings["randomness"],
        "border_count": MOST_CUTS + 1,
        # Left alone, these two depend on the number of rounds, and a path would differ from a fit.
        "boosting_type": "Plain",
        "leaf_estimation_iterations": 2 if objective.loss == "binary" else 1,
        "boost_from_average": False,
        "use_best_model": False,
        # The callback is handed every loss so far, so a long record would slow every round.
        "metric_period": CHECK_EVERY,
        "random_seed": data.seed % 2**31,
        "thread_count": data.threads,
        "allow_writing_files": False,
        "logging_level": "Silent",
    }
    if len(data.y) < 50:
        chosen["bootstrap_type"] = "No"
    if data.monotone is not None:
        chosen |= {"monotone_constraints": data.monotone.tolist(), "model_shrink_rate": 0}
    return chosen


def exported(model: Any, objective: BoostingObjective, cuts: list[Floats]) -> Booster:
    scores = len(objective.start)
    trees: Any = _trees_of(model) if model else [{"splits": [], "leaf_values": [0.0] * scores}]
    depth = max(1, *(len(tree["splits"] or ()) for tree in trees))
    # A shallower tree is filled up with splits that send every row left.
    features = np.zeros((len(trees), depth), dtype=np.int32)
    thresholds = np.full((len(trees), depth), np.inf, dtype=np.float32)
    values = np.zeros((len(trees), 2**depth * scores), dtype=np.float32)
    for number, tree in enumerate(trees):
        values[number, : len(tree["leaf_values"])] = tree["leaf_values"]
        for level, split in enumerate(tree["splits"] or ()):
            features[number, level] = feature = split["float_feature_index"]
            thresholds[number, level] = cuts[feature][int(split["border"])]
    arrays = features, thresholds, values.reshape(len(trees), -1, scores)
    return from_oblivious(len(cuts), *arrays, objective.base, objective.scale, objective.link)


def _trees_of(model: Any) -> Any:
    """The library shows its splits only in a file."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.json")
        model.save_model(str(path), format="json")
        return json.loads(path.read_bytes())["oblivious_trees"]
