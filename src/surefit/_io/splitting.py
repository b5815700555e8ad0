"""Splitting the lines that polars cannot: those above a table, and those that break CSV's rules.

Python's `csv` does not serve, since after a stray quote it swallows the next rows in silence.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from surefit._io import limits

_STILL_OPEN = re.compile(r"""[ \t]*+(["'])(?:(?!\1).|\1\1)*+\Z""", re.DOTALL)


@dataclass(frozen=True)
class Dialect:
    """Double quotes count whatever `quote` is. If `aligned`, any run of spaces is one delimiter."""

    delimiter: str
    quote: str = '"'
    aligned: bool = False

    def split(self, text: str, final: bool = True) -> Iterator[tuple[list[str], int]]:
        r"""Each row's cells, and where the row ends.

        Unless `final`, this stops before a row whose last quote may be closed by text to come.

        >>> [cells for cells, _ in Dialect(",").split('5" nail, "a, b"\n"open,c\n')]
        [['5" nail', 'a, b'], ['"open', 'c']]
        """
        position = 0
        while position < len(text):
            end = text.find("\n", position)
            line = text[position:end] if end >= 0 else text[position:]
            if '"' not in line and self.quote not in line:
                cells = line.split(None if self.aligned else self.delimiter, limits.MOST_COLUMNS)
                position += len(line) + 1
            elif row := self._split_quoted(text, position, final):
                cells, position = row
            else:
                return
            yield cells, position

    @cached_property
    def _cell(self) -> re.Pattern[str]:
        stops = r" \t" if self.aligned else re.escape(self.delimiter)
        pad = {" ": "", "\t": " *+"}.get(self.delimiter, r"[ \t]*+")
        return re.compile(
            rf'{pad}(["{self.quote}])(?:(?P<proper>(?:[^"\x27]++|(?!\1).|\1\1)*+)'
            rf"|(?P<escaped>(?:\\.|(?!\1).)*+)|(?P<sloppy>.{{0,1000}}?))\1{pad}(?=[{stops}\n]|\Z)"
            rf"|(?P<bare>[^{stops}\n]*+)"
        )

    def _split_quoted(self, text: str, position: int, final: bool) -> tuple[list[str], int] | None:
        cells = list[str]()
        while len(cells) <= limits.MOST_COLUMNS:
            found = self._cell.match(text, position)
            assert found and found.lastgroup
            cell = found[found.lastgroup]
            if found.lastgroup == "proper":
                cell = cell.replace(found[1] * 2, found[1])
            elif not final and self._may_close_later(text, position):
                return None
            elif found.lastgroup == "escaped":
                cell = re.sub(r"""\\(["'\\])""", r"\1", cell)
            if found[0] or not self.aligned:
                cells.append(cell)
            position = found.end() + 1
            if position > len(text) or text[position - 1] == "\n":
                break
        return cells, position

    def _may_close_later(self, text: str, position: int) -> bool:
        is_near = len(text) - position <= 4 * limits.LONGEST_CELL
        found = _STILL_OPEN.match(text, position) if is_near else None
        return found is not None and found[1] in ('"', self.quote)
