"""From a function that draws on an axis to a picture inside the page."""

import io
import re
import threading
import warnings
from collections.abc import Callable
from typing import Any

from matplotlib import style
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from surefit.report.blocks import Picture

# In inches. A picture this wide can still be read when it shrinks to the width of a telephone.
WIDTH = 4.6
WIDE = 8.0
HEIGHT = 3.2

_LOOK: dict[str, Any] = {
    "font.size": 9,
    "text.color": "#1c2530",
    "axes.labelcolor": "#1c2530",
    "axes.edgecolor": "#8a94a0",
    "xtick.color": "#56616e",
    "ytick.color": "#56616e",
    # Words stay words: they can be searched and copied, and the browser finds glyphs for them.
    "svg.fonttype": "none",
    "svg.hashsalt": "surefit",
}
_NO_METADATA = dict.fromkeys(("Creator", "Date", "Format", "Type"))
# matplotlib's settings are global.
_DRAWING = threading.Lock()


def picture(
    title: str,
    caption: str,
    draw: Callable[[Axes], object],
    *,
    height: float = HEIGHT,
    is_wide: bool = False,
) -> Picture:
    buffer = io.StringIO()
    with _DRAWING, style.context(["default", _LOOK]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", r"Glyph \d+ .*missing from")
        figure = Figure(figsize=(WIDE if is_wide else WIDTH, height), layout="constrained")
        draw(figure.subplots())
        figure.savefig(buffer, format="svg", dpi=144, metadata=_NO_METADATA)
    return Picture(title, caption, _inline(buffer.getvalue()), is_wide)


def rows_height(rows: int) -> float:
    """The height of a picture that lists this many names."""
    return 0.8 + 0.22 * max(rows, 2)


def _inline(svg: str) -> str:
    """Without the file's preamble, and without what would clash with the other pictures."""
    svg = svg[svg.index("<svg") :]
    return re.sub(r'<g id="[^"]*"', "<g", re.sub(r">\n\s*<", "><", svg))
