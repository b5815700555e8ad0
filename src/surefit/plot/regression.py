"""How predicted numbers turn out."""

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from surefit.arrays import Floats
from surefit.plot import inputs, style
from surefit.plot.ticks import plain_ticks


def predicted_against_actual(
    truth: ArrayLike, predicted: ArrayLike, *, ax: Axes | None = None
) -> Axes:
    """Draw each row's true value against its prediction. Of many rows, 1,500 are drawn at random.

    Examples
    --------
    >>> from surefit import plot
    >>> plot.predicted_against_actual([1, 2, 3], [1.2, 1.9, 3.3]).get_ylabel()
    'Actual'
    """
    actual, stated = _pairs(truth, predicted)
    ax = _scatter(stated, actual, ax)
    style.diagonal(ax, float(np.nanmin([actual, stated])), float(np.nanmax([actual, stated])))
    return style.name_axes(ax, "Predicted", "Actual")


def residuals(truth: ArrayLike, predicted: ArrayLike, *, ax: Axes | None = None) -> Axes:
    """Draw each row's error against its prediction. Of many rows, 1,500 are drawn at random.

    Examples
    --------
    >>> from surefit import plot
    >>> plot.residuals([1, 2], [1.5, 1.0]).lines[0].get_ydata().tolist()
    [-0.5, 1.0]
    """
    actual, stated = _pairs(truth, predicted)
    ax = _scatter(stated, actual - stated, ax)
    ax.axhline(0, color=style.MUTED, linestyle="--", linewidth=1, zorder=1)
    return style.name_axes(ax, "Predicted", "Actual minus predicted")


def draw_spread(x: Floats, y: Floats, spread: Floats, ax: Axes) -> None:
    """Bars that reach `spread` either side of points that stand for groups of rows."""
    ax.vlines(x, y - spread, y + spread, color=style.MAIN, alpha=0.35)


def _pairs(truth: ArrayLike, predicted: ArrayLike) -> tuple[Floats, Floats]:
    actual, stated = inputs.numbers(truth, "truth"), inputs.numbers(predicted, "predicted")
    inputs.same_length(truth=actual, predicted=stated)
    shown = inputs.some(len(actual))
    return actual[shown], stated[shown]


def _scatter(x: Floats, y: Floats, ax: Axes | None) -> Axes:
    ax = style.axis(ax)
    opacity = 0.7 if len(x) < 200 else 0.4
    ax.plot(x, y, "o", color=style.MAIN, alpha=opacity, markersize=3.5, markeredgewidth=0)
    plain_ticks(ax, "x", "y")
    return ax
