"""Confidence intervals: exact ones for bounded losses, and large-sample ones for the rest."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from surefit._utils.arrays import Floats, Ints
from surefit.stats._outcomes import TIME_BLOCKS, unit_sums

# The largest share of its wealth that a bet may lose on one row.
_MOST_AT_STAKE = 0.75
_BISECTIONS = 26
# From the chance of error allowed on each side, to the lower and the upper end.
Ends = Callable[[float], tuple[float, float]]
RESAMPLES = 999
# More units than this are pooled at random before resampling. Pooling keeps the skewness of their
# total, which is all that the bootstrap is there to find.
_MOST_RESAMPLED = 1000
# Even the mean of equal losses is known no better than this.
_ROUNDING = 1e-12
# The period is cut into this many steps, and correlations are those of neighbouring steps.
STEPS = 4 * TIME_BLOCKS
# They are measured on coarser and finer cuts too: noise hides a spell in a fine one, and a coarse
# one has few parts.
CUTS = (STEPS // 2, STEPS, 3 * STEPS)
# Spells of half the period. The rows cannot tell longer ones from these.
MOST_CORRELATION = 0.95
# The standard errors from which a correlation, or a trend, is taken to be real.
CLEAR_CORRELATION, CLEAR_TREND = 1.5, 2.0
# The tail's index is 0.5 where the variance of the loss becomes infinite, and 1 where its mean
# does. The allowance grows between these two.
LEAST_INDEX, MOST_INDEX = 0.4, 0.85
# The standard errors by which the index must exceed 1 for the interval to be left open.
ERRORS_TO_OPEN = 3.5
FEWEST_IN_A_TAIL, FEWEST_TO_OPEN = 3, 10


# Intervals for the mean of independent bounded losses that hold at every sample size.
#
# References: Clopper and Pearson (1934); Waudby-Smith and Ramdas (2024), "Estimating means of
# bounded random variables by betting".


class Interval(NamedTuple):
    low: float
    high: float
    # The one-sided lower and upper bounds at the same level. Only an exact interval has them.
    bounds: tuple[float, float] | None = None

    def through(self, increasing: Callable[[float], float]) -> "Interval":
        """The interval for an increasing function of the quantity."""
        bounds = self.bounds and (increasing(self.bounds[0]), increasing(self.bounds[1]))
        return Interval(increasing(self.low), increasing(self.high), bounds)


def exact_interval(ends: Ends, level: float) -> Interval:
    return Interval(*ends((1 - level) / 2), bounds=ends(1 - level))


def binomial_ends(count: float, rows: float, tail: float) -> tuple[float, float]:
    """Clopper-Pearson. Fractional counts serve effective sample sizes."""
    from scipy.special import betaincinv

    low = betaincinv(count, rows - count + 1, tail) if count > 0 else 0.0
    high = betaincinv(count + 1, rows - count, 1 - tail) if count < rows else 1.0
    return float(low), float(high)


def betting_ends(losses: Floats, tail: float) -> tuple[float, float]:
    """For losses in [0, 1]."""
    if not len(losses):
        return 0.0, 1.0
    # A file sorted by class or by loss would otherwise mislead the bets.
    shuffled = np.random.default_rng(0).permutation(losses)
    return _betting_low(shuffled, tail), 1 - _betting_low(1 - shuffled, tail)


def _betting_low(losses: Floats, tail: float) -> float:
    seen = np.arange(2, len(losses) + 2)
    means = (0.5 + np.cumsum(losses)) / seen
    variances = (0.25 + np.cumsum((losses - means) ** 2)) / seen
    goal = -math.log(tail)
    bets = np.sqrt(2 * goal / (len(losses) * np.concatenate([[0.25], variances[:-1]])))
    rejected, kept = 0.0, float(losses.mean())
    for _ in range(_BISECTIONS if kept > 1e-300 else 0):
        mean = (rejected + kept) / 2
        gains = np.log1p(np.minimum(bets, _MOST_AT_STAKE / mean) * (losses - mean))
        if np.cumsum(gains).max() >= goal:
            rejected = mean
        else:
            kept = mean
    return rejected


def bounded_ends(
    losses: Floats, limits: tuple[float, float], two_valued: bool, tail: float
) -> tuple[float, float]:
    """`limits`, and whether a loss can only be one of them, must be known before the rows are."""
    least, most = limits
    if least == most:
        return least, most
    scaled = np.clip((losses - least) / (most - least), 0, 1)
    if two_valued:
        low, high = binomial_ends(round(scaled.sum()), len(scaled), tail)
    else:
        low, high = betting_ends(scaled, tail)
    return least + low * (most - least), least + high * (most - least)


# Large-sample intervals, for what is unbounded, weighted, grouped, ordered or not a mean.
#
# A statistic is described by its influence: a number per row, summing to zero, such that the
# statistic's error is close to the sum of those numbers in a fresh sample. For a weighted mean it
# is `share * (loss - mean)`, which gives the usual ratio formula once it is summed within groups.
#
# References: Efron and Tibshirani (1993), chapter 12; Korn and Graubard (1998).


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


def hull(spread: LinearisedEstimate, level: float) -> Interval:
    """The outermost ends of Student's interval and the bootstrap-t."""
    tail = (1 - level) / 2
    low, high = spread.bootstrap_t(tail)
    margin = max(spread.margin(tail), _ROUNDING * abs(spread.estimate))
    return Interval(min(low, spread.estimate - margin), max(high, spread.estimate + margin))


