"""Splitting delimited text into cells, with patience for quotes that break the rules.

This is the slow and tolerant way. Python's `csv` is not used, since after a stray quote it
swallows the following rows in silence.
"""

import re
from collections.abc import Iterator
from functools import lru_cache

from surefit.tables import limits

# The delimiter of a file with one column: a character that text does not contain.
NO_DELIMITER = "\x1f"
_STILL_OPEN = re.compile(r'[ \t]*+"(?:[^"]++|"")*+\Z')


@lru_cache
def _cell_pattern(delimiter: str) -> re.Pattern[str]:
    stops = r" \t" if delimiter == " " else re.escape(delimiter)
    pad = "" if delimiter == " " else " *+" if delimiter == "\t" else r"[ \t]*+"
    end = rf"{pad}(?=[{stops}\n]|\Z)"
    return re.compile(
        rf'{pad}"(?P<proper>(?:[^"]++|"")*+)"{end}'
        rf'|{pad}"(?P<escaped>(?:[^"\\\n]++|\\.)*+)"{end}'
        rf'|{pad}"(?P<sloppy>[^\n]{{0,1000}}?)"{end}'
        rf"|(?P<bare>[^{stops}\n]*+)"
    )


def split_rows(text: str, delimiter: str, final: bool = True) -> Iterator[tuple[list[str], int]]:
    r"""Each row's cells, and where the row ends. A space as delimiter stands for any run of them.

    Unless `final`, this stops before a row whose last quote may be closed by text still to come.

    >>> [cells for cells, _ in split_rows('5" nail, "a, b"\n"open,c\n', ",")]
    [['5" nail', 'a, b'], ['"open', 'c']]
    """
    position = 0
    while position < len(text):
        end = text.find("\n", position)
        line = text[position:end] if end >= 0 else text[position:]
        if '"' not in line:
            cells = line.split(None if delimiter == " " else delimiter, limits.MOST_COLUMNS)
            position += len(line) + 1
        elif row := _split_quoted(text, position, delimiter, final):
            cells, position = row
        else:
            return
        yield cells, position


def _split_quoted(
    text: str, position: int, delimiter: str, final: bool
) -> tuple[list[str], int] | None:
    pattern, cells = _cell_pattern(delimiter), list[str]()
    while len(cells) <= limits.MOST_COLUMNS:
        while delimiter == " " and text.startswith((" ", "\t"), position):
            position += 1
        found = pattern.match(text, position)
        assert found and found.lastgroup
        cell = found[found.lastgroup]
        if found.lastgroup == "proper":
            cell = cell.replace('""', '"')
        elif not final and _may_close_later(text, position):
            return None
        elif found.lastgroup == "escaped":
            cell = re.sub(r'\\(["\\])', r"\1", cell)
        if found[0] or delimiter != " ":
            cells.append(cell)
        position = found.end() + 1
        if position > len(text) or text[position - 1] == "\n":
            break
    return cells, position


def _may_close_later(text: str, position: int) -> bool:
    return len(text) - position <= 4 * limits.LONGEST_CELL and bool(
        _STILL_OPEN.match(text, position)
    )
