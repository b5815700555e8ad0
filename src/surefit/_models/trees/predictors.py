"""Trees and forests as arrays."""

import dataclasses
from collections.abc import Iterator
from functools import cached_property
from typing import Literal, get_args

import numpy as np

from surefit._models.predictors import Predictor, probabilities
from surefit._storage.codec import require, storable
from surefit._utils.arrays import Bools, Floats, Ints, Matrix

_LARGEST = float(np.finfo(np.float32).max)
# Pairs of a row and a tree that are walked together: enough to hide NumPy's cost per call, and
# few enough that they and their trees stay in the processor's cache.
_PAIRS, _ROWS = 16_384, 2_048
# Below this many pairs, setting aside those that have reached a leaf costs more than it saves.
_FEW_PAIRS = 1_000
ForestLink = Literal["identity", "shares", "probabilities"]


# The branching of one tree or many, as arrays that NumPy walks for all trees at once.


def single_precision(x: Matrix) -> Floats:
    """The matrix as tree libraries see it, with no value made infinite by the cast."""
    if x.dtype == np.float32:
        return np.asarray(x)
    return np.asarray(np.minimum(np.maximum(x, -_LARGEST), _LARGEST), dtype=np.float32)


def is_array(value: object, kinds: str, shape: tuple[int | None, ...]) -> bool:
    """For `check` methods. `kinds` are NumPy's letters; None in `shape` matches any length."""
    return (
        isinstance(value, np.ndarray)
        and value.dtype.kind in kinds
        and value.ndim == len(shape)
        and all(due in (None, length) for due, length in zip(shape, value.shape, strict=True))
    )