def share_hull(spread: LinearisedEstimate, level: float, most_rows: float = math.inf) -> Interval:
    """The hull for a quantity in [0, 1], made safe where few or no losses were seen.

    It takes in Clopper-Pearson's interval for the number of rows, at most `most_rows`, that would
    give the same standard error; without any spread, for one row per unit.
    """
    if spread.count < 2:
        return Interval(0.0, 1.0)
    tail, share = (1 - level) / 2, min(max(spread.estimate, 0.0), 1.0)
    units = effective_count(spread.shares)
    widest = binomial_ends(share * units, units, tail)
    if spread.error == 0 or share in (0, 1):
        return Interval(*widest)
    rows = min(share * (1 - share) / spread.error**2, most_rows, 1e12)
    rows *= (student_quantile(1e9, tail) / student_quantile(spread.count - 1, tail)) ** 2
    low, high = binomial_ends(share * rows, rows, tail)
    resampled, margin = spread.bootstrap_t(tail), spread.margin(tail)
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


# What ten blocks of time-ordered rows cannot allow for: longer spells, and a trend.
#
# References: Kendall (1954) for the bias of a sample autocorrelation; Satterthwaite (1946).


def step_correlation(series: Floats) -> float:
    """Of a series that sums to zero, taken to decay geometrically; a standard error too high."""
    found = 0.0
    for cut in {min(cut, len(series)) for cut in CUTS} if len(series) >= TIME_BLOCKS else ():
        sums = np.bincount(np.arange(len(series)) * cut // len(series), series)
        sums /= np.abs(sums).max() or 1.0
        seen = float(sums[1:] @ sums[:-1]) / (float(sums @ sums) or 1.0)
        if seen * math.sqrt(cut) > CLEAR_CORRELATION:
            likely = seen + (1 + 4 * seen) / cut + math.sqrt((1 - seen**2) / cut)
            found = max(found, likely ** (cut / STEPS))
    return min(found, MOST_CORRELATION)


def stretch(correlation: float, level: float) -> float:
    """How many times wider an interval must be than if the blocks were independent."""
    if correlation == 0:
        return 1.0
    steps, size = np.arange(STEPS), STEPS // TIME_BLOCKS
    between_steps = correlation ** np.abs(np.subtract.outer(steps, steps))
    blocks = between_steps.reshape(TIME_BLOCKS, size, TIME_BLOCKS, size).mean(axis=(1, 3))
    centring = np.eye(TIME_BLOCKS) - 1 / TIME_BLOCKS
    seen = centring @ blocks @ centring
    # The mean's true variance over the one that the blocks are expected to show.
    ratio = blocks.mean() / (seen.trace() / TIME_BLOCKS / (TIME_BLOCKS - 1))
    freedom, upper = seen.trace() ** 2 / np.square(seen).sum(), (1 + level) / 2
    quantiles = student_quantile(freedom, upper) / student_quantile(TIME_BLOCKS - 1, upper)
    return math.sqrt(ratio) * quantiles


def rise_ahead(values: Floats, level: float) -> float:
    """How much higher than the mean of these blocks that of as many more may be; 0 if no trend."""
    times = np.flatnonzero(np.isfinite(values))
    if len(times) < 5:
        return 0.0
    centred, deviations = times - times.mean(), values[times] - values[times].mean()
    spread, freedom = float(centred @ centred), len(times) - 2
    slope = float(centred @ deviations) / spread
    noise = math.hypot(*(deviations - slope * centred).tolist()) / math.sqrt(freedom)
    if slope <= CLEAR_TREND * noise / math.sqrt(spread):
        return 0.0
    error = noise * math.sqrt(1 / len(times) + len(values) ** 2 / spread)
    return slope * len(values) + student_quantile(freedom, (1 + level) / 2) * error


# What losses too rare to have been seen may add to their mean.
#
# A sample of a heavy-tailed loss usually lacks the largest values. Its mean and its spread are then
# both too small, and no resampling can find what is not there.
#
# References: Hill (1975); Weissman (1978).


def unseen_mean(parts: Floats) -> float:
    """`parts` are the shares of the mean of rows or groups. Infinite if there seems to be no mean.

    A Pareto tail is fitted to the largest parts, and its mean is taken beyond the size that one
    part is expected to reach. That fades to nothing for light tails, where resampling serves.
    """
    count = min(int(len(parts) ** 0.55), np.count_nonzero(parts > 0) - 1)
    if count < FEWEST_IN_A_TAIL:
        return 0.0
    largest = np.sort(parts)[: -count - 2 : -1]
    # Under a Pareto tail these are independent and exponential, with the index as their mean.
    spacings = -np.diff(np.log(largest)) * np.arange(1, count + 1)
    error = 1 / math.sqrt(count)
    # The median is not moved by one gap between a few real errors and many tiny ones.
    surely = min(spacings.mean(), np.median(spacings) / math.log(2)) / (1 + ERRORS_TO_OPEN * error)
    if surely > 1 and count >= FEWEST_TO_OPEN:
        return math.inf
    index = float(spacings.mean()) * (1 + error)
    reach = min(math.log(largest[-1]) + index * math.log(count), math.log(2 * largest[0]))
    index = min(max(index, LEAST_INDEX), MOST_INDEX)
    return math.exp(reach) * (index - LEAST_INDEX) / (1 - LEAST_INDEX) / (1 - index)
