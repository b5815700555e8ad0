"""Many trees that vote: forests, bagging and AdaBoost."""

import dataclasses
from typing import Literal, get_args

import numpy as np

from surefit.arrays import Floats, Ints, Matrix
from surefit.codec import require, storable
from surefit.predictors.base import Predictor
from surefit.predictors.links import probabilities
from surefit.predictors.splits import Splits, is_array

ForestLink = Literal["identity", "shares", "probabilities"]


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
