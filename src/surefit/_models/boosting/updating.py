"""A booster learns more by growing small trees on top of its own."""

import dataclasses
from dataclasses import dataclass
from typing import cast

import numpy as np

from surefit._models.boosting.conversion import from_lightgbm
from surefit._models.boosting.predictors import Booster
from surefit._models.lesson import Lesson
from surefit._models.linear.predictors import Link, inverse_link
from surefit._models.linear.updating import best_change, losses_and_slopes
from surefit._models.trees.splits import Splits
from surefit._utils.arrays import Floats, Ints, Matrix
from surefit._utils.privacy import FEWEST_SHARING

METHODS = ("lightgbm", "xgboost", "catboost")
ROUNDS = (1, 2, 4, 8, 16, 32, 64)
FEWEST_IN_LEAF = 20
# One row in so many is held out, to choose the number of rounds.
HELD_OUT = 4
_PARAMETERS = {
    "learning_rate": 0.1,
    "num_leaves": 12,
    "lambda_l2": 1.0,
    "min_data_in_leaf": FEWEST_IN_LEAF,
    "min_data_in_bin": FEWEST_SHARING,
    "min_data_per_group": FEWEST_IN_LEAF,
    "feature_pre_filter": False,
    "num_threads": 1,
    "deterministic": True,
    "force_col_wise": True,
    "verbosity": -1,
}


@dataclass(frozen=True)
class _Boosting:
    """Rows with their scores so far."""

    x: Matrix
    scores: Floats
    targets: Floats
    weight: Floats
    link: Link
    categories: list[int]

    def take(self, rows: Ints) -> "_Boosting":
        parts = (self.x, self.scores, self.targets, self.weight)
        x, scores, targets, weight = (part[rows] for part in parts)
        return _Boosting(x, scores, targets, weight, self.link, self.categories)

    def loss(self, added: Floats | float) -> float:
        losses, _ = losses_and_slopes(self.scores + added, self.targets, self.link)
        return float(self.weight @ losses)

    def grow(self, rounds: int) -> tuple[Booster, list[int]]:
        """Trees that give what to add to the scores, and the number of leaves in each."""
        import lightgbm

        def derivatives(added: Floats, _: object) -> tuple[Floats, Floats]:
            scores = self.scores + added.reshape(self.scores.shape)
            curvature = inverse_link(scores, self.link)[:, -scores.shape[1] :]
            if self.link == "identity":
                curvature = np.ones_like(curvature)
            elif self.link != "exp":
                curvature = curvature * (1 - curvature)
            slopes = losses_and_slopes(scores, self.targets, self.link)[1]
            weight = np.broadcast_to(self.weight[:, np.newaxis], scores.shape)
            return (weight * slopes).reshape(added.shape), (weight * curvature).reshape(added.shape)

        parameters = _PARAMETERS | {"num_class": self.scores.shape[1], "objective": derivatives}
        rows = lightgbm.Dataset(
            self.x, np.zeros(len(self.weight)), categorical_feature=self.categories
        )
        grown = lightgbm.train(parameters, rows, rounds)
        leaves = [tree["num_leaves"] for tree in grown.dump_model()["tree_info"]]
        return from_lightgbm(grown.model_to_string(), "identity"), leaves


def update_booster(booster: Booster, lesson: Lesson) -> Booster:
    """A batch that is too small to fill two leaves moves only the base."""
    link, x, rows = cast("Link", booster.link), lesson.x, np.arange(len(lesson.y))
    scores = booster.base + booster.scale * booster.totals(x, range(booster.trees))
    factor, offsets = lesson.as_calibrated(link)
    scores = factor * scores + offsets
    targets = lesson.targets(inverse_link(scores, link), lesson.earlier)
    weight = lesson.weight * (1 + lesson.earlier / len(rows))
    (shift,) = best_change(x[:, :0], scores, targets, weight, link)
    booster = dataclasses.replace(booster, base=booster.base + shift / factor)
    categories = [i for i, feature in enumerate(lesson.features) if feature.kind == "category"]
    whole = _Boosting(x, scores + shift, targets, lesson.weight, link, categories)
    inside, outside = (whole.take(rows[(rows % HELD_OUT == 0) == out]) for out in (False, True))
    if len(inside.weight) < 2 * FEWEST_IN_LEAF:
        return booster
    trial, _ = inside.grow(ROUNDS[-1])
    losses = {0: outside.loss(0.0)}
    for rounds in (each for each in ROUNDS if each <= trial.rounds):
        added = trial.totals(outside.x, range(rounds * trial.trees_per_round))
        losses[rounds] = outside.loss(added)
    best = min(losses, key=lambda rounds: losses[rounds])
    return _extended(booster.compact(), *whole.grow(best), factor) if best else booster


def _extended(old: Booster, new: Booster, leaves: list[int], factor: float) -> Booster:
    values, outputs = new.values / (factor * old.scale), old.values.shape[1]
    if outputs > 1:
        # The old leaves add to every score at once, and each new tree to the one of its turn.
        values = values * np.eye(outputs)[np.repeat(np.arange(len(leaves)) % outputs, leaves)]
    shares = None
    if old.left_shares is not None and new.left_shares is not None:
        shares = np.append(old.left_shares, new.left_shares)
    return dataclasses.replace(
        old,
        splits=_end_to_end(old.splits, len(old.values), new.splits),
        values=np.vstack([old.values, values.astype(old.values.dtype)]),
        trees=old.trees + new.trees,
        left_shares=shares,
    )


def _end_to_end(first: Splits, leaves: int, second: Splits) -> Splits:
    """`leaves` is the length of the first's table of leaves, which the second's will follow."""

    def nodes(of_first: Ints, of_second: Ints) -> Ints:
        earlier = of_first + second.count * (of_first >= first.count)
        later = of_second + first.count + leaves * (of_second >= second.count)
        return np.concatenate([earlier, later])

    sets = (first.category_sets, second.category_sets)
    width = max(each.shape[1] for each in sets)
    return Splits.build(
        first.width,
        nodes(first.roots, second.roots),
        np.append(first.features, second.features),
        np.append(first.thresholds, second.thresholds),
        np.append(first.missing_left, second.missing_left),
        nodes(first.children, second.children),
        np.append(first.category_splits, second.category_splits + first.count),
        np.vstack([np.pad(each, ((0, 0), (0, width - each.shape[1]))) for each in sets]),
    )
