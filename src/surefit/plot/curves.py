"""A metric against a setting, the number of rows or time."""

from collections.abc import Mapping

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from surefit.plot import inputs, style
from surefit.plot.ticks import plain_ticks

Losses = ArrayLike | Mapping[str, ArrayLike]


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
    x = inputs.numbers(values, "values")
    curves = losses if isinstance(losses, Mapping) else {metric: losses}
    ax, lines = style.axis(ax), []
    for curve, colour in zip(curves.values(), style.colours(len(curves)), strict=True):
        y = inputs.numbers(curve, "losses")
        inputs.same_length(values=x, losses=y)
        if y.ndim == 2:
            y, spread = y.mean(axis=1), y.std(axis=1)
            ax.fill_between(x, y - spread, y + spread, color=colour, alpha=0.15, linewidth=0)
        lines += ax.plot(x, y, color=colour, marker="o" if len(x) <= 30 else "", markersize=3.5)
    if band is not None:
        low, high = (inputs.numbers(end, "band") for end in band)
        inputs.same_length(values=x, low=low, high=high)
        ax.fill_between(x, low, high, color=lines[-1].get_color(), alpha=0.15, linewidth=0)
    if chosen is not None:
        ax.axvline(chosen, color=style.MUTED, linestyle="--", linewidth=1)
    if log:
        ax.set_xscale("log")
    if isinstance(losses, Mapping):
        style.legend(ax, lines, list(curves))
    return style.name_axes(ax, setting, metric)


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
    rows = inputs.numbers(sizes, "sizes")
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
    x, y = inputs.numbers(seconds, "seconds"), inputs.numbers(best, "best")
    inputs.same_length(seconds=x, best=y)
    ax = style.axis(ax)
    ax.step(np.append(x, max(until or 0, x[-1])), np.append(y, y[-1]), where="post", c=style.MAIN)
    gains = np.diff(y, prepend=np.inf) != 0
    ax.plot(x[gains], y[gains], "o", color=style.MAIN, markersize=4)
    ax.set_xlim(left=0)
    plain_ticks(ax, "x", "y")
    return style.name_axes(ax, "Seconds", metric)
