"""Split conformal prediction: intervals and sets that hold the truth for a stated share of rows.

The guarantee is for independent rows that played no part in training. It is an average over
calibration sets and new rows, not a promise for each kind of row.

References: Lei and others (2018); Sadinle, Lei and Wasserman (2019).
"""

import math
from functools import cached_property

import numpy as np

from surefit._storage.codec import require, storable
from surefit._utils.arrays import Bools, Floats, Ints, Values
from surefit._utils.errors import SurefitError, warn
from surefit.stats._outcomes import unit_sums

OPEN = (-math.inf, math.inf)
# Scores are rounded up to a grid with this many steps to each doubling, which is 2.2% a step.
# From an exact score and a constant prediction, a row's own target could be read.
STEPS = 32
_SIDES = np.array([-1.0, 1.0])


@storable("conformal")
class Conformal:
    """How far the truth lay from the prediction in each calibration row, in increasing order."""

    scores: Floats
    # In the order of `scores`; None where the rows count alike.
    weights: Floats | None = None
    # The range that intervals keep to.
    low: float = -math.inf
    high: float = math.inf
    # How many rows make one independent row, where those of a group or a period are alike.
    design_effect: float = 1.0

    def check(self) -> None:
        require(self.low < self.high, "the range of the intervals must have its low end first")
        require(self.design_effect >= 1, "a design effect cannot be below 1")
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
            # A new group counts as that many rows with no limit, as far as the scores reach.
            raised = level * (len(self.scores) + self.design_effect) / (len(self.scores) + 1)
            position = int(np.searchsorted(self._levels, raised - 1e-12))
            return float(self.scores[min(position, len(self.scores) - 1)])
        highest = math.floor(1000 * self._levels[-1]) / 1000 if len(self.scores) else 0
        warn(
            f"{len(self.scores):,} calibration rows can vouch for a level of {highest:g} at most, "
            f"so at {level:g} nothing is ruled out. Ask for a lower level, or fit with more test "
            "rows."
        )
        return math.inf

    def interval(self, predicted: Floats, widths: Floats | None, level: float) -> Floats:
        ends = np.reshape(predicted, (-1, 1)) + self.quantile(level) * _scale(widths) * _SIDES
        return np.asarray(np.clip(ends, self.low, self.high))

    def sets(self, probabilities: Floats, level: float) -> Bools:
        """Never empty: the likeliest class is always in, which can only add coverage."""
        # The allowance keeps rounding from splitting rows whose probabilities are tied.
        kept: Bools = 1 - probabilities <= self.quantile(level) + 1e-12
        kept[np.arange(len(kept)), probabilities.argmax(axis=1)] = True
        return kept


def calibrate_intervals(
    truth: Values,
    predicted: Floats,
    widths: Floats | None = None,
    weight: Floats | None = None,
    bounds: tuple[float, float] = OPEN,
    units: Ints | None = None,
) -> Conformal:
    """`widths` are each row's expected size of error, learnt without these rows.

    They may have two columns: below the prediction, and above it. A truth beyond `bounds` counts
    as lying on them. `units` number the groups or blocks of time.
    """
    residuals = np.clip(truth, *bounds) - np.ravel(predicted)
    scores = (residuals[:, np.newaxis] * _SIDES / _scale(widths)).max(axis=1)
    return Conformal(*_sorted(_rounded_up(scores), weight), *bounds, _design_effect(scores, units))


def calibrate_sets(
    truth: Values, probabilities: Floats, weight: Floats | None = None, units: Ints | None = None
) -> Conformal:
    chances = np.clip(probabilities[np.arange(len(truth)), truth.astype(np.intp)], 0, 1.0)
    # The grid is on the odds, so that it is fine near both 0 and 1.
    with np.errstate(divide="ignore"):
        scores = 1 / (1 + 1 / _rounded_up((1 - chances) / chances))
    return Conformal(*_sorted(scores, weight), design_effect=_design_effect(scores, units))


def _design_effect(scores: Floats, units: Ints | None) -> float:
    """The variance of the mean rank of the scores, over that for independent rows (Kish)."""
    if units is None or (count := len(np.unique(units))) < 2:
        return 1.0
    ranks = np.searchsorted(np.sort(scores), scores).astype(float)
    ranks -= ranks.mean()
    sums = unit_sums(ranks, units)
    return max(round(float(sums @ sums / (ranks @ ranks or 1) * count / (count - 1)), 1), 1.0)


def _scale(widths: Floats | None) -> Floats | float:
    if widths is None:
        return 1.0
    by_side = widths if widths.ndim == 2 else widths[:, np.newaxis]
    return np.asarray(np.maximum(by_side, 1e-150, dtype=float))


def _rounded_up(values: Floats) -> Floats:
    with np.errstate(divide="ignore", over="ignore"):
        return np.asarray(np.exp2(np.ceil(STEPS * np.log2(np.abs(values), dtype=float)) / STEPS))


def _sorted(scores: Floats, weight: Floats | None) -> tuple[Floats, Floats | None]:
    scores = np.where(np.isnan(scores), np.inf, scores)
    if weight is None:
        return np.sort(scores), None
    scores, weight = scores[weight > 0], weight[weight > 0]
    weight = _rounded_up(weight / (weight.mean() if len(weight) else 1))
    order = np.lexsort((weight, scores))
    return scores[order], weight[order]
