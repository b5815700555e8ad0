"""One decision tree, at any of its pruning levels."""

import dataclasses
from functools import cached_property

import numpy as np

from surefit.arrays import Floats, Ints, Matrix
from surefit.codec import require, storable
from surefit.predictors.base import Predictor
from surefit.predictors.links import probabilities
from surefit.predictors.splits import Splits, is_array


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
