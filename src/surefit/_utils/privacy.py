"""Numbers made too coarse to be any one row's."""

import numpy as np
from numpy.typing import ArrayLike

from surefit._utils.arrays import Floats, Ints

# Unless it may keep rows, a model holds no level, word or number that fewer training rows share.
FEWEST_SHARING = 5
# A range is cut into at least this many steps, and fewer than twice as many.
RANGE_STEPS = 16


def rounded_values(ordered: Floats, places: Floats) -> Floats:
    """The values at `places` in each sorted row of `ordered`, in which NaN comes last.

    A value that five share stays as it is. Any other is rounded to a step as wide as five
    neighbouring values span. The four least and four greatest stand at the fifth, and with fewer
    than five values all are NaN.

    >>> rounded_values(np.array([[7, 7, 7, 7, 7, 31.4, 33.3, 35.9, 36.2, 38.1, 42.7, 9e5]]),
    ...                np.array([[0, 11]]))
    array([[ 7., 40.]])
    """
    reach = FEWEST_SHARING - 1
    present = np.count_nonzero(~np.isnan(ordered), axis=1, keepdims=True)
    edge = np.minimum(reach, np.maximum(present - 1, 0) // 2)
    at = np.clip(np.rint(places).astype(np.intp), edge, np.maximum(present - 1 - edge, 0))
    padded = np.pad(ordered, ((0, 0), (reach, reach + 1)), constant_values=np.nan)
    near = [np.take_along_axis(padded, at + shift, axis=1) for shift in range(2 * reach + 1)]
    with np.errstate(all="ignore"):
        span = np.fmin.reduce([near[first + reach] - near[first] for first in range(reach + 1)])
        rounded = np.where(span == 0, near[reach], _to_step(near[reach], span))
    # Steps differ from place to place, which can put two neighbours out of order.
    return np.maximum.accumulate(np.where(np.isfinite(rounded), rounded, np.nan), axis=1)


def _to_step(values: Floats, least: Floats) -> Floats:
    """To a multiple of the first of ..., 0.5, 1, 2, 5, 10, ... that is at least `least`."""
    exponent = np.floor(np.log10(least))
    leading = np.array([1, 2, 5, 10])[np.digitize(least / 10**exponent, [1, 2, 5], right=True)]
    units = np.rint(values / (leading * 10**exponent)) * leading
    # Dividing by a power of ten gives 0.3, where multiplying by 0.1 gives 0.30000000000000004.
    return np.asarray(np.where(exponent < 0, units / 10**-exponent, units * 10**exponent) + 0.0)


def round_cuts(rising: Floats, shares: ArrayLike) -> Floats:
    """Quantiles of the finite values, as `rounded_values` gives them; none if those are too few.

    >>> round_cuts(np.sqrt(np.arange(100.0)), [0.25, 0.9]).tolist()
    [5.0, 9.5]
    >>> round_cuts(np.array([np.nan]), [0.5]).tolist()
    []
    """
    finite = rising[np.isfinite(rising)]
    (cuts,) = rounded_values(finite[np.newaxis], len(finite) * np.atleast_2d(shares))
    return np.asarray(cuts[~np.isnan(cuts)])


def pooled_values(values: Floats) -> Floats:
    """The means of each run of `FEWEST_SHARING` or a few more values, in rising order."""
    runs = max(1, len(values) // FEWEST_SHARING)
    ends = np.arange(runs + 1) * len(values) // runs
    return np.asarray(np.add.reduceat(np.sort(values), ends[:-1]) / np.diff(ends))


def nearest_of(levels: Floats, values: Floats) -> Floats:
    """For each value, the nearest of the rising `levels`. It keeps the order of the values."""
    return levels[np.searchsorted((levels[1:] + levels[:-1]) / 2, values)]


def rounded_outwards(low: ArrayLike, high: ArrayLike) -> tuple[Floats, Floats]:
    """A slightly wider range with round ends, since a least or greatest value is one row's."""
    step = np.ldexp(1.0, np.frexp(np.subtract(high, low) / RANGE_STEPS)[1] - 1)
    return np.floor(low / step) * step, np.ceil(high / step) * step


def grid_step(sizes: Floats) -> Floats:
    """A power of two between an eighth and a quarter of each size."""
    step: Floats = np.ldexp(1.0, np.maximum(np.frexp(sizes)[1] - 3, -1000))
    return step


def rounded_marks(marks: Floats) -> Floats:
    """Each row of ascending marks, each moved by up to a sixteenth of a gap. The ends go outward.

    >>> rounded_marks(np.array([[3.21, 47.9, 912.4]])).tolist()
    [[2.0, 48.0, 928.0]]
    """
    with np.errstate(over="ignore"):
        gaps = np.pad(np.diff(marks), [(0, 0), (1, 1)], mode="edge")
        nearest = np.minimum(gaps[:, :-1], gaps[:, 1:])
        step = grid_step(np.where((nearest > 0) & (nearest < np.inf), nearest, marks)) / 4
        units = marks / step
        whole = np.hstack([np.floor(units[:, :1]), np.rint(units[:, 1:-1]), np.ceil(units[:, -1:])])
        rounded: Floats = np.nan_to_num(whole * step)
    return rounded


def local_means(ordered: Floats, present: Ints, places: Floats, rows: int) -> Floats:
    """At each place among sorted values, the rounded mean of the `rows` around it.

    `ordered` is (features, rows) with the gaps last, and `places` is (features, places). A value
    that all those rows share stays as it is.
    """
    last = np.maximum(present - 1, 0)[:, np.newaxis]
    first = np.clip(np.rint(places).astype(np.intp) - rows // 2, 0, np.maximum(last + 1 - rows, 0))
    around = [np.take_along_axis(ordered, np.minimum(first + i, last), axis=1) for i in range(rows)]
    mean, span = np.mean(around, axis=0), around[-1] - around[0]
    size = np.where(last + 1 < rows, np.maximum(span, np.abs(mean)), span)
    step = grid_step(size)
    means = np.nan_to_num(np.where(size > 0, np.rint(mean / step) * step, around[0]))
    # Rounding can put neighbours out of order.
    return np.sort(means, axis=1)
