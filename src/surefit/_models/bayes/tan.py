"""Tree-augmented naive Bayes (Friedman, Geiger and Goldszmidt, 1997).

Each feature's table of log-probabilities is held as a tree that looks up its parent's slot and
then its own, so the predictor is a sum of trees.
"""

import itertools
from collections.abc import Mapping, Sequence
from typing import ClassVar

import numpy as np
import scipy

from surefit._features.base import Recipe
from surefit._models.base import (
    CLASSIFICATION,
    FittedPath,
    FoldData,
    Method,
    ProblemShape,
    Range,
    Setting,
    Settings,
)
from surefit._models.binning import Bins, cross_counts
from surefit._models.linear.methods.base import PathBuilder
from surefit._models.trees.predictors import Forest
from surefit._models.trees.splits import Splits
from surefit._utils.arrays import LARGEST_SINGLE, Floats, Ints, single_precision
from surefit._utils.privacy import FEWEST_SHARING

SMOOTHINGS = (300.0, 100.0, 30.0, 10.0, 3.0, 1.0)
MOST_COLUMNS = 500
RARE_PAIR_ROWS = 2.0


class TreeAugmentedBayes(Method):
    """Within a class, each feature depends on one other, along a tree."""

    name = "tan"
    summary = "Naive Bayes in which each column may depend on one other: for related categories."
    tasks = CLASSIFICATION
    settings: ClassVar[Mapping[str, Setting]] = {
        "smoothing": Range(
            None, 1, 300, "Rows' worth of pull towards naive Bayes.", log=True, least=1e-6
        ),
        "bins": Range(5, 3, 12, "Bands that a number is cut into.", whole=True, least=2, most=100),
    }
    path_setting = "smoothing"

    def recipe(self, settings: Settings, shape: ProblemShape) -> Recipe:
        return Recipe(numbers="raw", categories="native")

    def train(self, settings: Settings, data: FoldData) -> FittedPath:
        data = data.without_copies()
        x = single_precision(data.x).T
        bins = [Bins.of(*each, settings["bins"]) for each in zip(x, data.features, strict=True)]
        slots = [each.slots(values) for each, values in zip(bins, x, strict=True)]

        def counts(*features: int, weight: Floats | None = data.weight) -> Floats:
            sizes = (*(bins[j].count for j in features), data.classes)
            return cross_counts([*(slots[j] for j in features), data.y], sizes, weight)

        information = np.zeros((len(x), len(x)))
        for pair in itertools.combinations(range(len(x)), 2):
            if data.clock.expired():
                raise TimeoutError
            information[pair] = conditional_information(counts(*pair))
        families = [(j,) if up < 0 else (up, j) for j, up in enumerate(tree_parents(information))]
        splits = _lookups(families, bins)
        tables = [without_rare_pairs(counts(*f), counts(*f, weight=None)) for f in families]
        log_priors = np.log(np.maximum(np.bincount(data.y, data.weight), 1e-12) / len(data.y))
        points = sorted(set(settings["smoothing"] or SMOOTHINGS), reverse=True)
        builder = PathBuilder(data, points, listed=True)
        for smoothing in points:
            leaves = np.vstack([log_likelihoods(table, smoothing) for table in tables])
            if not builder.add(Forest(splits, leaves, len(x), log_priors, 1.0, "probabilities")):
                break
        return builder.path()

    def seconds(self, settings: Settings, shape: ProblemShape) -> float:
        return 5e-3 + shape.columns**2 * (4e-5 + 5e-9 * shape.rows)

    def complexity(self, settings: Settings, point: float, shape: ProblemShape) -> float:
        return float(shape.classes * shape.width * settings["bins"] * (1 + 40 / (10 + point)))

    def obstacle(self, shape: ProblemShape) -> str | None:
        if shape.columns > MOST_COLUMNS:
            return f"weighs every pair of columns, and takes at most {MOST_COLUMNS}"
        return super().obstacle(shape)

    def suits(self, shape: ProblemShape) -> bool:
        return False


def conditional_information(counts: Floats) -> float:
    """The mutual information of the first two axes of a table, given the third."""
    return float(scipy.special.rel_entr(counts, _if_independent(counts)).sum() / counts.sum())


def without_rare_pairs(counts: Floats, rows: Floats) -> Floats:
    """A pair that few `rows` share gets the counts of naive Bayes, scaled down to as few."""
    if counts.ndim < 3:
        return counts
    expected = _if_independent(counts)
    expected /= np.maximum(expected.sum(axis=2, keepdims=True) / RARE_PAIR_ROWS, 1)
    return np.where(rows.sum(axis=2, keepdims=True) < FEWEST_SHARING, expected, counts)


def _if_independent(counts: Floats) -> Floats:
    first, second = counts.sum(axis=1, keepdims=True), counts.sum(axis=0, keepdims=True)
    return np.asarray(first * second / np.maximum(counts.sum(axis=(0, 1)), 1e-300))


def tree_parents(information: Floats) -> list[int]:
    """Each feature's parent in the tree of most information; below 0 for the first, its root."""
    graph = scipy.sparse.csgraph
    tree = graph.minimum_spanning_tree(np.triu(information.max() + 1 - information, 1))
    return list(graph.breadth_first_order(tree, 0, directed=False)[1].tolist())


def log_likelihoods(counts: Floats, smoothing: float) -> Floats:
    """(cells, classes) from counts ([parent,] own, classes), drawn towards the parentless shares.

    A slot that no training row had is no evidence.
    """
    own = counts.reshape(-1, *counts.shape[-2:]).sum(axis=0)
    is_met = own.any(axis=1, keepdims=True)
    shares = (own + 1) / (own.sum(axis=0) + is_met.sum())
    if counts.ndim == 3:
        shares = (counts + smoothing * shares) / (counts.sum(axis=1, keepdims=True) + smoothing)
    return np.asarray((np.log(shares) * is_met).reshape(-1, counts.shape[-1]))


def _lookups(families: Sequence[tuple[int, ...]], bins: Sequence[Bins]) -> Splits:
    """A tree for each family, with a leaf for each cell of its table, in the table's order."""
    count = sum(int(np.prod([bins[j].count for j in family])) - 1 for family in families)
    features: Ints = np.zeros(count, int)
    thresholds, children = np.zeros(count), np.zeros((count, 2), int)
    next_split, next_leaf = itertools.count(), itertools.count(count)

    def among(family: tuple[int, ...]) -> int:
        return halve(family, 0, bins[family[0]].count - 1) if family else next(next_leaf)

    def halve(family: tuple[int, ...], low: int, high: int) -> int:
        if low == high:
            return among(family[1:])
        # Missing values go right at every split, and so end in the last slot.
        node, middle, cuts = next(next_split), (low + high) // 2, bins[family[0]].cuts
        features[node] = family[0]
        thresholds[node] = cuts[middle] if middle < len(cuts) else LARGEST_SINGLE
        children[node] = halve(family, low, middle), halve(family, middle + 1, high)
        return node

    roots = [among(family) for family in families]
    return Splits.build(len(bins), roots, features, thresholds, np.zeros(count, bool), children)