@storable("splits")
class Splits:
    """Nodes 0..count-1 are splits, and node count + i is leaf i, which trees may share.

    A row at split s goes left if its feature, in single precision, is at most `thresholds[s]`.
    `inputs[s]` is twice that feature's position, plus one if missing values go right.
    `steps[s]` is how far ahead the left and the right child are. Each of the three arrays ends
    with one more entry, of zeros, which holds a row in place once it is at a leaf.
    """

    width: int
    roots: Ints
    inputs: Ints
    thresholds: Floats
    steps: Ints

    @classmethod
    def build(
        cls,
        width: int,
        roots: Ints,
        features: Ints,
        thresholds: Floats,
        missing_left: Bools,
        children: Ints,
    ) -> "Splits":
        """From an entry per split; `children` (splits, 2) are nodes that follow their parent."""
        exact = np.clip(thresholds, -_LARGEST, _LARGEST)
        cuts = exact.astype(np.float32)
        # Rounding down sends every single-precision value to the same side as the exact cut does.
        np.nextafter(cuts, np.float32(-np.inf), out=cuts, where=cuts > exact)
        inputs = np.append(2 * features.astype(np.int64) + ~missing_left, 0)
        steps = np.zeros((len(cuts) + 1, 2), dtype=np.int32)
        steps[:-1] = children - np.arange(len(cuts), dtype=np.int32)[:, np.newaxis]
        return cls(
            width,
            roots.astype(np.int32),
            inputs.astype(np.min_scalar_type(2 * width)),
            np.append(cuts, np.float32(0)),
            steps,
        )

    @property
    def count(self) -> int:
        return len(self.inputs) - 1

    @property
    def features(self) -> Ints:
        return (self.inputs[:-1] // 2).astype(np.int64)

    @property
    def missing_left(self) -> Bools:
        goes_left: Bools = self.inputs[:-1] % 2 == 0
        return goes_left

    @property
    def children(self) -> Ints:
        return self.steps[:-1] + np.arange(self.count)[:, np.newaxis]

    def leaves(self, x: Matrix, trees: int) -> Iterator[tuple[slice, slice, Ints]]:
        """Blocks of rows and of the first `trees` trees, with the (trees, rows) leaves reached."""
        if x.shape[1] != self.width:
            raise ValueError(f"the trees need {self.width} features, not {x.shape[1]}")
        for first_row in range(0, len(x), _ROWS):
            rows = slice(first_row, first_row + _ROWS)
            block = single_precision(x[rows])
            # Each feature twice, missing as the least and as the greatest value.
            sided = np.empty((*block.shape, 2), dtype=np.float32)
            np.fmax(block, -np.inf, out=sided[:, :, 0])
            np.fmin(block, np.inf, out=sided[:, :, 1])
            together = _PAIRS // len(block)
            for first_tree in range(0, trees, together):
                chosen = slice(first_tree, min(first_tree + together, trees))
                yield rows, chosen, self._walk(sided, self.roots[chosen])

    def _walk(self, sided: Floats, roots: Ints) -> Ints:
        rows, count = len(sided), self.count
        values, steps = sided.reshape(-1), self.steps.reshape(-1)
        ends = nodes = roots.astype(np.intp).repeat(rows)
        starts = np.tile(np.arange(rows) * (2 * self.width), len(roots)) if rows > 1 else None
        walking: Ints | slice = slice(None)
        while len(nodes) and nodes.min() < count:
            for _ in range(3):
                inputs = self.inputs.take(nodes, mode="clip")
                seen = values.take(inputs if starts is None else starts + inputs, mode="clip")
                sides = nodes + nodes
                sides += seen > self.thresholds.take(nodes, mode="clip")
                nodes += steps.take(sides, mode="clip")
            if starts is not None and len(nodes) > _FEW_PAIRS:
                going = np.flatnonzero(nodes < count)
                if len(going) < 0.8 * len(nodes):
                    ends[walking] = nodes
                    walking = going if isinstance(walking, slice) else walking.take(going)
                    nodes, starts = nodes.take(going), starts.take(going)
        ends[walking] = nodes
        return (ends - count).reshape(len(roots), rows)

    def last_leaf(self) -> int:
        return int(max(self.children.max(initial=0), self.roots.max())) - self.count

    def check(self) -> None:
        require(is_array(self.inputs, "u", (None,)) and len(self.inputs), "trees lack features")
        entries = len(self.inputs)
        require(is_array(self.thresholds, "f", (entries,)), "trees need a threshold per split")
        require(is_array(self.steps, "i", (entries, 2)), "trees need two children per split")
        require(is_array(self.roots, "i", (None,)) and len(self.roots), "trees lack roots")
        require(isinstance(self.width, int), "trees lack a number of features")
        require((self.features < self.width).all(), "a tree's feature is out of range")
        require(self.roots.min() >= 0, "a tree's root is out of range")
        forwards = ((self.steps[:-1] > 0) & (self.steps[:-1] < 2**31)).all()
        require(forwards and not self.steps[-1].any(), "a tree has a loop")


# One decision tree, at any of its pruning levels.


def dense_columns(x: Matrix, positions: Ints) -> Floats:
    chosen: Floats = x[:, positions] if isinstance(x, np.ndarray) else x[:, positions].toarray()
    return chosen


@storable("level_scores")
class LevelScores:
    """A number for each level of one category feature. A cut on it parts the levels in two sets."""

    feature: int
    scores: Floats

    def apply(self, x: Matrix) -> Floats:
        codes = dense_columns(x, np.array([self.feature]))[:, 0]
        known = (codes >= 0) & (codes < len(self.scores))
        return np.where(known, self.scores[np.where(known, codes, 0).astype(np.intp)], np.nan)

    def check(self) -> None:
        require(is_array(self.scores, "f", (None,)) and len(self.scores), "levels lack scores")
        require(isinstance(self.feature, int) and self.feature >= 0, "a feature is out of range")


def split_inputs(x: Matrix, features: Ints, recoded: tuple[LevelScores, ...]) -> Floats:
    return np.column_stack([dense_columns(x, features), *(scores.apply(x) for scores in recoded)])


@storable("leaf_models")
class LeafModels:
    """A linear model in each node: `slopes` is (nodes, features, scores).

    Each feature is held between `low` and `high` and measured from `center`, which also stands in
    for a missing value.
    """

    features: Ints
    center: Floats
    low: Floats
    high: Floats
    slopes: Floats

    def inputs(self, x: Matrix) -> Floats:
        centred = np.clip(dense_columns(x, self.features), self.low, self.high) - self.center
        return np.where(np.isnan(centred), 0.0, centred)

    def check(self) -> None:
        require(is_array(self.features, "i", (None,)), "leaf models lack features")
        used = len(self.features)
        limits = (self.center, self.low, self.high)
        require(all(is_array(part, "f", (used,)) for part in limits), "leaf models lack ranges")
        require(is_array(self.slopes, "f", (None, used, None)), "leaf models lack slopes")


@storable("tree")
class Tree(Predictor):
    """A tree in which split s is in use if `stages[s]` is at most `stage`.

    The splits see the matrix's `features`, followed by a column for each of `recoded`. `values`
    and `rows` give each node's prediction and number of training rows. With `linear`, `values` are
    intercepts instead, and those of a classification are log-odds.
    """

    splits: Splits
    values: Floats
    rows: Ints
    stages: Ints
    stage: int
    classifies: bool
    features: Ints
    recoded: tuple[LevelScores, ...] = ()
    linear: LeafModels | None = None

    @property
    def leaf_count(self) -> int:
        return int(np.count_nonzero(self.stages <= self.stage)) + 1

    @cached_property
    def _pruned(self) -> "Tree":
        return self.compact()

    def predict(self, x: Matrix) -> Floats:
        tree = self._pruned
        return tree.outputs_at(tree.deepest_nodes(x), x)

    def deepest_nodes(self, x: Matrix) -> Ints:
        """The leaf that each row reaches if nothing is pruned."""
        nodes = np.empty(x.shape[0], dtype=np.intp)
        for rows, _, leaves in self.splits.leaves(split_inputs(x, self.features, self.recoded), 1):
            nodes[rows] = leaves[0] + self.splits.count
        return nodes

    def outputs_at(self, nodes: Ints, x: Matrix) -> Floats:
        scores = self.values.take(nodes, axis=0)
        if self.linear is None:
            return scores
        for slopes, column in zip(
            self.linear.slopes.swapaxes(0, 1), self.linear.inputs(x).T, strict=True
        ):
            scores += slopes.take(nodes, axis=0) * column[:, np.newaxis]
        return probabilities(scores) if self.classifies else scores

    def compact(self) -> "Tree":
        old = self.splits
        kept = np.flatnonzero(self.stages <= self.stage)
        children = old.children[kept]
        nodes = np.append(kept, np.setdiff1d(children, kept)) if len(kept) else np.zeros(1, int)
        renumbered = np.zeros(len(self.values), dtype=np.intp)
        renumbered[nodes] = np.arange(len(nodes))

        used, inputs = np.unique(old.features[kept], return_inverse=True)
        first_recoded = len(self.features)
        splits = Splits.build(
            len(used),
            old.roots,
            inputs,
            old.thresholds[kept],
            old.missing_left[kept],
            renumbered[children],
        )
        return Tree(
            splits,
            self.values[nodes],
            self.rows[nodes],
            self.stages[kept],
            self.stage,
            self.classifies,
            self.features[used[used < first_recoded]],
            tuple(self.recoded[i - first_recoded] for i in used[used >= first_recoded]),
            self.linear and dataclasses.replace(self.linear, slopes=self.linear.slopes[nodes]),
        )

    def check(self) -> None:
        require(isinstance(self.splits, Splits), "a tree lacks splits")
        count, children = self.splits.count, self.splits.children
        nodes = 2 * count + 1
        require(self.splits.roots.tolist() == [0], "a tree needs one root")
        require((np.sort(children, axis=None) == np.arange(1, nodes)).all(), "branches merge")
        require(is_array(self.values, "f", (nodes, None)), "a tree needs a value per node")
        require(self.values.size and np.isfinite(self.values).all(), "a leaf is not finite")
        require(is_array(self.rows, "i", (nodes,)), "a tree needs a count per node")
        require(is_array(self.stages, "i", (count,)), "a tree needs a stage per split")
        later = np.append(self.stages, np.full(count + 1, np.inf))[children]
        require((later >= self.stages[:, np.newaxis]).all(), "a split outlives its parent")
        require(is_array(self.features, "i", (None,)), "a tree lacks features")
        features = [*self.features, *(scores.feature for scores in self.recoded)]
        require(len(features) == self.splits.width, "a tree's feature is out of range")
        if self.linear is not None:
            features.extend(self.linear.features)
            require(self.linear.slopes.shape[::2] == self.values.shape, "a leaf lacks a model")
        require(min(features, default=0) >= 0, "a tree's feature is out of range")


# Many trees that vote: forests, bagging and AdaBoost.


@storable("forest")
class Forest(Predictor):
    """link(base + scale * the sum of the first `trees` trees' leaves).

    `values` has a row per distinct leaf, so that fully grown classification trees, whose leaves
    are nearly all pure, cost nothing per class. The link "shares" divides by the row's total.
    """

    splits: Splits
    values: Floats
    trees: int
    base: float
    scale: float
    link: ForestLink

    def predict(self, x: Matrix) -> Floats:
        totals = np.zeros((len(x), self.values.shape[1]))
        for rows, _, leaves in self.splits.leaves(x, self.trees):
            totals[rows] += self.values.take(leaves, axis=0).sum(axis=0, dtype=np.float64)
        return self.from_totals(totals)

    def from_totals(self, totals: Floats) -> Floats:
        scores = self.base + self.scale * totals
        if self.link == "shares":
            scores /= scores.sum(axis=1, keepdims=True)
        return probabilities(scores) if self.link == "probabilities" else scores

    def compact(self) -> "Forest":
        splits, values = _first_trees(self.splits, self.values, self.trees)
        return dataclasses.replace(self, splits=splits, values=values)

    def check(self) -> None:
        _check_leaves(self.splits, self.values, self.trees)
        require(self.link in get_args(ForestLink), f"unknown link {self.link!r}")
        require(np.isfinite([self.base, self.scale]).all(), "a forest's scale is not finite")


@storable("median_of_trees")
class MedianOfTrees(Predictor):
    """The weighted median of as many trees as there are `weights`: AdaBoost for regression."""

    splits: Splits
    values: Floats
    weights: Floats

    def predict(self, x: Matrix) -> Floats:
        result = np.empty((len(x), 1))
        for first in range(0, len(x), 4096):
            block = slice(first, first + 4096)
            result[block] = self.from_votes(self.votes(x[block]))
        return result

    def votes(self, x: Matrix) -> Floats:
        """(rows, trees): what each tree predicts."""
        votes = np.empty((len(x), len(self.weights)))
        for rows, trees, leaves in self.splits.leaves(x, len(self.weights)):
            votes[rows, trees] = self.values[leaves.T, 0]
        return votes

    def from_votes(self, votes: Floats) -> Floats:
        order = np.argsort(votes[:, : len(self.weights)], axis=1, kind="stable")
        below = np.cumsum(self.weights[order], axis=1)
        middle = np.argmax(below >= 0.5 * below[:, -1:], axis=1, keepdims=True)
        return np.take_along_axis(votes, np.take_along_axis(order, middle, axis=1), axis=1)

    def compact(self) -> "MedianOfTrees":
        splits, values = _first_trees(self.splits, self.values, len(self.weights))
        return MedianOfTrees(splits, values, self.weights)

    def check(self) -> None:
        require(is_array(self.weights, "f", (None,)), "trees lack weights")
        _check_leaves(self.splits, self.values, len(self.weights))


def _first_trees(splits: Splits, values: Floats, trees: int) -> tuple[Splits, Floats]:
    if trees == len(splits.roots):
        return splits, values
    # Trees lie end to end, so the first split of any later tree ends those that are kept.
    count = int(min(splits.roots[trees:].min(), splits.count))
    nodes: Ints = np.append(splits.children[:count], splits.roots[:trees])
    at_leaf = nodes >= splits.count
    used, renumbered = np.unique(nodes[at_leaf] - splits.count, return_inverse=True)
    nodes[at_leaf] = count + renumbered
    kept = Splits.build(
        splits.width,
        nodes[2 * count :],
        splits.features[:count],
        splits.thresholds[:count],
        splits.missing_left[:count],
        nodes[: 2 * count].reshape(count, 2),
    )
    return kept, values[used]


def _check_leaves(splits: Splits, values: Floats, trees: int) -> None:
    require(isinstance(splits, Splits), "a forest lacks trees")
    require(is_array(values, "f", (None, None)) and values.size, "a forest lacks leaves")
    require(np.isfinite(values).all(), "a leaf is not finite")
    require(splits.last_leaf() < len(values), "a tree's leaf is out of range")
    require(isinstance(trees, int) and 0 < trees <= len(splits.roots), "a forest lacks trees")
