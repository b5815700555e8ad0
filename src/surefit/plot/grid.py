"""The labels of a square grid of cells."""

from collections.abc import Sequence

from matplotlib.axes import Axes

from surefit.plot import style

# About this many letters fit side by side under a grid.
_LETTERS_ACROSS = 44


def label_grid(ax: Axes, names: Sequence[object]) -> None:
    labels = [style.literal(name, 20) for name in names]
    longest = max(map(len, labels))
    is_upright = longest <= 2 or (longest + 1) * len(labels) <= _LETTERS_ACROSS - longest
    ax.set_xticks(range(len(labels)), labels, rotation=0 if is_upright else 90)
    ax.set_yticks(range(len(labels)), labels)
    ax.tick_params(length=0, labelsize="medium" if len(labels) <= 8 else "small")
    ax.spines[:].set(visible=True, color="#d5dae0")
