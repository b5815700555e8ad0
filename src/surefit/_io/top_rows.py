"""Judging the first rows of a table: which are titles, names, units or data."""

import re
from collections.abc import Callable
from itertools import pairwise

from surefit._parsing.dates import looks_like_date
from surefit._parsing.numbers import is_sign, looks_like_number
from surefit._parsing.words import MISSING_VALUE, listed

Row = list[str]
MOST_TITLE_ROWS = 60
_MOST_COLUMNS_JUDGED = 200
_COMMENT = re.compile(r"#(?![A-Z/0]+[!?]?$|[0-9a-fA-F]{3,8}$|\d)|//|```|% ")
_LETTER = re.compile(r"^(?![-+]?inf|.*\d[eE][-+]?\d).*[^\W\d_]", re.IGNORECASE)
_UNIT = re.compile(r"[(\[].{0,15}[)\]]|[^\d\s]{1,7}[23]?|:?-+:?")
_UNITS = listed(
    """m km cm mm µm μm um nm in ft mi ha g kg mg µg μg ug ng t lb lbs oz l ml dl s ms sec min h hr
    hours d days weeks months y yr yrs years ° °c °f deg degc k pa kpa hpa mpa bar mbar psi mmhg n
    kn j kj kcal w kw mw kwh v mv a ma hz khz rpm bpm mph db mol mmol ppm ppb kb mb gb pcs units"""
)
_YEAR = re.compile(r"(18|19|20)\d\d(\.0)?|2100")
_NO_ANSWER = re.compile(r"$|(not?|unknown|missing|refused|pending)\b(?!\.| of)", re.IGNORECASE)


def is_value(cell: str) -> bool:
    """Whether a cell is a number, a date or a Boolean, and so unlikely to be a name."""
    return looks_like_number(cell) or looks_like_date(cell) or cell.lower() in ("true", "false")


def is_comment(row: Row) -> bool:
    return bool(row and _COMMENT.match(row[0].lstrip()))


