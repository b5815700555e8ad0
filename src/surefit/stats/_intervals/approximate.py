"""Large-sample intervals, for what is unbounded, weighted, grouped, ordered or not a mean.

A statistic is described by its influence: a number per row, summing to zero, such that the
statistic's error is close to the sum of those numbers in a fresh sample. For a weighted mean it
is `share * (loss - mean)`, which gives the usual ratio formula once it is summed within groups.

References: Efron and Tibshirani (1993), chapter 12; Korn and Graubard (1998).
"""

import math
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from surefit._utils.arrays import Floats, Ints
from surefit.stats._intervals.exact import Interval, binomial_ends
from surefit.stats._outcomes import unit_sums

RESAMPLES = 999
# More units than this are pooled at random before resampling. Pooling keeps the skewness of their
# total, which is all that the bootstrap is there to find.
_MOST_RESAMPLED = 1000
# Even the mean of equal losses is known no better than this.
_ROUNDING = 1e-12


@dataclass(frozen=True, eq=False)
class LinearisedEstimate:
    """An estimate with the influence and the share of each independent unit."""

    estimate: float
    influence: Floats
    shares: Floats

    @classmethod
    def of(
        cls, estimate: float, influence: Floats, shares: Floats, units: Ints | None
    ) -> "LinearisedEstimate":
        influence, shares = unit_sums(influence, units), unit_sums(shares, units)
        return cls(estimate, influence[shares > 0], shares[shares > 0])

    @property
    def count(self) -> int:
        return len(self.shares)

    @cached_property
    def error(self) -> float:
        """The standard error; 0 where it is only rounding, infinite for a lone unit."""
        if self.count < 2:
            return math.inf
        error = math.hypot(*self.influence.tolist()) * math.sqrt(self.count / (self.count - 1))
        return error if error > 1e-14 * abs(self.estimate) else 0.0

    def margin(self, tail: float) -> float:
        """Half the width of Student's interval."""
        return student_quantile(self.count - 1, 1 - tail) * self.error

    def bootstrap_t(self, tail: float) -> tuple[float, float]:
        if not 0 < self.error < math.inf:
            return self.estimate - self.error, self.estimate + self.error
        influence, shares = _pooled(self.influence / self.error), _pooled(self.shares)
        count = len(shares)
        moments = np.column_stack([influence, shares, influence**2, influence * shares, shares**2])
        total, share, square, product, share_square = (_draws(count) @ moments).T
        shift = total / share
        variance = square - 2 * shift * product + shift**2 * share_square
        # A resample of equal losses has no standard error to divide by.
        usable = variance > 1e-10 * square
        if not usable.any():
            return self.estimate, self.estimate
        pivots = total[usable] / np.sqrt(variance[usable] * count / (count - 1))
        lower, upper = np.quantile(pivots, [tail, 1 - tail], method="weibull")
        return self.estimate - float(upper) * self.error, self.estimate - float(lower) * self.error


def student_quantile(freedom: float, probability: float) -> float:
    from scipy.special import stdtrit

    return float(stdtrit(max(freedom, 1), probability))


def effective_count(weights: Floats) -> float:
    """How many equal weights would give as steady a mean (Kish)."""
    return float(weights.sum() ** 2 / (weights @ weights)) if weights.any() else 0.0


def hull(linearised: LinearisedEstimate, level: float) -> Interval:
    """The outermost ends of Student's interval and the bootstrap-t."""
    tail = (1 - level) / 2
    low, high = linearised.bootstrap_t(tail)
    margin = max(linearised.margin(tail), _ROUNDING * abs(linearised.estimate))
    return Interval(min(low, linearised.estimate - margin), max(high, linearised.estimate + margin))


def share_hull(
    linearised: LinearisedEstimate, level: float, most_rows: float = math.inf
) -> Interval:
    """The hull for a quantity in [0, 1], made safe where few or no losses were seen.

    It takes in Clopper-Pearson's interval for the number of rows, at most `most_rows`, that would
    give the same standard error; without any spread, for one row per unit.
    """
    if linearised.count < 2:
        return Interval(0.0, 1.0)
    tail, share = (1 - level) / 2, min(max(linearised.estimate, 0.0), 1.0)
    units = effective_count(linearised.shares)
    widest = binomial_ends(share * units, units, tail)
    if linearised.error == 0 or share in (0, 1):
        return Interval(*widest)
    rows = min(share * (1 - share) / linearised.error**2, most_rows, 1e12)
    rows *= (student_quantile(1e9, tail) / student_quantile(linearised.count - 1, tail)) ** 2
    low, high = binomial_ends(share * rows, rows, tail)
    resampled, margin = linearised.bootstrap_t(tail), linearised.margin(tail)
    # With a handful of losses the bootstrap-t can exceed what the greatest variance would allow.
    low = min(low, share - margin, max(resampled[0], widest[0]))
    high = max(high, share + margin, min(resampled[1], widest[1]))
    return Interval(max(low, 0.0), min(high, 1.0))


def _pooled(values: Floats) -> Floats:
    if len(values) <= _MOST_RESAMPLED:
        return values
    pools = np.random.default_rng(0).permutation(len(values)) % _MOST_RESAMPLED
    return unit_sums(values, pools)


@lru_cache(maxsize=2)
def _draws(units: int) -> Floats:
    return resample_counts(units, RESAMPLES, np.random.default_rng(0))


def resample_counts(units: int, resamples: int, rng: np.random.Generator) -> Floats:
    """How often each unit is drawn in each bootstrap resample: (resamples, units)."""
    drawn = rng.integers(units, size=(resamples, units)) + units * np.arange(resamples)[:, None]
    return np.bincount(drawn.ravel(), minlength=drawn.size).reshape(drawn.shape).astype(float)
