"""From blocks and pictures to one HTML file that needs nothing else."""

import io
import re
import threading
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib import style
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from surefit._utils.files import PathLike, atomic_write
from surefit._utils.formatting import visible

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


@dataclass(frozen=True)
class Heading:
    text: str


@dataclass(frozen=True)
class Text:
    text: str
    is_lead: bool = False


@dataclass(frozen=True)
class Code:
    text: str
    folded: str = ""


@dataclass(frozen=True)
class Card:
    label: str
    figure: str
    note: str


@dataclass(frozen=True)
class Cards:
    cards: Sequence[Card]


@dataclass(frozen=True)
class Checks:
    """Messages that call for the reader's attention, each with a short label."""

    items: Sequence[tuple[str, str]]
    is_grave: bool = True


@dataclass(frozen=True)
class Facts:
    items: Sequence[tuple[str, str]]


@dataclass(frozen=True)
class Cell:
    """A table cell with a second line, or with small bars, whose heights run from 0 to 1."""

    text: str = ""
    note: str = ""
    bars: Sequence[float] = ()


@dataclass(frozen=True)
class Table:
    """`figures` are the positions of columns that hold numbers; `marked`, of rows to stress.

    With `folded`, the table opens on a click on those words, and in print.
    """

    headers: Sequence[str]
    rows: Sequence[Sequence[str | Cell]]
    figures: Sequence[int] = ()
    marked: Sequence[int] = ()
    folded: str = ""

    def filled(self) -> list[int]:
        """The columns that have something to show."""
        places = range(len(self.headers))
        return [p for p in places if any(row[p] not in ("", Cell()) for row in self.rows)]


@dataclass(frozen=True)
class Picture:
    title: str
    caption: str
    svg: str
    is_wide: bool = False


@dataclass(frozen=True)
class Gallery:
    pictures: Sequence[Picture]


Block = Heading | Text | Code | Cards | Checks | Facts | Table | Gallery


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence[Block]


def write_document(path: PathLike, title: str, subtitle: str, sections: Sequence[Section]) -> None:
    environment = Environment(
        loader=PackageLoader("surefit._report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        # Markup is the template's own, or a picture.
        finalize=lambda value: visible(value) if type(value) is str else value,
    )
    environment.filters["kind"] = lambda block: type(block).__name__
    page = environment.get_template("page.html").render(
        title=title,
        subtitle=subtitle,
        sections=[section for section in sections if section.blocks],
    )
    with atomic_write(path) as file:
        file.write(page.encode("utf-8", "replace"))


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
