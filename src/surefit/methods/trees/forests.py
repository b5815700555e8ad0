"""Averages of randomised trees: what bagging, random forests and extra trees share."""

import math
from abc import abstractmethod
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any, ClassVar

import numpy as np

from surefit.arrays import Floats
from surefit.features.recipe import Recipe
from surefit.methods.base import Method
from surefit.methods.settings import Range, Setting, Settings
from surefit.methods.shape import ProblemShape
from surefit.methods.training import FittedPath, FoldData
from surefit.methods.trees.export import GrownTree, grown, joined
from surefit.methods.trees.growing import (
    CRITERION,
    DEPTH,
    NodeValues,
    fit_tree,
    library_settings,
    sorted_width,
    standard_target,
)
from surefit.predictors.forest import Forest
from surefit.predictors.splits import single_precision

SETTINGS: dict[str, Setting] = {
    "trees": Range(
        None, 50, 500, "Trees to average.", log=True, whole=True, least=1, searched=False
    ),
    "min_leaf": Range(None, 1, 30, "Fewest rows in a leaf.", log=True, whole=True, least=1),
    "row_share": Range(1.0, 0.4, 1, "Share of the rows drawn for each tree.", least=1e-6, most=1),
    "criterion": CRITERION,
    "depth": DEPTH,
}
FEATURES = Range(None, 0.1, 1, "Share of the features tried at each split.", log=True, most=1)
# Trees' worth of votes that are spread evenly over the classes, so that none has probability 0.
EVEN_VOTES = 0.25
FEWEST_TREES = 24
# In average rows. A row of tiny weight, alone in a leaf, would get as full a vote as any other.
LEAST_LEAF_WEIGHT = 0.3
# More leaves in a tree than about this add to the model file but hardly to its accuracy.
MOST_LEAVES = 8_000


