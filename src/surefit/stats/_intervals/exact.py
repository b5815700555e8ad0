"""Intervals for the mean of independent bounded losses that hold at every sample size.

References: Clopper and Pearson (1934); Waudby-Smith and Ramdas (2024), "Estimating means of
bounded random variables by betting".
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from surefit._utils.arrays import Floats

# The largest share of its wealth that a bet may lose on one row.
_MOST_AT_STAKE = 0.75
_BISECTIONS = 26
# From the chance of error allowed on each side, to the lower and the upper end.
Ends = Callable[[float], tuple[float, float]]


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
    rows = len(losses)
    return _betting_low(shuffled, tail, rows), 1 - _betting_low(1 - shuffled, tail, rows)


def anytime_ends(losses: Floats, tail: float) -> tuple[float, float]:
    """For losses in [0, 1], in order of arrival. They hold at every length at once."""
    # No bet may depend on how many losses there will be, so each is sized for the time so far.
    seen = np.arange(1.0, len(losses) + 1)
    horizons = seen * np.log1p(seen)
    return _betting_low(losses, tail, horizons), 1 - _betting_low(1 - losses, tail, horizons)


def _betting_low(losses: Floats, tail: float, horizons: Floats | int) -> float:
    seen = np.arange(2, len(losses) + 2)
    means = (0.5 + np.cumsum(losses)) / seen
    variances = (0.25 + np.cumsum((losses - means) ** 2)) / seen
    goal = -math.log(tail)
    bets = np.sqrt(2 * goal / (horizons * np.concatenate([[0.25], variances[:-1]])))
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
