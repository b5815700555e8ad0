"""A sum of oblivious trees, in which all nodes at one depth ask the same question."""

import dataclasses
from collections.abc import Iterator
from typing import get_args

import numpy as np

from surefit.arrays import Floats, Ints, Matrix
from surefit.codec import require, storable
from surefit.predictors.base import Predictor
from surefit.predictors.booster import Booster, Link, apply_link
from surefit.predictors.booster_export import between_singles, tree_lines
from surefit.predictors.booster_text import write_model
from surefit.predictors.splits import is_array, single_precision

_ROWS, _CELLS = 1024, 65_536


@storable("oblivious_trees")
class ObliviousTrees(Predictor):
    """link(base + scale * the sum of the first `rounds` trees' leaves).

    `features` and `thresholds` are (trees, depth), and `values` is (trees, 2^depth, scores). Bit d
    of a row's leaf is set if feature d, in single precision, is present and above threshold d.
    """

    width: int
    features: Ints
    thresholds: Floats
    values: Floats
    rounds: int
    base: Floats
    scale: float
    link: Link

    def predict(self, x: Matrix) -> Floats:
        return apply_link(self.link, self.scores(x))

    def scores(self, x: Matrix, start: int = 0) -> Floats:
        """(rows, scores) before the link, leaving out the rounds before `start`."""
        totals = np.zeros((len(x), len(self.base)))
        values = self.values.reshape(-1, len(self.base))
        for rows, leaves in self._leaves(x, start):
            totals[rows] += values.take(leaves, axis=0).sum(axis=0, dtype=np.float64)
        return self.scale * totals + (0 if start else self.base)

    def _leaves(self, x: Matrix, start: int) -> Iterator[tuple[slice, Ints]]:
        """Blocks of rows, with the (some trees, rows) leaves reached, numbered across trees."""
        size = self.values.shape[1]
        bits = (1 << np.arange(self.features.shape[1])).astype(np.min_scalar_type(size - 1))
        for first_row in range(0, len(x), _ROWS):
            rows = slice(first_row, first_row + _ROWS)
            columns = np.ascontiguousarray(single_precision(x[rows]).T)
            together = max(1, _CELLS // (columns.shape[1] * len(self.base)))
            for first in range(start, self.rounds, together):
                trees = slice(first, min(first + together, self.rounds))
                above = columns.take(self.features[trees], 0) > self.thresholds[trees, :, None]
                within = np.einsum("tdr,d->tr", above.view(np.uint8), bits)
                yield rows, within + size * np.arange(trees.start, trees.stop)[:, np.newaxis]

    def as_booster(self, direction: Floats, usual_rows: Matrix) -> Booster:
        """The function `scores @ direction`, in a form that has exact Shapley values.

        `usual_rows` tell how often each leaf is reached.
        """
        depth, size = self.features.shape[1], self.values.shape[1]
        reached = np.concatenate([leaves.ravel() for _, leaves in self._leaves(usual_rows, 0)])
        counts = 1 + 1000 * np.bincount(reached, minlength=self.rounds * size).reshape(-1, size)
        values = self.scale * (self.values[: self.rounds] @ direction)
        values[0] += self.base @ direction
        # A full tree, by layers. The root asks for the highest bit, so leaves keep their order.
        asked = np.repeat(np.arange(depth)[::-1], 1 << np.arange(depth))
        nodes = np.arange(1, 2 * size - 1).reshape(-1, 2)
        children = np.where(nodes < size - 1, nodes, ~(nodes - size + 1))
        cuts, left = between_singles(self.thresholds), np.ones(size - 1, dtype=bool)
        trees = (
            tree_lines(
                self.features[t, asked], cuts[t, asked], left, children, values[t], counts[t]
            )
            for t in range(self.rounds)
        )
        return Booster("lightgbm", write_model(trees, 1, self.width), self.rounds, "identity")

    def compact(self) -> "ObliviousTrees":
        return dataclasses.replace(
            self,
            features=self.features[: self.rounds].copy(),
            thresholds=self.thresholds[: self.rounds].copy(),
            values=self.values[: self.rounds].copy(),
        )

    def check(self) -> None:
        require(is_array(self.features, "i", (None, None)), "trees lack features")
        trees, depth = self.features.shape
        require(isinstance(self.rounds, int) and 0 < self.rounds <= trees, "rounds are missing")
        require(0 < depth <= 16, "trees are too deep")
        inside = (self.features >= 0) & (self.features < self.width)
        require(inside.all(), "a tree's feature is out of range")
        require(is_array(self.thresholds, "f", (trees, depth)), "trees lack thresholds")
        require(is_array(self.base, "f", (None,)) and len(self.base), "trees lack a base")
        require(is_array(self.values, "f", (trees, 2**depth, len(self.base))), "leaves are missing")
        require(np.isfinite(self.values).all(), "a leaf is not finite")
        require(self.link in get_args(Link), f"unknown link {self.link!r}")
