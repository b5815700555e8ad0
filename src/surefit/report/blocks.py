"""What a report is made of. Sections list these, and the template alone turns them into HTML."""

from collections.abc import Sequence
from dataclasses import dataclass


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
