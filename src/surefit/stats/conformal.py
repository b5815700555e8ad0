"""Split conformal prediction: intervals and sets that hold the truth for a stated share of rows.

The guarantee is for independent rows that played no part in training. It is an average over
calibration sets and new rows, not a promise for each kind of row.

References: Lei and others (2018); Sadinle, Lei and Wasserman (2019).
"""

import math
from functools import cached_property

import numpy as np

from surefit.arrays import Bools, Floats, Values
from surefit.codec import plain, require
from surefit.errors import SurefitError, warn


@plain("conformal")
class Conformal:
    """How far the truth lay from the prediction in each calibration row, in increasing order."""

    scores: Floats
    # In the order of `scores`; None where the rows count alike.
    weights: Floats | None = None

    def check(self) -> None:
        ordered = self.scores.ndim == 1 and np.all(self.scores[1:] >= self.scores[:-1])
        require(ordered, "conformal scores must be sorted")
        if self.weights is not None:
            fits = self.weights.shape == self.scores.shape and np.all(self.weights > 0)
            require(fits, "conformal weights must be positive, one for each score")

    @cached_property
    def _levels(self) -> Floats:
        """The coverage reached at each score. The new row counts as one more, with no limit."""
        if self.weights is None or not len(self.weights):
            return np.arange(1, len(self.scores) + 1) / (len(self.scores) + 1)
        total = self.weights.sum()
        # The mean weight of a row drawn in proportion to the weights.
        new_row = self.weights @ self.weights / total
        levels: Floats = np.cumsum(self.weights) / (total + new_row)
        return levels

    def quantile(self, level: float) -> float:
        """Infinite, with a warning, where the rows are too few to vouch for so high a level."""
        if (
            isinstance(level, bool)
            or not isinstance(level, float | np.floating)
            or not 0 < level < 1
        ):
            raise SurefitError(f"level cannot be {level!r}. Give a fraction, such as 0.9.")
        position = int(np.searchsorted(self._levels, level - 1e-12))
        if position < len(self.scores):
            return float(self.scores[position])
        highest = math.floor(1000 * self._levels[-1]) / 1000 if len(self.scores) else 0
        warn(
            f"{len(self.scores):,} calibration rows can vouch for a level of {highest:g} at most, "
            f"so at {level:g} nothing is ruled out. Ask for a lower level, or fit with more test "
            "rows."
        )
        return math.inf

    def interval(self, predicted: Floats, widths: Floats | None, level: float) -> Floats:
        centre = np.ravel(predicted)
        margin = self.quantile(level) * _scale(widths)
        return np.column_stack([centre - margin, centre + margin])

    def sets(self, probabilities: Floats, level: float) -> Bools:
        """Never empty: the likeliest class is always in, which can only add coverage."""
        # The allowance keeps rounding from splitting rows whose probabilities are tied.
        kept: Bools = 1 - probabilities <= self.quantile(level) + 1e-12
        kept[np.arange(len(kept)), probabilities.argmax(axis=1)] = True
        return kept


def calibrate_intervals(
    truth: Values, predicted: Floats, widths: Floats | None = None, weight: Floats | None = None
) -> Conformal:
    """`widths` are each row's expected size of error, learnt without these rows."""
    return _sorted(np.abs(truth - np.ravel(predicted)) / _scale(widths), weight)


def calibrate_sets(truth: Values, probabilities: Floats, weight: Floats | None = None) -> Conformal:
    return _sorted(1 - probabilities[np.arange(len(truth)), truth.astype(np.intp)], weight)


def _scale(widths: Floats | None) -> Floats | float:
    return 1.0 if widths is None else np.maximum(np.ravel(widths).astype(float), 1e-150)


def _sorted(scores: Floats, weight: Floats | None) -> Conformal:
    scores = np.where(np.isnan(scores), np.inf, scores).astype(float)
    if weight is None:
        return Conformal(np.sort(scores))
    scores, weight = scores[weight > 0], weight[weight > 0]
    order = np.argsort(scores, kind="stable")
    return Conformal(scores[order], weight[order].astype(float))
