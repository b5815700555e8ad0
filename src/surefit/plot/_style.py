"""The look that all pictures share."""

from collections.abc import Sequence
from typing import Any, Literal
from unicodedata import east_asian_width

from matplotlib import colormaps
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap, to_hex
from matplotlib.ticker import EngFormatter, LogLocator, MaxNLocator, NullFormatter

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
    ax.set_xlabel(literal(x, 48))
    ax.set_ylabel(literal(y, 40))
    return ax


def colours(count: int) -> list[str]:
    if count <= len(PALETTE):
        return list(PALETTE[:count])
    return [to_hex(colormaps["turbo"]((index + 0.5) / count)) for index in range(count)]


def legend(ax: Axes, handles: Sequence[Artist], labels: Sequence[object], **where: Any) -> None:
    # The labels are set afterwards, since matplotlib 3.9 leaves out those that start with "_".
    look: dict[str, Any] = {"fontsize": "small", "framealpha": 0.85, "edgecolor": "none"}
    made = ax.legend(handles, [" "] * len(labels), **(look | where))
    for text, label in zip(made.get_texts(), labels, strict=True):
        text.set_text(literal(label, 24))


def legend_beside(ax: Axes, handles: Sequence[Artist], labels: Sequence[object]) -> None:
    where = {"loc": "upper left", "bbox_to_anchor": (1, 1), "handletextpad": 0.2}
    legend(ax, handles, labels, ncols=1 + (len(labels) - 1) // 14, **where)


def diagonal(ax: Axes, low: float = 0, high: float = 1) -> None:
    ax.plot([low, high], [low, high], color=MUTED, linestyle="--", linewidth=1, zorder=1)


def label_grid(ax: Axes, names: Sequence[object]) -> None:
    labels = [literal(name, 20) for name in names]
    longest = max(map(len, labels))
    is_upright = longest <= 2 or (longest + 1) * len(labels) <= _LETTERS_ACROSS - longest
    ax.set_xticks(range(len(labels)), labels, rotation=0 if is_upright else 90)
    ax.set_yticks(range(len(labels)), labels)
    ax.tick_params(length=0, labelsize="medium" if len(labels) <= 8 else "small")
    ax.spines[:].set(visible=True, color="#d5dae0")


def plain_ticks(ax: Axes, *sides: Literal["x", "y"]) -> None:
    """Each tick stands for itself: an offset or a power of ten in a corner is easy to miss."""
    for side in sides:
        line = ax.xaxis if side == "x" else ax.yaxis
        low, high = sorted(line.get_view_interval())
        size, span = max(-low, high), high - low
        # A narrow range far from zero has long labels, of which few fit side by side.
        bins = 2 if side == "x" and size > 100 * span else 5
        line.set_major_locator(MaxNLocator(bins, steps=[1, 2, 5, 10]))
        if line.get_scale() == "log":
            line.set_minor_formatter(NullFormatter())
            if high >= 4 * low:
                line.set_major_locator(LogLocator(subs=(1, 2, 5) if high < 30 * low else (1,)))
        # Years stay whole, and so do ticks that the six digits of "123.456k" cannot tell apart.
        is_large = 1e4 <= size < 1e4 * span
        line.set_major_formatter(EngFormatter(sep="") if is_large else "{x:z.12g}")
