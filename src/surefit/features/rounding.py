"""Landmarks of a column that can be stored without giving away one row's value."""

import numpy as np

from surefit.arrays import Floats, Ints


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
