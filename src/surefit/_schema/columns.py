"""What a model knows of its inputs and its target, and their values as arrays."""

import os
import re
from collections.abc import Callable, Sequence
from dataclasses import field
from decimal import Decimal
from functools import cached_property
from pathlib import Path
from typing import Literal, get_args

import numpy as np

from surefit._io.column_names import fold
from surefit._parsing.lists import vector_text
from surefit._parsing.numbers import limit_sides
from surefit._parsing.words import text_of, truth_of, truths_of
from surefit._storage.codec import require, storable
from surefit._utils.arrays import Floats, Ints, Values

_NUMBER = re.compile(r"[-+]?([0-9]+[.,]?[0-9]*|[.,][0-9]+)(e[-+]?[0-9]{1,3})?")
_MIDNIGHT = re.compile(r"(?<=\d{4}-\d\d-\d\d)t?00:00:00(\.0+)?$")
Kind = Literal["number", "category", "date", "text", "image", "tags", "vector"]
Label = bool | int | float | str
KINDS = get_args(Kind)
# Their values are in `Rows.texts`.
TEXT_KINDS = ("text", "image", "tags", "vector")
RARE = "(rare)"
UNSEEN = -1.0
PERCENT = 0.01
_SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".gif", ".tif", ".tiff", ".webp")


def _meaning(text: str) -> object:
    """Equal for 7, 7.0 and "007"."""
    folded = fold(text)
    if _NUMBER.fullmatch(folded):
        return Decimal(folded.replace(",", "."))
    return _MIDNIGHT.sub("", folded).removesuffix(".")


class Levels:
    """Matches exactly if it can; else by case and spacing, or by meaning, if only one level fits.

    >>> Levels(["007", "New York"]).find(7.0), Levels(["no", "yes"]).find(True)
    (0, 1)
    """

    def __init__(self, levels: Sequence[object]) -> None:
        self.exact = {text_of(level): code for code, level in enumerate(levels)}

    def find(self, value: object) -> int | None:
        text = text_of(value)
        if text in self.exact:
            return self.exact[text]
        for key, codes in self._tolerant:
            if (found := key(text)) in codes:
                return codes[found]
        return None

    @cached_property
    def _tolerant(self) -> list[tuple[Callable[[str], object], dict[object, int | None]]]:
        keys: list[Callable[[str], object]] = [fold, _meaning]
        if truths_of(self.exact) or self.exact.keys() <= {"0", "1"}:
            keys.append(truth_of)
        return [(key, self._codes_by(key)) for key in keys]

    def _codes_by(self, key: Callable[[str], object]) -> dict[object, int | None]:
        codes: dict[object, int | None] = {}
        for text, code in self.exact.items():
            found = key(text)
            codes[found] = None if found in codes else code
        return codes


@storable("spelling", eq=True)
class Spelling:
    """How a column was written in training. It settles what new rows cannot settle themselves.

    `grouped` says that points or commas stood between thousands. `unit` is the one in which the
    numbers are held, or for dates the form of those that came as numbers. `missing` is None for
    the usual spellings.
    """

    decimal: str = "."
    grouped: bool = False
    unit: str = ""
    day_first: bool | None = None
    date_format: str | None = None
    missing: tuple[str, ...] | None = None
    # What 1% is read as. Format 1 has no such field, and learnt on a scale of 0 to 100.
    percent: float = 1.0
    # Whether there were multiples such as 800K, beside which "m" is a million.
    multiples: bool = False
    # Whether 45:30 is minutes and seconds.
    minutes_first: bool = False
    # Whether values beyond a limit, such as <0.5, are told from the limit itself.
    censored: bool = False
    # Whether every value is an open end, such as 500+.
    open_ended: bool = False
    # Whether two-digit years lie in the past.
    past: bool = False
    separator: str = ""
    # Of a vector.
    length: int = 0

    @property
    def is_dressed(self) -> bool:
        """Whether more than digits stood in the cells."""
        return bool(self.unit or self.multiples or self.censored or self.open_ended)

    def check(self) -> None:
        require(self.decimal in (".", ","), "a decimal mark is unknown")
        require(self.percent > 0 and self.length >= 0, "a spelling is out of range")
        texts = (self.unit, self.date_format or "", *(self.missing or ()))
        require(all(isinstance(text, str) for text in texts), "a spelling is not text")


PLAIN = Spelling(percent=PERCENT)