class TopRows:
    """Judges the first rows against the rows below them."""

    def __init__(self, rows: list[Row]) -> None:
        self.rows = rows
        filled = [row for row in rows if any(row)]
        self._last = max(i for i, row in enumerate(rows) if any(row))
        full = [row for row in filled if _filled(row) > 1] or filled
        self._body = full[max(1, len(full) // 3) :][-40:]
        widths = [len(row) for row in self._body or filled]
        self._width = max(set(widths), key=lambda width: (widths.count(width), width))
        half = _MOST_COLUMNS_JUDGED // 2
        self._judged = [j for j in range(self._width) if j < half or j >= self._width - half]
        self._typed = [j for j in self._judged if self._holds_values(j)]
        self._unlettered = {j for j in self._typed if not any(map(_LETTER.search, self._cells(j)))}

    def _cells(self, column: int) -> list[str]:
        cells = [row[column] for row in self._body if column < len(row)]
        return [cell for cell in cells if cell and cell not in MISSING_VALUE]

    def _holds_values(self, column: int) -> bool:
        cells = self._cells(column)
        return sum(map(is_value, cells)) > 0.6 * len(cells)

    def _over_values(self, i: int) -> tuple[list[str], list[str]]:
        """The words and the values that a row has in the columns of numbers and dates."""
        words, values = list[str](), list[str]()
        for j in self._typed:
            if (cell := "".join(self.rows[i][j : j + 1])) and cell not in MISSING_VALUE:
                # "30d" is a name above plain numbers, and a value among others like it.
                is_name = j in self._unlettered and _LETTER.search(cell)
                (words if is_name or not is_value(cell) else values).append(cell)
        return words, values

    def _recurring(self, i: int) -> int:
        """How many words of a row are found again further down their columns."""
        row, below = self.rows[i], [other for other in self.rows[i + 1 :] if other != self.rows[i]]
        words = [j for j in self._judged if j < len(row) and row[j] and j not in self._typed]
        return sum(any(other[j : j + 1] == [row[j]] for other in below) for j in words)

    def is_surely_header(self, i: int) -> bool:
        words, values = self._over_values(i)
        if len(values) > 1 and self._names_periods(i):
            return True
        return len(words) > len(values) and self._recurring(i) <= len(words) / 2

    def is_header(self, i: int) -> bool:
        words, values = self._over_values(i)
        if words:
            return len(words) >= len(values) or self._recurring(i) == 0
        if values:
            return self._names_periods(i) or self._is_series(i)
        row = self.rows[i]
        if not self._body:
            return sum(map(is_value, row)) < _distinct(row) / 2
        if any(self._is_code(row[j], j) for j in self._judged if j < len(row)):
            return False
        # All is text. A name is absent from its column, even where the labels there repeat.
        labels = [j for j in self._judged if len(set(cells := self._cells(j))) < len(cells)]
        recurring = self._recurring(i)
        return recurring <= 3 * max(0, len(labels) - recurring) or recurring < _filled(row) / 3

    def _is_code(self, cell: str, column: int) -> bool:
        """Whether a cell such as C10482 has the pattern of all those below it."""
        patterns = {re.sub(r"\d{3,}", "\0", other) for other in (cell, *self._cells(column))}
        return len(patterns) == 1 and "\0" in patterns.pop() and bool(self._cells(column))

    def _names_periods(self, i: int) -> bool:
        """Whether a row has years or dates above columns that hold something else."""
        values = self._over_values(i)[1]
        is_period: Callable[[str], object]
        is_period = _YEAR.fullmatch if all(map(_YEAR.fullmatch, values)) else looks_like_date
        if not all(map(is_period, values)) or len(set(values)) < len(values) or self._width < 2:
            return False
        below = [
            cell for k in range(i + 1, self._last + 1)[:20] for cell in self._over_values(k)[1]
        ]
        # One year may be a number like those below it, by chance.
        chance = (sum(bool(is_period(cell)) for cell in below) + 1) / (len(below) + 2)
        is_rare = chance ** len(values) < 0.15 and chance < 0.8
        return is_rare and not self._recurring(i)

    def is_lone_period(self, i: int) -> bool:
        """Whether one year or date is all that makes a row a header."""
        return [len(cells) for cells in self._over_values(i)] == [0, 1]

    def _is_series(self, i: int) -> bool:
        """Whether numbers serve as names: 0, 1, 2, or years, wavelengths or dates in order."""
        steps = _steps(self._over_values(i)[1])
        below = [self._over_values(k)[1] for k in range(i + 1, min(i + 6, self._last + 1))]
        if not steps or self._recurring(i) or any(_steps(row) == steps for row in below):
            return False
        first = self._over_values(i)[1][0]
        if len(steps) >= 3:
            return True
        counts_up = set(steps) == {1} and (first == "0" or re.fullmatch(r"(19|20)\d\d", first))
        unlike = any(not cell.isdigit() or len(cell) != len(first) for r in below for cell in r)
        is_apart = len(steps) > 1 < len(below) and all(
            len(cell) > len(first) + 1 for r in below for cell in r
        )
        return is_apart or (bool(counts_up) and (unlike or (len(steps) > 1 and first != "0")))

    def is_above_table(self, i: int) -> bool:
        row = self.rows[i]
        if i >= self._last or not any(row):
            return i < self._last
        if len(row) == 1 < self._width:
            return True
        later = range(i + 1, min(i + MOST_TITLE_ROWS, self._last + 1))
        if is_comment(row):
            fits = len(row) == self._width or (row[0] == "#" and len(row) == self._width + 1)
            return not fits or any(self.is_surely_header(k) for k in later[:20])
        return any(self._is_title_of(i, k) for k in later)

    def _is_title_of(self, i: int, k: int) -> bool:
        """Whether row `k` is a header, and the earlier row `i` too slight to be one."""
        slight, full = _distinct(self.rows[i]), _distinct(self.rows[k])
        if not 2 <= full <= self._width or any(_distinct(row) > full for row in self.rows[i:k]):
            return False
        set_apart = not all(map(any, self.rows[i:k])) or self.rows[i][0].endswith(":")
        if not self._typed:
            is_slight = _filled(self.rows[i]) <= full / 2 and bool(self.rows[i][0] or full > 2)
            return is_slight and self.is_header(k) and (set_apart or k <= i + 3)
        if k == i + 1 and self._width == 2 and self._is_data(i) and not is_value(self.rows[i][0]):
            # A title with a comma, such as "Sales, 2024", has the shape of a row here.
            return self.is_surely_header(k) and self._recurring(i) == self._recurring(k) == 0
        is_slight = slight <= 0.7 * full or set_apart
        return is_slight and self.is_surely_header(k) and not any(map(self._is_data, range(i, k)))

    def _is_data(self, i: int) -> bool:
        """Whether a row has all its numbers, and is not a setting such as "Year:", "2024"."""
        row = self.rows[i]
        is_full = _filled(row) > self._width / 2 and not row[0].endswith(":")
        return is_full and len(self._over_values(i)[1]) == len(self._typed)

    def is_units(self, i: int) -> bool:
        if i >= self._last:
            return False
        row = self.rows[i]
        words, values = self._over_values(i)
        if values or not all(_UNIT.fullmatch(cell) for cell in row if cell):
            return False
        if all(set(cell) <= set(":-") for cell in row) and any(len(cell) > 2 for cell in row):
            return True
        labels = [c for j, c in enumerate(row) if j not in self._typed and c not in ("", "-")]
        if not words:
            # Dashes for "no unit" over every number, and nothing else.
            return not labels and row.count("-") > 1 and set(row) == {"", "-"}
        known = sum(word[0] in "([" or _is_unit(word) for word in words)
        return self._recurring(i) == 0 and known >= max(len(words) / 2, len(labels))

    def describes_columns(self) -> bool:
        """Whether the first row holds a survey's questions, or other longer names."""
        row = self.rows[0]
        words, values = self._over_values(0)
        if values or self._recurring(0):
            return False
        # Cells that cannot be answers: words above numbers, and the only one of its kind above
        # a few levels.
        levels = [j for j in self._judged if 3 * len(set(self._cells(j))) <= len(self._cells(j))]
        odd = {*words, *(row[j] for j in levels if j < len(row) and self._cells(j))}
        later = {cell for other in self.rows[1:] for cell in other}
        odd = {cell for cell in odd - later - MISSING_VALUE if not _NO_ANSWER.match(cell)}
        asks = [cell.endswith("?") for cell in row if cell]
        only_it_asks = sum(asks) > len(asks) / 2 and not any(cell.endswith("?") for cell in later)
        if (only_it_asks and len(asks) > 1) or any(cell.endswith("?") for cell in odd):
            return True
        is_wordy = sum(" " in cell for cell in row) > _filled(row) / 2
        is_all_odd = bool(words) and len(odd) >= min(_filled(row), 4)
        return len(odd) > 1 and (is_wordy or is_all_odd)


def _is_unit(word: str) -> bool:
    return is_sign(word) or word.lower().partition("/")[0].rstrip("23²³.") in _UNITS


def _filled(row: Row) -> int:
    return sum(map(bool, row))


def _distinct(row: Row) -> int:
    return len(set(row) - {""})


def _steps(cells: list[str]) -> list[float]:
    """The steps between cells if they rise evenly (or, for ISO dates, at all); else nothing."""
    if len(cells) > 3 and all(re.match(r"\d{4}-\d\d", cell) for cell in cells):
        return [1.0] * len(cells) if all(a < b for a, b in pairwise(cells)) else []
    try:
        steps = [float(b) - float(a) for a, b in pairwise(cells)]
    except ValueError:
        return []
    return steps if steps and 0 < min(steps) >= 0.9 * max(steps) else []
