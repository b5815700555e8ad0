"""Several quantiles of a target, around the median that a model predicts."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from surefit._models.predictors import RowPredictor, SideBySide
from surefit._schema.columns import Rows
from surefit._storage.codec import require, storable
from surefit._utils.arrays import Floats, is_array


@storable("quantiles")
class Quantiles:
    """Each is a weighted sum of the median, of what the `members` predict, and of 1."""

    # Rising.
    levels: tuple[float, ...]
    # Models of single quantiles and, last, perhaps one of the size of the median's error.
    members: SideBySide
    # (terms, levels)
    weights: Floats
    # The range of the target.
    least: float = -math.inf
    most: float = math.inf

    def predict(self, rows: Rows, median: Floats) -> Floats:
        """(rows, levels). One that would cross its neighbour towards the median stops there."""
        others = [self.members.predict(rows)] if self.members.members else []
        terms = np.hstack([median, *others, np.ones_like(median)])
        # Not a matrix product, whose rounding depends on the batch.
        sums = np.clip(np.einsum("it,tk->ik", terms, self.weights), self.least, self.most)
        lower, upper = np.hsplit(sums, [int(np.searchsorted(self.levels, 0.5))])
        lower = np.minimum.accumulate(np.minimum(lower, median)[:, ::-1], axis=1)[:, ::-1]
        return np.hstack([lower, np.maximum.accumulate(np.maximum(upper, median), axis=1)])

    def retrained(self, first: Sequence[RowPredictor]) -> "Quantiles":
        """With these in place of its first members."""
        return replace(self, members=SideBySide((*first, *self.members.members[len(first) :])))

    def check(self) -> None:
        require(np.all(np.diff([0, *self.levels, 1]) > 0), "quantiles must rise from 0 to 1")
        shape = (len(self.members.members) + 2, len(self.levels))
        require(is_array(self.weights, "f", shape), "quantiles need a weight for each term")
        require(self.least < self.most, "a range must have its low end first")


def with_quantiles(predictor: RowPredictor, quantiles: Quantiles | None, rows: Rows) -> Floats:
    """The predictor's outputs, followed by a column for each quantile, if there are any."""
    outputs = predictor.predict(rows)
    return outputs if quantiles is None else np.hstack([outputs, quantiles.predict(rows, outputs)])
