"""The look that all pictures share."""

import math
from collections.abc import Sequence
from typing import Any, Literal
from unicodedata import east_asian_width

import numpy as np
from matplotlib import colormaps, rcParams
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap, to_hex
from matplotlib.ticker import FuncFormatter, Locator, LogLocator, MaxNLocator, NullFormatter

from surefit._utils.formatting import shortened

# Okabe and Ito's colours, which readers with the common kinds of colour blindness can tell apart.
PALETTE = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#5b4a9e", "#333333")
MAIN, ACCENT = PALETTE[:2]
MUTED = "#8a94a0"
SHADES = LinearSegmentedColormap.from_list("surefit", ["#ffffff", "#7db8dc", "#064f7c"])
MOST_LETTERS = 28
MOST_POINTS = 1500
# About this many letters fit side by side under a grid.
_LETTERS_ACROSS = 44
_UNITS = ((1e9, "bn"), (1e6, "M"), (1e3, "k"))
# Of the font's size.
_DIGIT_WIDTH = 0.64


def axis(ax: Axes | None) -> Axes:
    if ax is None:
        # Only here: pyplot chooses a window system, which a report has no use for.
        from matplotlib import pyplot

        ax = pyplot.subplots(layout="constrained")[1]
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def literal(text: object, most: int = MOST_LETTERS) -> str:
    """Text that matplotlib will show as typed, shortened to fit."""
    is_wide = any(east_asian_width(letter) in "WF" for letter in str(text))
    return shortened(text, most // 2 if is_wide else most).replace("$", r"\$")


def name_axes(ax: Axes, x: object, y: object) -> Axes:
    ax.set_xlabel(literal(x, 56))
    ax.set_ylabel(literal(y, 40))
    return ax


def colours(count: int) -> list[str]:
    if count <= len(PALETTE):
        return list(PALETTE[:count])
    return [to_hex(colormaps["turbo"]((index + 0.5) / count)) for index in range(count)]


def legend(ax: Axes, handles: Sequence[Artist], labels: Sequence[object], **where: Any) -> None:
    texts = [literal(label, 24) for label in labels]
    ax.legend(handles, texts, fontsize="small", framealpha=0.85, edgecolor="none", **where)


def legend_beside(ax: Axes, handles: Sequence[Artist], labels: Sequence[object]) -> None:
    where = {"loc": "upper left", "bbox_to_anchor": (1, 1), "handletextpad": 0.2}
    legend(ax, handles, labels, ncols=1 + (len(labels) - 1) // 14, **where)


def diagonal(ax: Axes, low: float = 0, high: float = 1) -> None:
    ax.plot([low, high], [low, high], color=MUTED, linestyle="--", linewidth=1, zorder=1)


# The labels of a square grid of cells.


def label_grid(ax: Axes, names: Sequence[object]) -> None:
    labels = [literal(name, 20) for name in names]
    longest = max(map(len, labels))
    is_upright = longest <= 2 or (longest + 1) * len(labels) <= _LETTERS_ACROSS - longest
    ax.set_xticks(range(len(labels)), labels, rotation=0 if is_upright else 90)
    ax.set_yticks(range(len(labels)), labels)
    ax.tick_params(length=0, labelsize="medium" if len(labels) <= 8 else "small")
    ax.spines[:].set(visible=True, color="#d5dae0")


# Ticks that are written out in short, and never run into each other.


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
