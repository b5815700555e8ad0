"""Gradient-boosted trees. One run scores every number of rounds."""

import math
from collections.abc import Mapping
from typing import Any, ClassVar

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
from surefit._models.boosting.conversion import from_lightgbm
from surefit._models.boosting.methods.base import (
    CHECK_EVERY,
    ROUNDS,
    BoostingObjective,
    BoostingSchedule,
    objective_of,
    quicker_rate,
    reached_rounds,
    slower_rate,
)
from surefit._utils.arrays import Floats

FASTEST_RATE = 0.25
# A run ends when no split is found though each column has been drawn about this often.
DRAWS_PER_COLUMN = 30
LOSSES = {
    "binary": "binary",
    "multiclass": "multiclass",
    "poisson": "poisson",
    "tweedie": "tweedie",
    "gamma": "gamma",
    "absolute": "l1",
    "quantile": "quantile",
    "squared": "l2",
}
LOSS_PARAMETERS = {"quantile": "alpha", "tweedie": "tweedie_variance_power"}


class LightGBM(Method):
    name = "lightgbm"
    summary = "The strongest single method on most tables of a thousand rows or more."
    settings: ClassVar[Mapping[str, Setting]] = {
        "rounds": ROUNDS,
        "learning_rate": Range(0.06, 0.015, 0.15, "Shrinkage.", log=True, least=1e-4, most=1),
        "leaves": Range(31, 4, 200, "Leaves per tree.", log=True, whole=True, least=2, most=4096),
        "min_leaf": Range(20, 2, 80, "Fewest rows in a leaf.", log=True, whole=True, least=1),
        "column_share": Range(0.7, 0.25, 1, "Features per tree.", least=0.01, most=1),
        "row_share": Range(0.8, 0.6, 1, "Rows per tree.", least=0.01, most=1),
        "l2": Range(0.5, 0.01, 20, "Ridge penalty on the leaves.", log=True),
        "random_splits": Choice((False, True), "Try one random cut per feature, not every cut."),
        "bins": Range(255, 63, 1023, "Bins per feature.", whole=True, least=2, searched=False),
    }
    path_setting = "rounds"
    obeys_monotone = True
    anytime = True
    varies_by_seed = True

    def recipe(self, settings: Settings, shape: ProblemShape) -> Recipe:
        return Recipe(numbers="raw", categories="native", single_precision=True)

    def train(self, settings: Settings, data: FoldData) -> FittedPath:
        objective = objective_of(data)
        booster = _start(settings, data, objective)
        schedule = BoostingSchedule.of(settings, data)
        planned, patience = schedule.planned, schedule.patience
        predictions, cut_short = {}, False
        for done in range(1, planned[-1] + 1):
            if not _add_round(booster, done, settings["column_share"], data.clock):
                cut_short = data.clock.expired()
                break
            if done in planned:
                predictions[done] = _validation_outputs(booster, data, objective)
            if patience and done % CHECK_EVERY == 0:
                loss = data.validation_loss(_validation_outputs(booster, data, objective))
                if patience.exhausted(done, loss):
                    break
            if cut_short := done < planned[-1] and data.clock.expired():
                break
        rounds = reached_rounds(planned, booster.current_iteration())
        predictions[rounds[-1]] = _validation_outputs(booster, data, objective)
        text = booster.model_to_string(num_iteration=-1)
        whole = from_lightgbm(text, objective.link, objective.center, objective.scale)
        return FittedPath(
            rounds,
            [whole.after(count) for count in rounds],
            np.array([predictions[count] for count in rounds]),
            cut_short=cut_short,
        )

    def seconds(self, settings: Settings, shape: ProblemShape) -> float:
        features = shape.columns + 60 * shape.texts + 2 * settings.get("pairs", 0)
        features += settings.get("arithmetic", 0) + 2 * settings.get("level_means", 0)
        features *= settings["column_share"]
        leaves = min(settings["leaves"], shape.rows / settings["min_leaf"] + 1)
        per_row = 2.2e-8 + (6e-9 + 7e-10 * features) * math.log2(leaves + 1) / 2
        per_leaf = 3e-6 + 2e-9 * min(settings["bins"], shape.rows) * features
        per_tree = 3e-5 + shape.rows * per_row + leaves * per_leaf
        # More rows, and weaker trees, call for a longer run.
        distance = 2.5 * shape.rows**0.25 * (2 if settings["random_splits"] else 1)
        distance *= (31 / leaves) ** 0.5 / shape.outputs**0.3
        rounds = max(settings["rounds"] or [distance / settings["learning_rate"]])
        return float(0.005 + 4e-8 * shape.rows * features + rounds * shape.outputs * per_tree)

    def memory(self, settings: Settings, shape: ProblemShape) -> float:
        return shape.rows * (14.0 * (shape.columns + 100 * shape.texts) + 150.0 * shape.outputs)

    def costlier(self, settings: Settings) -> Settings:
        return slower_rate(settings)

    def cheaper(self, settings: Settings, shape: ProblemShape, seconds: float) -> Settings:
        fastest = FASTEST_RATE if shape.outputs == 1 else 0.15
        return quicker_rate(settings, self.seconds(settings, shape) / seconds, fastest)

    def complexity(self, settings: Settings, point: float, shape: ProblemShape) -> float:
        leaves = min(settings["leaves"], shape.rows / settings["min_leaf"] + 1)
        return float(point * leaves * shape.outputs)

    def starts(self, shape: ProblemShape) -> list[Settings]:
        return [
            {},
            {"random_splits": True, "leaves": 48, "min_leaf": 5},
            {"leaves": 6, "min_leaf": 8, "column_share": 0.4, "learning_rate": 0.08},
            {"leaves": 100, "min_leaf": 4, "column_share": 0.5, "learning_rate": 0.04},
        ]


