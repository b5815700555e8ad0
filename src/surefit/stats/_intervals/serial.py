"""What ten blocks of time-ordered rows cannot allow for: longer spells, and a trend.

References: Kendall (1954) for the bias of a sample autocorrelation; Satterthwaite (1946).
"""

import math

import numpy as np

from surefit._utils.arrays import Floats
from surefit.stats._intervals.approximate import student_quantile
from surefit.stats._outcomes import TIME_BLOCKS

# The period is cut into this many steps, and correlations are those of neighbouring steps.
STEPS = 4 * TIME_BLOCKS
# They are measured on coarser and finer cuts too: noise hides a spell in a fine one, and a coarse
# one has few parts.
CUTS = (STEPS // 2, STEPS, 3 * STEPS)
# Spells of half the period. The rows cannot tell longer ones from these.
MOST_CORRELATION = 0.95
# The standard errors from which a correlation, or a trend, is taken to be real.
CLEAR_CORRELATION, CLEAR_TREND = 1.5, 2.0


def step_correlation(series: Floats) -> float:
    """Of a series that sums to zero, taken to decay geometrically; a standard error too high."""
    found = 0.0
    for cut in {min(cut, len(series)) for cut in CUTS} if len(series) >= TIME_BLOCKS else ():
        sums = np.bincount(np.arange(len(series)) * cut // len(series), series)
        sums = sums / (np.abs(sums).max() or 1.0)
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
