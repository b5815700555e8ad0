"""A tree whose splits are chosen by χ² tests and have any number of branches (Kass, 1980).

A split with k branches is held as a chain of k - 1 two-way splits on one input.
"""

import dataclasses
import math
from collections.abc import Mapping
from dataclasses import dataclass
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
from surefit._models.trees.predictors import LevelScores, Tree
from surefit._models.trees.solvers.pruning import staged_outputs, vc_dimension
from surefit._models.trees.splits import Splits
from surefit._utils.arrays import LARGEST_SINGLE, Floats, Ints, single_precision
from surefit._utils.privacy import FEWEST_SHARING

SIGNIFICANCES = (1e-12, 1e-8, 1e-5, 1e-3, 0.01, 0.05, 0.2)


class Chaid(Method):
    """Grown once at the loosest significance, and cut back at each stricter one."""

    name = "chaid"
    summary = "A shallow tree of χ² tests with many branches to a split: for reading segments."
    tasks = CLASSIFICATION
    settings: ClassVar[Mapping[str, Setting]] = {
        "significance": Range(
            None, 1e-12, 0.2, "Largest corrected p-value of a split.", log=True, most=1
        ),
        "merge": Range(
            0.05, 0.001, 0.3, "Branches that differ at a larger p-value join.", log=True, most=1
        ),
        "bins": Range(10, 4, 20, "Bands of a number to start from.", whole=True, least=2, most=100),
        "min_leaf": Range(
            10, 5, 100, "Fewest rows in a leaf.", log=True, whole=True, least=FEWEST_SHARING
        ),
        "depth": Range(4, 2, 6, "Most splits from root to leaf.", whole=True, least=1, most=20),
    }
    path_setting = "significance"
    bounds_vc_dimension = True

    def recipe(self, settings: Settings, shape: ProblemShape) -> Recipe:
        return Recipe(numbers="raw", categories="native")

    def train(self, settings: Settings, data: FoldData) -> FittedPath:
        points = data.wanted(sorted(set(settings["significance"] or SIGNIFICANCES)))
        grower = _Grower(settings, data.without_copies(), np.array(points))
        tree = grower.tree()
        pruned = [dataclasses.replace(tree, stage=stage) for stage in range(len(points))]
        dimensions = [float(vc_dimension(each.leaf_count, data.features)) for each in pruned]
        return FittedPath(
            points,
            pruned,
            staged_outputs(tree, data.x_valid, len(points)),
            cut_short=data.clock.expired(),
            vc_dimensions=dimensions if data.classes == 2 else None,
        )

    def seconds(self, settings: Settings, shape: ProblemShape) -> float:
        nodes = min(3.0 ** settings["depth"], math.sqrt(shape.rows))
        return float(shape.columns * (1e-3 * nodes + 1e-7 * shape.rows * settings["depth"]))

    def complexity(self, settings: Settings, point: float, shape: ProblemShape) -> float:
        return shape.outputs * math.sqrt(shape.rows) / (1 - math.log10(max(point, 1e-300)))

    def suits(self, shape: ProblemShape) -> bool:
        return False


def chi_squared(tables: Floats) -> tuple[Floats, Floats]:
    """Pearson's statistic and its p-value, for tables (..., groups, classes) with no empty row."""
    by_class = tables.sum(axis=-2, keepdims=True)
    expected = tables.sum(axis=-1, keepdims=True) * by_class / by_class.sum(axis=-1, keepdims=True)
    statistic = (np.square(tables - expected) / np.maximum(expected, 1e-300)).sum(axis=(-2, -1))
    freedom = (tables.shape[-2] - 1) * (np.count_nonzero(by_class, axis=(-2, -1)) - 1)
    return statistic, np.where(
        freedom > 0, scipy.special.chdtrc(np.maximum(freedom, 1), statistic), 1.0
    )


def merged_slots(
    counts: Floats, sizes: Ints, is_ordered: bool, merge: float, min_leaf: int
) -> list[list[int]]:
    """Joins the two most alike groups of slots until all differ and none is small.

    Ordered slots join only their neighbours; the last slot, of missing values, joins any.
    """
    groups = [[slot] for slot in np.flatnonzero(counts.sum(axis=1) > 0).tolist()]
    table, rows = counts[np.ravel(groups)], sizes[np.ravel(groups)]
    while len(groups) > 1:
        first, second = np.triu_indices(len(groups), 1)
        allowed = np.ones(len(first), bool)
        if is_ordered:
            floats = groups[-1] == [len(counts) - 1]
            allowed = (second == first + 1) | (floats & (second == len(groups) - 1))
        if has_small := rows.min() < min_leaf:
            allowed &= (first == rows.argmin()) | (second == rows.argmin())
        first, second = first[allowed], second[allowed]
        chances = chi_squared(np.stack([table[first], table[second]], axis=1))[1]
        if not has_small and chances.max() <= merge:
            break
        kept, gone = first[chances.argmax()], second[chances.argmax()]
        groups[kept] = groups[kept] + groups.pop(gone)
        table[kept] += table[gone]
        rows[kept] += rows[gone]
        table, rows = np.delete(table, gone, axis=0), np.delete(rows, gone)
    return groups


def groupings(slots: int, groups: int, is_ordered: bool, has_missing: bool) -> int:
    """In how many ways the slots could have made so many groups: Bonferroni's factor."""
    if not is_ordered:
        return int(scipy.special.stirling2(slots, groups, exact=True))
    if has_missing:
        return math.comb(slots - 2, groups - 2) + groups * math.comb(slots - 2, groups - 1)
    return math.comb(slots - 1, groups - 1)