def _start(settings: Settings, data: FoldData, objective: BoostingObjective) -> Any:
    import lightgbm

    parameters = {
        "objective": LOSSES[objective.loss],
        "num_class": len(objective.start),
        "learning_rate": settings["learning_rate"],
        "num_leaves": settings["leaves"],
        "min_data_in_leaf": max(1, min(settings["min_leaf"], len(data.y) // 10)),
        "feature_fraction": settings["column_share"],
        "bagging_fraction": settings["row_share"] if len(data.y) >= 50 else 1.0,
        "bagging_freq": 1,
        "lambda_l2": settings["l2"],
        "extra_trees": settings["random_splits"],
        "max_bin": settings["bins"],
        "min_data_in_bin": 1,
        "min_data_per_group": 20,
        "max_cat_to_onehot": 8,
        "feature_pre_filter": False,
        "metric": "None",
        "seed": data.seed,
        "num_threads": data.threads,
        "deterministic": True,
        "force_col_wise": True,
        "verbosity": -1,
    }
    if objective.loss in LOSS_PARAMETERS:
        parameters[LOSS_PARAMETERS[objective.loss]] = objective.parameter
    if data.monotone is not None:
        parameters["monotone_constraints"] = data.monotone.tolist()
    categories = [i for i, feature in enumerate(data.features) if feature.kind == "category"]
    train = lightgbm.Dataset(
        data.x, objective.y, weight=data.weight, categorical_feature=categories, params=parameters
    )
    booster = lightgbm.Booster(parameters, train)
    if len(data.y_valid):
        # The library only predicts these rows, and needs no target for that.
        booster.add_valid(train.create_valid(data.x_valid, params=parameters), "valid")
    return booster


def _add_round(booster: Any, done: int, column_share: float, clock: Clock) -> bool:
    """Whether round `done` could be grown.

    The library drops a round without a split, and calls the run finished. But its sample may only
    have missed the columns that matter, so others are drawn.
    """
    for _ in range(math.ceil(DRAWS_PER_COLUMN / column_share)):
        booster.update()
        if booster.current_iteration() == done:
            return True
        if clock.expired():
            break
    return False


def _validation_outputs(booster: Any, data: FoldData, objective: BoostingObjective) -> Floats:
    """What the booster has already summed for the validation rows, at no further cost."""
    if not len(data.y_valid):
        return np.empty((0, max(1, data.classes)))
    seen: list[Floats] = []

    def keep(predicted: Floats, _: object) -> tuple[str, float, bool]:
        seen.append(np.array(predicted).reshape(len(data.y_valid), -1))
        return "kept", 0.0, False

    booster.eval_valid(keep)
    (outputs,) = seen
    if data.classes:
        return np.hstack([1 - outputs, outputs]) if data.classes == 2 else outputs
    # The library has applied the link already.
    return objective.outputs(np.log(outputs) if objective.link == "exp" else outputs)
