"""Settling the decimal mark and the order of day and month, where a cell leaves them open.

The first of these that speaks settles a cell such as 1,234 or 01/02/2024: the user's option, the
rest of its column, the rest of the file, the training file. If none does, reading stops.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from functools import cached_property
from itertools import islice
from typing import Any

from surefit._options.groups import ReadOptions
from surefit._parsing import dates, numbers
from surefit._parsing.dates import WrittenDate
from surefit._parsing.numbers import Quantity
from surefit._schema.columns import Spelling
from surefit._utils.errors import SurefitError

_MOST_HINTS = 1000
_MARKED = re.compile(r"[0-9][-/.,][0-9]")


class Hints:
    """What some other cells show of a file's habits. They are fetched only if they are needed."""

    def __init__(self, fetch: Callable[[], Iterable[Any]] = tuple) -> None:
        self._fetch = fetch

    @cached_property
    def _cells(self) -> list[str]:
        texts = (cell.strip() for cell in self._fetch() if isinstance(cell, str))
        return list(islice(filter(_MARKED.search, dict.fromkeys(texts)), _MOST_HINTS))

    @cached_property
    def has_commas(self) -> bool:
        return any("," in cell for cell in self._cells)

    @cached_property
    def mark(self) -> str | None:
        return numbers.proven_mark(Counter(filter(None, map(numbers.parse_quantity, self._cells))))

    @cached_property
    def day_first(self) -> bool | None:
        return dates.proven_order(filter(None, map(dates.parse_date, self._cells)))


class Conventions:
    """The choices made for one table, which later chunks of it must keep to."""

    def __init__(self, reading: ReadOptions, delimiter: str | None, source: str) -> None:
        self.reading, self.delimiter, self._source = reading, delimiter, source
        # The first rows of all the columns, and the cells of this one that are not being read.
        self.file = self.column = Hints()
        self._chosen: dict[tuple[str, str], Any] = {}

    def points_are_decimal(self) -> bool:
        """Whether 1.234 can be taken at face value, without a look at its column."""
        if self.reading.decimal:
            return self.reading.decimal == "."
        if self.delimiter == ";":
            return self.file.mark == "."
        return not self.file.has_commas or self.file.mark != ","

    def decimal_mark(
        self, name: str, quantities: Mapping[Quantity, int], known: Spelling | None
    ) -> str | None:
        """None if some of the cells need it and nothing settles it."""
        if self.reading.decimal:
            return self.reading.decimal
        mark = self._kept(name, "decimal", numbers.proven_mark(quantities))
        seen = next(filter(None, (quantity.doubtful_mark for quantity in quantities)), "")
        if not seen:
            return mark or (known.decimal if known else ".")
        mark = mark or self.column.mark or self.file.mark
        if mark is None and known and (known.grouped or known.decimal == seen):
            mark = "." if seen == "." and self.delimiter == "," else known.decimal
        if mark is None and self.delimiter != ";" and (known or seen == "."):
            mark = "."
        self._chosen[name, "decimal"] = mark = mark or numbers.implied_mark(quantities)
        return mark

    def day_first(
        self, name: str, written: list[WrittenDate], known: Spelling | None
    ) -> tuple[bool | None, bool]:
        """Whether the day comes first, and whether that is left open though some cells need it."""
        if self.reading.day_first is not None:
            return self.reading.day_first, False
        order = self._kept(name, "day_first", dates.proven_order(written))
        either = [d for d in written if d.mark and d.day != d.month and max(d.day, d.month) <= 12]
        if not either:
            return order, False
        if order is None:
            learnt = known.day_first if known else None
            implied = dates.implied_order([date for date in written if date.mark])
            hints = (self.column.day_first, self.file.day_first, learnt, implied)
            order = next((hint for hint in hints if hint is not None), None)
        self._chosen[name, "day_first"] = order
        return order, order is None

    def _kept(self, name: str, option: str, proven: Any) -> Any:
        """What this chunk proves, or else what was chosen for the chunks before it."""
        before = self._chosen.get((name, option))
        if None not in (before, proven) and before != proven:
            raise SurefitError(
                f'{self._source}: further down, "{name}" proves to be written another way than '
                f"the rows before were read. Set `{option}` and run again."
            )
        return before if proven is None else proven
