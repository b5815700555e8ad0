"""Named estimates side by side."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from surefit.arrays import Bools
from surefit.plot import inputs, style
from surefit.plot.ticks import plain_ticks

_MARKERS = "osD^v"


def intervals(
    names: Sequence[object],
    estimates: ArrayLike,
    low: ArrayLike | None = None,
    high: ArrayLike | None = None,
    *,
    marked: ArrayLike | None = None,
    metric: str = "",
    reference: float | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw an estimate and its interval for each name, the first at the top.

    Parameters
    ----------
    names : sequence
    estimates, low, high : arrays
        NaN or None draws nothing.
    marked : Boolean array, optional
        Those to draw filled and in colour. Default: all.
    metric : str
        The name of the axis.
    reference : float, optional
        Where to draw a line for comparison.
    ax : matplotlib axis, optional

    Examples
    --------
    >>> from surefit import plot
    >>> ax = plot.intervals(["lasso", "knn"], [0.2, 0.3], [0.15, 0.24], [0.26, 0.37])
    >>> [label.get_text() for label in ax.get_yticklabels()]
    ['lasso', 'knn']
    """
    x = inputs.numbers(estimates, "estimates")
    ends = [x if end is None else inputs.numbers(end, "low and high") for end in (low, high)]
    filled: Bools = np.ones(len(x), dtype=bool) if marked is None else np.asarray(marked, bool)
    inputs.same_length(names=names, estimates=x, low=ends[0], high=ends[1], marked=filled)
    ax, places = style.axis(ax), np.arange(len(x))
    for chosen, colour, face in ((filled, style.MAIN, style.MAIN), (~filled, style.MUTED, "white")):
        ax.hlines(places[chosen], ends[0][chosen], ends[1][chosen], color=colour, linewidth=1.6)
        ax.plot(x[chosen], places[chosen], "o", color=colour, markerfacecolor=face, markersize=5)
    if reference is not None:
        ax.axvline(reference, color=style.MUTED, linestyle="--", linewidth=1, zorder=1)
    ax.set_yticks(places, [style.literal(name, 24) for name in names])
    ax.set_ylim(len(x) - 0.4, -0.6)
    ax.tick_params(axis="y", length=0)
    ax.grid(axis="y", color="#e9ecef", linewidth=0.7)
    ax.set_axisbelow(True)
    plain_ticks(ax, "x")
    return style.name_axes(ax, metric, "")


def importance(table: Any, *, most: int = 15, metric: str = "loss", ax: Axes | None = None) -> Axes:
    """Draw the first `most` rows of what `Model.importance` returns.

    Examples
    --------
    >>> from surefit import plot
    >>> table = {"column": ["age"], "importance": [0.3], "low": [0.2], "high": [0.4]}
    >>> plot.importance(table).get_xlabel()
    'Change in loss when shuffled'
    """
    names, estimates, low, high = (
        list(table[key])[:most] for key in ("column", "importance", "low", "high")
    )
    is_clear = inputs.numbers(low, "low") > 0
    label = f"Change in {metric} when shuffled"
    return intervals(names, estimates, low, high, marked=is_clear, metric=label, reference=0, ax=ax)


def partial_dependence(
    values: ArrayLike,
    predictions: ArrayLike,
    *,
    column: str = "",
    outputs: Sequence[object] | None = None,
    label: str = "Mean prediction",
    ax: Axes | None = None,
) -> Axes:
    """Draw the mean prediction with one column set to each of `values`.

    Numbers and dates give a line, and anything else a row of dots each. `predictions` may have a
    column for each class, named in `outputs`.

    Examples
    --------
    >>> from surefit import plot
    >>> plot.partial_dependence([20, 40, 60], [0.1, 0.3, 0.2], column="age").get_xlabel()
    'age'
    """
    x, y = np.asarray(values), inputs.numbers(predictions, "predictions")
    inputs.same_length(values=x, predictions=y)
    ax, lines = style.axis(ax), []
    curves = y.reshape(len(x), -1).T
    for curve, colour in zip(curves, style.colours(len(curves)), strict=True):
        if x.dtype.kind in "iufM":
            lines += ax.plot(x, curve, color=colour, marker="o" if len(x) < 12 else "", ms=4)
        else:
            lines += ax.plot(curve, range(len(x)), "o", color=colour, markersize=5)
    if outputs is not None and len(curves) > 1:
        style.legend_beside(ax, lines, outputs)
    if x.dtype.kind not in "iufM":
        ax.set_yticks(range(len(x)), [style.literal(value, 20) for value in x])
        ax.set_ylim(len(x) - 0.5, -0.5)
        ax.grid(axis="y", color="#e9ecef", linewidth=0.7)
        plain_ticks(ax, "x")
        return style.name_axes(ax, label, column)
    if x.dtype.kind == "M":
        ax.tick_params(axis="x", rotation=30)
    else:
        plain_ticks(ax, "x")
    plain_ticks(ax, "y")
    return style.name_axes(ax, column, label)


def tradeoff(
    costs: ArrayLike,
    scores: ArrayLike,
    names: Sequence[object],
    *,
    cost: str = "Complexity",
    metric: str = "loss",
    ax: Axes | None = None,
) -> Axes:
    """Draw each candidate's score against what it costs, such as its size or its time to predict.

    Candidates with one name share a symbol. The costs' axis is logarithmic if all are positive.

    Examples
    --------
    >>> from surefit import plot
    >>> plot.tradeoff([3, 40, 900], [0.3, 0.22, 0.2], ["lasso", "lasso", "mlp"]).get_xscale()
    'log'
    """
    x, y = inputs.numbers(costs, "costs"), inputs.numbers(scores, "scores")
    inputs.same_length(costs=x, scores=y, names=names)
    ax, texts, dots = style.axis(ax), np.array([str(name) for name in names]), []
    distinct = list(dict.fromkeys(texts.tolist()))
    for index, name in enumerate(distinct):
        colour, marker = style.PALETTE[index % len(style.PALETTE)], _MARKERS[index % len(_MARKERS)]
        own = texts == name
        dots += ax.plot(x[own], y[own], marker, color=colour, markersize=5, alpha=0.85)
    if (x > 0).all():
        ax.set_xscale("log")
    style.legend_beside(ax, dots, distinct)
    plain_ticks(ax, "x", "y")
    return style.name_axes(ax, cost, metric)