class AveragedTrees(Method):
    settings: ClassVar[Mapping[str, Setting]] = {**SETTINGS, "column_share": FEATURES}
    obeys_monotone = True
    anytime = True
    # Whether cuts are drawn at random, from rows drawn without replacement.
    random_cuts: ClassVar[bool] = False

    @abstractmethod
    def usual_features(self, shape: ProblemShape) -> float:
        """The share of features tried at each split, unless the settings give one."""

    def recipe(self, settings: Settings, shape: ProblemShape) -> Recipe:
        # A split on one level of many does little, so those are ranked by the target instead.
        many_levels = shape.most_levels > 8
        return Recipe(
            numbers="raw", categories="target" if many_levels else "onehot", single_precision=True
        )

    def train(self, settings: Settings, data: FoldData) -> FittedPath:
        x = np.asfortranarray(single_precision(data.x))
        y, center, scale = standard_target(data)
        values = NodeValues(y, data)
        has_missing = bool(np.isnan(x).any())
        shared: dict[str, Any] = library_settings(settings, data) | {
            "splitter": "random" if self.random_cuts else "best",
            "max_features": max(1, round(self._features(settings, data.shape) * x.shape[1])),
            "min_samples_leaf": _forest_min_leaf(settings, data.shape),
        }

        def grow(number: int) -> GrownTree:
            rng = np.random.default_rng([data.seed, number])
            weight = self._draw(settings["row_share"], data, rng)
            seeded = shared | {"random_state": int(rng.integers(2**31))}
            if data.weight is not None and weight is not None:
                least = LEAST_LEAF_WEIGHT * shared["min_samples_leaf"] / weight.sum()
                seeded["min_weight_fraction_leaf"] = min(0.5, least)
            tree = fit_tree(x, y, weight, seeded, has_missing=has_missing).tree_
            return grown(tree, values.of(tree).astype(np.float32))

        planned = _trees(settings, data.shape)
        trees = _grow_while_time_lasts(grow, planned, data)
        count, parts = len(trees), joined(trees, x.shape[1])
        if data.classes:
            forest = Forest(*parts, count, EVEN_VOTES / data.classes, 1.0, "shares")
        else:
            forest = Forest(*parts, count, center, scale / count, "identity")
        predictions = forest.predict(data.x_valid)[np.newaxis]
        return FittedPath([0.0], [forest], predictions, cut_short=count < planned)

    def seconds(self, settings: Settings, shape: ProblemShape) -> float:
        return _trees(settings, shape) * self._tree_seconds(settings, shape)

    def memory(self, settings: Settings, shape: ProblemShape) -> float:
        per_leaf = 70 + 6 * shape.classes
        leaves = _trees(settings, shape) * _leaves(settings, shape)
        return shape.rows * (12.0 * shape.width + 100) + per_leaf * leaves

    def complexity(self, settings: Settings, point: float, shape: ProblemShape) -> float:
        return _trees(settings, shape) * _leaves(settings, shape) * (1 + shape.outputs)

    def suits(self, shape: ProblemShape) -> bool:
        return shape.rows * shape.width <= 5e7

    def starts(self, shape: ProblemShape) -> list[Settings]:
        if shape.classes:
            return [{}, {"criterion": "entropy", "column_share": 0.5, "min_leaf": 3}]
        return [{}, {"column_share": 0.33, "min_leaf": 3}]

    def cheaper(self, settings: Settings, shape: ProblemShape, seconds: float) -> Settings:
        affordable = seconds / self._tree_seconds(settings, shape)
        planned = _trees(settings, shape)
        if affordable >= planned:
            return {}
        if affordable >= FEWEST_TREES:
            return {"trees": int(affordable)}
        # Many trees on few rows each do better than a handful on all of them.
        trees = min(FEWEST_TREES, planned)
        sample = max(settings["row_share"] * affordable / trees, min(1.0, 500 / shape.rows))
        return {"trees": trees, "row_share": min(settings["row_share"], float(f"{sample:.2g}"))}

    def _features(self, settings: Settings, shape: ProblemShape) -> float:
        given = settings.get("column_share")
        return self.usual_features(shape) if given is None else float(given)

    def _draw(self, share: float, data: FoldData, rng: np.random.Generator) -> Floats | None:
        """Row weights for one tree."""
        if self.random_cuts and share == 1:
            return data.weight
        rows = len(data.y)
        # Drawing from rows of weight 0 could leave a tree with nothing to learn from.
        eligible = np.arange(rows) if data.weight is None else np.flatnonzero(data.weight)
        size = max(1, round(share * len(eligible)))
        drawn = np.bincount(rng.choice(eligible, size, not self.random_cuts), minlength=rows)
        return drawn.astype(float) if data.weight is None else drawn * data.weight

    def _tree_seconds(self, settings: Settings, shape: ProblemShape) -> float:
        rows = max(2.0, shape.rows * settings["row_share"] * (1 if self.random_cuts else 0.63))
        levels = min(settings["depth"] or math.inf, math.log2(1 + _leaves(settings, shape)) + 2)
        tried = max(1.0, 1.4 * self._features(settings, shape) * sorted_width(shape))
        per_visit = 7e-9 if self.random_cuts else 2.5e-8
        return 6e-4 + 3e-8 * shape.rows + rows * levels * (2e-8 + tried * per_visit)


def _grow_while_time_lasts(
    grow: Callable[[int], GrownTree], planned: int, data: FoldData
) -> list[GrownTree]:
    def unless_late(number: int) -> GrownTree | None:
        return None if number and data.clock.expired() else grow(number)

    if data.threads == 1:
        return [tree for tree in map(unless_late, range(planned)) if tree]
    with ThreadPoolExecutor(data.threads) as pool:
        return [tree for tree in pool.map(unless_late, range(planned)) if tree]


def _trees(settings: Settings, shape: ProblemShape) -> int:
    return int(settings["trees"] or (200 if shape.rows < 5_000 else 100))


def _forest_min_leaf(settings: Settings, shape: ProblemShape) -> int:
    rows = shape.rows * settings["row_share"]
    # Rows with the same levels often differ in class, and pure leaves are then overconfident.
    least = 3 if shape.task == "binary" and 2 * shape.categories >= shape.columns else 1
    return int(
        settings["min_leaf"] or max(least, math.ceil(rows * _leaves_per_row(shape) / MOST_LEAVES))
    )


def _leaves_per_row(shape: ProblemShape) -> float:
    """Roughly, in a full tree. A classification's leaves stop splitting once they are pure."""
    return 0.25 if shape.classes else 0.7


def _leaves(settings: Settings, shape: ProblemShape) -> float:
    rows = shape.rows * settings["row_share"] * _leaves_per_row(shape)
    full = min(
        rows, shape.rows * settings["row_share"] / (2 * _forest_min_leaf(settings, shape) - 1)
    )
    return float(max(1.0, min(full, 2.0 ** min(settings["depth"] or 60, 60))))
