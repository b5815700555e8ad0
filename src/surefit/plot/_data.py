"""Pictures of a table."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike

from surefit._utils.errors import SurefitError
from surefit.plot import _inputs
from surefit.plot._style import (
    MAIN,
    SHADES,
    axis,
    colours,
    label_grid,
    legend_beside,
    literal,
    name_axes,
    plain_ticks,
)

MOST_BARS = 20


def distribution(
    values: ArrayLike,
    *,
    name: str = "",
    shares: ArrayLike | None = None,
    bins: Any = MOST_BARS,
    ax: Axes | None = None,
) -> Axes:
    """Draw a histogram of numbers, or bars for the 20 commonest of other values.

    Parameters
    ----------
    values : array
    name : str
        The name of the values' axis.
    shares : array, optional
        The share of rows that each value stands for. Default: one row each.
    bins : int or array
        The number of bins, or their edges.
    ax : matplotlib axis, optional

    Examples
    --------
    >>> from surefit import plot
    >>> [float(bar.get_width()) for bar in plot.distribution(["a", "b", "b", "b"]).patches]
    [0.75, 0.25]
    """
    cells = np.asarray(values)
    heights = _inputs.weights(shares, cells) / (len(cells) if shares is None else 1)
    ax = axis(ax)
    share_axis: Axis
    if cells.dtype.kind in "iuf":
        present = np.isfinite(cells)
        ax.hist(cells[present], bins, weights=heights[present], color=MAIN, rwidth=0.92)
        plain_ticks(ax, "x")
        share_axis, labels = ax.yaxis, (name, "Share of rows")
    else:
        totals: dict[str, float] = defaultdict(float)
        for cell, height in zip(cells.tolist(), heights, strict=True):
            totals["(missing)" if cell is None else str(cell)] += height
        common = sorted(totals, key=lambda level: -totals[level])[:MOST_BARS]
        ax.barh(range(len(common)), [totals[level] for level in common], 0.7, color=MAIN)
        ax.set_yticks(range(len(common)), [literal(level, 24) for level in common])
        ax.set_ylim(len(common) - 0.4, -0.6)
        share_axis, labels = ax.xaxis, ("Share of rows", name)
    share_axis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    share_axis.set_major_formatter(lambda share, _: f"{100 * share:g}%")
    return name_axes(ax, *labels)


def associations(matrix: ArrayLike, names: Sequence[object], *, ax: Axes | None = None) -> Axes:
    """Draw a square matrix of associations from 0 to 1. Correlations are drawn without their sign.

    Examples
    --------
    >>> from surefit import plot
    >>> ax = plot.associations([[1, 0.4], [0.4, 1]], ["height", "weight"])
    >>> [label.get_text() for label in ax.get_yticklabels()]
    ['height', 'weight']
    """
    cells = np.abs(np.atleast_2d(_inputs.numbers(matrix, "matrix")))
    if cells.shape != (len(names), len(names)):
        raise SurefitError(f"The matrix must be {len(names)} by {len(names)}, to match the names.")
    ax = axis(ax)
    image = ax.imshow(cells, SHADES, vmin=0, vmax=1, aspect="auto", interpolation="nearest")
    ax.figure.colorbar(image, ax=ax, ticks=[0, 0.5, 1], fraction=0.04, pad=0.03)
    label_grid(ax, names)
    return ax


def cluster_map(
    points: ArrayLike,
    clusters: ArrayLike | None = None,
    *,
    explained: Sequence[float] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw rows on their first two principal components, coloured by cluster or by class.

    `explained` is each component's share of the variance. Of many rows, 1,500 are drawn at random.

    Examples
    --------
    >>> from surefit import plot
    >>> plot.cluster_map([[0, 1], [1, 0], [5, 5]], [1, 1, 2], explained=[0.8, 0.2]).get_xlabel()
    'Component 1 (80% of variance)'
    """
    xy = _inputs.numbers(points, "points")
    if xy.ndim != 2 or xy.shape[1] != 2:
        raise SurefitError("points must have two columns.")
    labels = np.zeros(len(xy)) if clusters is None else np.asarray(clusters)
    _inputs.same_length(points=xy, clusters=labels)
    shown, names = _inputs.some(len(xy)), _inputs.classes_of(labels)
    xy, codes = xy[shown], _inputs.codes(labels[shown], names)
    ax, dots = axis(ax), []
    for code, colour in enumerate(colours(len(names))):
        x, y = xy[codes == code].T
        dots += ax.plot(x, y, "o", color=colour, alpha=0.65, markersize=3.8, markeredgewidth=0)
    if 1 < len(names) <= 28:
        legend_beside(ax, dots, names)
    shares = ["", ""] if explained is None else [f" ({s:.0%} of variance)" for s in explained]
    return name_axes(ax, f"Component 1{shares[0]}", f"Component 2{shares[1]}")
