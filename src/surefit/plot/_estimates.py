"""Estimates side by side, or against a setting, the number of rows or time."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from surefit._utils.arrays import Bools
from surefit.plot._inputs import numbers, same_length
from surefit.plot._style import (
    MAIN,
    MUTED,
    PALETTE,
    axis,
    colours,
    legend,
    legend_beside,
    literal,
    name_axes,
    plain_ticks,
)

_MARKERS = "osD^v"
Losses = ArrayLike | Mapping[str, ArrayLike]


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
    x = numbers(estimates, "estimates")
    ends = [x if end is None else numbers(end, "low and high") for end in (low, high)]
    filled: Bools = np.ones(len(x), dtype=bool) if marked is None else np.asarray(marked, bool)
    same_length(names=names, estimates=x, low=ends[0], high=ends[1], marked=filled)
    ax, places = axis(ax), np.arange(len(x))
    for chosen, colour, face in ((filled, MAIN, MAIN), (~filled, MUTED, "white")):
        ax.hlines(places[chosen], ends[0][chosen], ends[1][chosen], color=colour, linewidth=1.6)
        ax.plot(x[chosen], places[chosen], "o", color=colour, markerfacecolor=face, markersize=5)
    if reference is not None:
        ax.axvline(reference, color=MUTED, linestyle="--", linewidth=1, zorder=1)
    ax.set_yticks(places, [literal(name, 24) for name in names])
    ax.set_ylim(len(x) - 0.4, -0.6)
    ax.tick_params(axis="y", length=0)
    ax.grid(axis="y", color="#e9ecef", linewidth=0.7)
    ax.set_axisbelow(True)
    plain_ticks(ax, "x")
    return name_axes(ax, metric, "")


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
    is_clear = numbers(low, "low") > 0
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
    x, y = np.asarray(values), numbers(predictions, "predictions")
    same_length(values=x, predictions=y)
    ax, lines = axis(ax), []
    curves = y.reshape(len(x), -1).T
    for curve, colour in zip(curves, colours(len(curves)), strict=True):
        if x.dtype.kind in "iufM":
            lines += ax.plot(x, curve, color=colour, marker="o" if len(x) < 12 else "", ms=4)
        else:
            lines += ax.plot(curve, range(len(x)), "o", color=colour, markersize=5)
    if outputs is not None and len(curves) > 1:
        legend_beside(ax, lines, outputs)
    if x.dtype.kind not in "iufM":
        ax.set_yticks(range(len(x)), [literal(value, 20) for value in x])
        ax.set_ylim(len(x) - 0.5, -0.5)
        ax.grid(axis="y", color="#e9ecef", linewidth=0.7)
        plain_ticks(ax, "x")
        return name_axes(ax, label, column)
    if x.dtype.kind == "M":
        ax.tick_params(axis="x", rotation=30)
    else:
        plain_ticks(ax, "x")
    plain_ticks(ax, "y")
    return name_axes(ax, column, label)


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
    x, y = numbers(costs, "costs"), numbers(scores, "scores")
    same_length(costs=x, scores=y, names=names)
    ax, texts, dots = axis(ax), np.array([str(name) for name in names]), []
    distinct = list(dict.fromkeys(texts.tolist()))
    for index, name in enumerate(distinct):
        colour, marker = PALETTE[index % len(PALETTE)], _MARKERS[index % len(_MARKERS)]
        own = texts == name
        dots += ax.plot(x[own], y[own], marker, color=colour, markersize=5, alpha=0.85)
    if (x > 0).all():
        ax.set_xscale("log")
    legend_beside(ax, dots, distinct)
    plain_ticks(ax, "x", "y")
    return name_axes(ax, cost, metric)


def path_curve(
    values: ArrayLike,
    losses: Losses,
    *,
    setting: str = "setting",
    metric: str = "loss",
    chosen: float | None = None,
    band: tuple[ArrayLike, ArrayLike] | None = None,
    log: bool = False,
    ax: Axes | None = None,
) -> Axes:
    """Draw the loss at each value of a setting.

    Parameters
    ----------
    values : array
        The setting's values.
    losses : array or dict of arrays
        A loss for each value, or a row of them (one per fold, say), drawn as their mean in a band
        of one standard deviation. A dict gives a labelled curve for each entry.
    setting, metric : str
        The names of the axes.
    chosen : float, optional
        A value to mark.
    band : pair of arrays, optional
        The low and high ends of an interval to shade around the last curve.
    log : bool
        Whether the setting's axis is logarithmic.
    ax : matplotlib axis, optional

    Examples
    --------
    >>> from surefit import plot
    >>> losses = {"training": [0.0, 0.1, 0.2], "validation": [0.3, 0.2, 0.25]}
    >>> plot.path_curve([1, 5, 25], losses, setting="k", chosen=5, log=True).get_xlabel()
    'k'
    """
    x = numbers(values, "values")
    curves = losses if isinstance(losses, Mapping) else {metric: losses}
    ax, lines = axis(ax), []
    for curve, colour in zip(curves.values(), colours(len(curves)), strict=True):
        y = numbers(curve, "losses")
        same_length(values=x, losses=y)
        if y.ndim == 2:
            y, spread = y.mean(axis=1), y.std(axis=1)
            ax.fill_between(x, y - spread, y + spread, color=colour, alpha=0.15, linewidth=0)
        lines += ax.plot(x, y, color=colour, marker="o" if len(x) <= 30 else "", markersize=3.5)
    if band is not None:
        low, high = (numbers(end, "band") for end in band)
        same_length(values=x, low=low, high=high)
        ax.fill_between(x, low, high, color=lines[-1].get_color(), alpha=0.15, linewidth=0)
    if chosen is not None:
        ax.axvline(chosen, color=MUTED, linestyle="--", linewidth=1)
    if log:
        ax.set_xscale("log")
    if isinstance(losses, Mapping):
        legend(ax, lines, list(curves))
    return name_axes(ax, setting, metric)


def learning_curve(
    sizes: ArrayLike,
    losses: Losses,
    *,
    metric: str = "loss",
    band: tuple[ArrayLike, ArrayLike] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw the loss against the number of training rows, with parameters as for `path_curve`.

    Examples
    --------
    >>> from surefit import plot
    >>> plot.learning_curve([50, 100, 200], [0.3, 0.22, 0.2], metric="error").get_ylabel()
    'error'
    """
    rows = numbers(sizes, "sizes")
    is_wide = bool(len(rows) and rows.max() > 30 * rows.min() > 0)
    ax = path_curve(
        rows, losses, setting="Training rows", metric=metric, band=band, log=is_wide, ax=ax
    )
    plain_ticks(ax, "x")
    return ax


def progress(
    seconds: ArrayLike,
    best: ArrayLike,
    *,
    metric: str = "loss",
    until: float | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw the best score so far against time, carried on to `until` seconds.

    Examples
    --------
    >>> from surefit import plot
    >>> plot.progress([1, 4, 9], [0.5, 0.3, 0.28], until=60).lines[0].get_xdata().tolist()
    [1.0, 4.0, 9.0, 60.0]
    """
    x, y = numbers(seconds, "seconds"), numbers(best, "best")
    same_length(seconds=x, best=y)
    ax = axis(ax)
    ax.step(np.append(x, max(until or 0, x[-1])), np.append(y, y[-1]), where="post", c=MAIN)
    gains = np.diff(y, prepend=np.inf) != 0
    ax.plot(x[gains], y[gains], "o", color=MAIN, markersize=4)
    ax.set_xlim(left=0)
    plain_ticks(ax, "x", "y")
    return name_axes(ax, "Seconds", metric)