@dataclass(frozen=True)
class _Split:
    log_p: float
    statistic: float
    feature: int
    bins: Bins
    # The branch of each slot.
    branches: Ints


class _Grower:
    """Nodes are numbered as they are made: splits from 0 up, and leaves from -1 down."""

    def __init__(self, settings: Settings, data: FoldData, significances: Floats) -> None:
        self.settings, self.data = settings, data
        self.x = single_precision(data.x)
        self.limits = np.log(np.maximum(significances, 1e-300))
        self.recoded: list[LevelScores] = []
        # The input, threshold, side of missing values and stage of each two-way split.
        self.tests: list[tuple[int, float, bool, int]] = []
        self.children: list[list[int]] = []
        self.summaries: dict[int, tuple[Floats, int]] = {}

    def tree(self) -> Tree:
        self._grow(np.arange(len(self.x)), self.settings["depth"], 0)
        count, width = len(self.tests), self.x.shape[1]
        inputs, thresholds, missing_left, stages = np.reshape(self.tests, (count, 4)).T
        children = np.array(self.children, int).reshape(count, 2)
        children = np.where(children < 0, count - 1 - children, children)
        splits = Splits.build(
            width + len(self.recoded), [0], inputs.astype(int), thresholds, missing_left, children
        )
        order = [*range(count), *range(-1, -count - 2, -1)]
        shares, rows = zip(*(self.summaries[node] for node in order), strict=True)
        return Tree(
            splits,
            np.array(shares),
            np.array(rows, np.int32),
            stages.astype(np.int32),
            len(self.limits) - 1,
            True,
            np.arange(width),
            tuple(self.recoded),
            multiway=True,
        ).compact()

    def _grow(self, rows: Ints, depth: int, stage: int) -> int:
        split = self._best_split(rows) if depth and not self.data.clock.expired() else None
        if split is None or split.log_p > self.limits[-1]:
            leaf = len(self.tests) - len(self.summaries) - 1
            self._summarise(leaf, rows)
            return leaf
        stage = max(stage, int(np.searchsorted(self.limits, split.log_p)))
        branch_of = split.branches[split.bins.slots(self.x[rows, split.feature])]
        first = len(self.tests)
        for branch, test in enumerate(self._chain(split)):
            self._summarise(len(self.tests), rows[branch_of >= branch])
            self.tests.append((*test, stage))
            self.children.append([0, len(self.tests)])
        last = len(self.tests) - first
        for branch in range(last + 1):
            child = self._grow(rows[branch_of == branch], depth - 1, stage)
            self.children[first + min(branch, last - 1)][branch == last] = child
        return first

    def _chain(self, split: _Split) -> list[tuple[int, float, bool]]:
        """Test i sends branch i left."""
        *present, missing = split.branches.tolist()
        branches = range(split.branches.max())
        if self.data.features[split.feature].kind == "category":
            self.recoded.append(LevelScores(split.feature, np.array(present, np.float32)))
            position = self.x.shape[1] + len(self.recoded) - 1
            return [(position, branch + 0.5, branch == missing) for branch in branches]
        tops = dict(zip(present, [*split.bins.cuts.tolist(), LARGEST_SINGLE], strict=True))
        return [(split.feature, tops[branch], branch == missing) for branch in branches]

    def _summarise(self, node: int, rows: Ints) -> None:
        classes = self.data.classes
        totals = cross_counts([self.data.y[rows]], (classes,), self._weight(rows))
        shares = (len(rows) * totals / totals.sum() + 1 / classes) / (len(rows) + 1)
        self.summaries[node] = shares, len(rows)

    def _weight(self, rows: Ints) -> Floats | None:
        """Scaled to Kish's effective number of rows, so that heavy rows are no more evidence."""
        if self.data.weight is None:
            return None
        weight = self.data.weight[rows]
        return np.asarray(weight * weight.sum() / (weight @ weight))

    def _best_split(self, rows: Ints) -> _Split | None:
        if len(rows) < 2 * self.settings["min_leaf"] or np.ptp(self.data.y[rows]) == 0:
            return None
        splits = filter(None, (self._split(rows, j) for j in range(self.x.shape[1])))
        # The statistic decides where p-values are too small to hold.
        return min(splits, key=lambda split: (split.log_p, -split.statistic), default=None)

    def _split(self, rows: Ints, position: int) -> _Split | None:
        settings, data, values = self.settings, self.data, self.x[rows, position]
        bins = Bins.of(values, data.features[position], settings["bins"])
        slots, is_ordered = bins.slots(values), data.features[position].kind != "category"
        counts = cross_counts([slots, data.y[rows]], (bins.count, data.classes), self._weight(rows))
        sizes = np.bincount(slots, minlength=bins.count)
        groups = merged_slots(counts, sizes, is_ordered, settings["merge"], settings["min_leaf"])
        if len(groups) < 2:
            return None
        table = np.array([counts[group].sum(axis=0) for group in groups])
        statistic, chance = map(float, chi_squared(table))
        ways = groupings(sum(map(len, groups)), len(groups), is_ordered, bool(sizes[-1]))
        log_p = min(math.log(chance) + math.log(ways), 0.0) if chance else -math.inf
        # A slot that no row here has goes with the largest branch, or with the band below it.
        branches = np.full(bins.count, 0 if is_ordered else table.sum(axis=1).argmax())
        branches[-1] = table.sum(axis=1).argmax()
        for branch, group in enumerate(groups):
            branches[group] = branch
        if is_ordered:
            np.maximum.accumulate(branches[:-1], out=branches[:-1])
        return _Split(log_p, statistic, position, bins, branches)
