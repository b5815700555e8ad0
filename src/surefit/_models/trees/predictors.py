"""One tree at any of its pruning levels, and many trees that vote."""

import dataclasses
from functools import cached_property
from typing import Literal, Self

import numpy as np

from surefit._models.predictors import Predictor, probabilities
from surefit._models.trees.splits import Splits
from surefit._storage.codec import require, storable
from surefit._utils.arrays import Floats, Ints, Matrix, is_array

Link = Literal["identity", "exp", "shares", "probabilities"]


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
        require(self.feature >= 0, "a feature is out of range")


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
    intercepts instead, and those of a classification are log-odds. With `multiway`, a right child
    that splits its parent's input again reads as more branches of that parent.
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
    multiway: bool = False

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
        leaves = self.splits.leaves(split_inputs(x, self.features, self.recoded), 1)
        return leaves[:, 0] + self.splits.count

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
            self.multiway,
        )

    def check(self) -> None:
        count, children = self.splits.count, self.splits.children
        nodes = 2 * count + 1
        require(self.splits.roots.tolist() == [0], "a tree needs one root")
        require(not len(self.splits.category_splits), "a lone tree splits only on numbers")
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


def apply_link(link: Link, scores: Floats) -> Floats:
    """ "shares" divides by the row's total. Under "probabilities", a lone score is a log-odds."""
    if link == "probabilities":
        return probabilities(scores)
    if link == "shares":
        return np.asarray(scores / scores.sum(axis=-1, keepdims=True))
    return np.exp(np.minimum(scores, 700.0)) if link == "exp" else scores


@storable("tree_sum")
class Forest(Predictor):
    """link(base + scale * the sum of the first `trees` trees' leaves).

    `base` has an entry for each score. `values` has a row for each leaf, with either a column for
    each score, or one column: tree t then adds to score t % len(base). Branches may share a leaf,
    so fully grown classification trees, whose leaves are nearly all pure, cost nothing per class.
    """

    splits: Splits
    values: Floats
    trees: int
    base: Floats
    scale: float
    link: Link

    @property
    def trees_per_round(self) -> int:
        """How many trees it takes to add to every score."""
        return len(self.base) // int(self.values.shape[1])

    def predict(self, x: Matrix) -> Floats:
        return self.from_totals(self.totals(x, range(self.trees)))

    def totals(self, x: Matrix, trees: range) -> Floats:
        return self.splits.sums(x, self.values, trees, len(self.base))

    def from_totals(self, totals: Floats) -> Floats:
        return apply_link(self.link, self.base + self.scale * totals)

    def compact(self) -> Self:
        splits, leaves = self.splits.first(self.trees)
        return dataclasses.replace(self, splits=splits, values=self.values[leaves])

    def check(self) -> None:
        _check_leaves(self.splits, self.values, self.trees)
        require(is_array(self.base, "f", (None,)) and len(self.base), "a forest lacks a base")
        require(self.values.shape[1] in (1, len(self.base)), "leaves do not fit the scores")
        require(self.trees % self.trees_per_round == 0, "a forest's last round is incomplete")
        require(np.isfinite([*self.base, self.scale]).all(), "a forest's scale is not finite")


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
        return self.splits.sums(x, self.values, range(len(self.weights)), len(self.weights))

    def from_votes(self, votes: Floats) -> Floats:
        order = np.argsort(votes[:, : len(self.weights)], axis=1, kind="stable")
        below = np.cumsum(self.weights[order], axis=1)
        middle = np.argmax(below >= 0.5 * below[:, -1:], axis=1, keepdims=True)
        return np.take_along_axis(votes, np.take_along_axis(order, middle, axis=1), axis=1)

    def compact(self) -> "MedianOfTrees":
        splits, leaves = self.splits.first(len(self.weights))
        return MedianOfTrees(splits, self.values[leaves], self.weights)

    def check(self) -> None:
        require(is_array(self.weights, "f", (None,)), "trees lack weights")
        _check_leaves(self.splits, self.values, len(self.weights))
        require(self.values.shape[1] == 1, "a median needs one value in a leaf")


def _check_leaves(splits: Splits, values: Floats, trees: int) -> None:
    require(is_array(values, "f", (None, None)) and values.size, "a forest lacks leaves")
    require(values.itemsize >= 4 and np.isfinite(values).all(), "a leaf is not finite")
    require(splits.leaf_count <= len(values), "a tree's leaf is out of range")
    require(0 < trees <= len(splits.roots), "a forest lacks trees")