@storable("column", eq=True)
class Column:
    """One input. `levels` are a category's values in the training rows, sorted by their text.

    Where rare values were left out of them, `rare_share` is the share of new rows in which to
    expect a value that is not listed. If they filled enough rows, a last level, `RARE`, pools them.
    """

    name: str
    kind: Kind
    levels: tuple[str, ...] = ()
    reason: str = ""
    spelling: Spelling = field(default=PLAIN, compare=False, repr=False)
    rare_share: float = field(default=0.0, compare=False, repr=False)

    @cached_property
    def lookup(self) -> Levels:
        return Levels(self.levels)

    @property
    def pool(self) -> int | None:
        """The position of the level that stands for every value not listed, if there is one."""
        return len(self.levels) - 1 if self.rare_share and self.levels[-1:] == (RARE,) else None

    def check(self) -> None:
        require(self.kind in KINDS, "a column's kind is unknown")
        require(isinstance(self.spelling, Spelling), "a column has no spelling")
        require(0 <= self.rare_share <= 1, "a share of rare levels is out of range")
        texts = (self.name, *self.levels)
        require(all(isinstance(text, str) for text in texts), "a name or level is not text")


@storable("target", eq=True)
class Target:
    """What is predicted. `classes` are sorted, in the user's own type; a regression has none.

    `written` gives Boolean classes as a text file spelt them, such as ("FALSE", "TRUE").
    """

    name: str
    classes: tuple[Label, ...] = ()
    reason: str = ""
    spelling: Spelling = field(default=PLAIN, compare=False, repr=False)
    written: tuple[str, ...] = field(default=(), compare=False, repr=False)

    @property
    def task(self) -> Literal["classification", "regression"]:
        return "classification" if self.classes else "regression"

    @cached_property
    def lookup(self) -> Levels:
        return Levels(self.classes)

    def check(self) -> None:
        require(all(isinstance(label, Label) for label in self.classes), "a class is not a label")
        require(isinstance(self.spelling, Spelling), "the target has no spelling")
        require(len(self.written) in (0, len(self.classes)), "classes and spellings differ")


@storable("rows")
class Rows:
    """The values of a tuple of `Column`, in that order.

    `values` is float64, with a column for each `Column` and NaN for missing. A number stands as it
    is, a date as days since 1970 (with a fraction), and a category as its position in the column's
    `levels`, or `UNSEEN`. A value beyond a limit is as `numbers.beyond` gives it. Columns of
    `TEXT_KINDS` are NaN there; their strings (None for missing) are in `texts`, by column name,
    with tags and vectors as `_parsing.lists` writes them. `blocks` holds what is computed once per
    row and depends on no other row, such as embeddings.
    """

    values: Floats
    texts: dict[str, Values] = field(default_factory=dict)
    blocks: dict[str, Values] = field(default_factory=dict)

    def check(self) -> None:
        require(self.values.ndim == 2, "rows must be a matrix")
        beside = (*self.texts.values(), *self.blocks.values())
        require(all(each.shape[:1] == (len(self),) for each in beside), "uneven rows")

    def __len__(self) -> int:
        return len(self.values)

    def take(self, positions: Ints | slice) -> "Rows":
        return Rows(
            self.values[positions],
            {name: texts[positions] for name, texts in self.texts.items()},
            {name: block[positions] for name, block in self.blocks.items()},
        )


def are_image_paths(cells: Sequence[str]) -> bool:
    paths = sum(cell.lower().endswith(_SUFFIXES) and "://" not in cell for cell in cells)
    return paths > 0.8 * len(cells)


def located(path: str, folder: Path | None) -> str:
    """A relative path is looked for beside the table's file first, then in the working folder."""
    if folder is not None and os.path.exists(beside := os.path.join(folder, path)):
        return beside
    return os.path.abspath(path) if os.path.exists(path) else path


def value_text(column: Column, value: float) -> str | None:
    """A number, date or level as the user would write it; None if it is missing."""
    if np.isnan(value):
        return None
    if column.kind == "category":
        return column.levels[int(value)] if value >= 0 else "(a level not seen in training)"
    if column.spelling.censored and (side := limit_sides(np.array([value]))[0]):
        return f"{'>' if side > 0 else '<'}{round(value, 300):.15g}"
    # Beyond this a count of days is no date that a calendar can show.
    return date_text(value) if column.kind == "date" and abs(value) < 1e7 else f"{value:.15g}"


def cell_texts(columns: Sequence[Column], rows: Rows, position: int) -> list[str | None]:
    column = columns[position]
    if column.kind == "vector":
        return [cell and vector_text(cell) for cell in rows.texts[column.name]]
    if column.name in rows.texts:
        return list(rows.texts[column.name])
    return [value_text(column, value) for value in rows.values[:, position].tolist()]


def date_text(days: float) -> str:
    """A count of days since 1970 as a date, with the time unless that is midnight."""
    moment = np.datetime64(round(days * 86400), "s")
    return str(moment).replace("T", " ").removesuffix(" 00:00:00")
