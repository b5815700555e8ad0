"""Ticks that are written out in short, and never run into each other."""

import math
from collections.abc import Sequence
from typing import Literal

import numpy as np
from matplotlib import rcParams
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, Locator, LogLocator, MaxNLocator, NullFormatter

_UNITS = ((1e9, "bn"), (1e6, "M"), (1e3, "k"))
# Of the font's size.
_DIGIT_WIDTH = 0.64


def plain_ticks(ax: Axes, *sides: Literal["x", "y"]) -> None:
    """Each tick stands for itself: an offset or a power of ten in a corner is easy to miss."""
    for side in sides:
        line = ax.xaxis if side == "x" else ax.yaxis
        low, high = sorted(line.get_view_interval())
        locator: Locator = MaxNLocator(5, steps=[1, 2, 5, 10], min_n_ticks=3)
        if line.get_scale() == "log":
            line.set_minor_formatter(NullFormatter())
            if high >= 4 * low:
                locator = LogLocator(subs=(1, 2, 5) if high < 100 * low else (1,), numticks=15)
        line.set_major_locator(_Thinned(locator, ax) if side == "x" else locator)
        line.set_major_formatter(FuncFormatter(lambda value, _: tick_text(value)))


def tick_text(value: float) -> str:
    """Years and other four-digit numbers stay whole."""
    for size, unit in _UNITS:
        if max(size, 1e4) <= abs(value) < 1e12:
            return f"{value / size:.9g}{unit}"
    return f"{value + 0.0:.9g}"


class _Thinned(Locator):
    """Every so many of another locator's ticks. Long names beside an axis can leave it narrow."""

    def __init__(self, inner: Locator, ax: Axes) -> None:
        self._inner, self._ax = inner, ax
        inner.set_axis(ax.xaxis)

    def __call__(self) -> Sequence[float]:
        low, high = sorted(self._ax.xaxis.get_view_interval())
        ticks = [float(tick) for tick in self._inner() if low <= tick <= high]
        if len(ticks) < 2:
            return ticks
        pixels = self._ax.transData.transform([(tick, 1) for tick in ticks])[:, 0]
        room = np.abs(np.diff(pixels)).min() * 72 / self._ax.figure.dpi
        letters = 1 + max(len(tick_text(tick)) for tick in ticks)
        stride = math.ceil(letters * _DIGIT_WIDTH * rcParams["font.size"] / max(room, 1))
        return ticks[ticks.index(0) % stride if 0 in ticks else 0 :: stride]
