"""Numbers made too coarse to be any one row's."""

import numpy as np
from numpy.typing import ArrayLike

from surefit.arrays import Floats

# A number that a predictor holds must rest on this many rows, or be coarse.
FEWEST_ROWS = 5
# A range is cut into at least this many steps, and fewer than twice as many.
STEPS = 16


def pooled_values(values: Floats) -> Floats:
    """The means of each run of `FEWEST_ROWS` or a few more values, in rising order."""
    runs = max(1, len(values) // FEWEST_ROWS)
    ends = np.arange(runs + 1) * len(values) // runs
    return np.asarray(np.add.reduceat(np.sort(values), ends[:-1]) / np.diff(ends))


def nearest_of(levels: Floats, values: Floats) -> Floats:
    """For each value, the nearest of the rising `levels`. It keeps the order of the values."""
    return levels[np.searchsorted((levels[1:] + levels[:-1]) / 2, values)]


def rounded_outwards(low: ArrayLike, high: ArrayLike) -> tuple[Floats, Floats]:
    """A slightly wider range with round ends, since a least or greatest value is one row's."""
    step = np.ldexp(1.0, np.frexp(np.subtract(high, low) / STEPS)[1] - 1)
    return np.floor(low / step) * step, np.ceil(high / step) * step
