"""Finding how a text file is delimited and quoted, from its first lines."""

import re
from collections import Counter
from collections.abc import Collection
from dataclasses import replace
from itertools import islice

from surefit._io.layout import names_found
from surefit._io.splitting import Dialect
from surefit._io.top_rows import Row, is_comment, is_value

# The delimiter of a file with one column: a character that text does not contain.
NO_DELIMITER = "\x1f"
# In order of preference: a comma is the likeliest to turn up inside cells.
_DELIMITERS = ("\t", ";", "|", ",")
_RARE_DELIMITERS = (" ", "\x01", ":", "~", "^")
_DECIMAL_COMMA = re.compile(r"-?[\d.]+,\d+")
_ROWS = 100
_CELLS_PER_ROW = 30


def find_dialect(head: str, delimiter: str | None, expected: Collection[str] = ()) -> Dialect:
    r"""The dialect that gives the most even and clean rows, or that shows the `expected` names.

    >>> find_dialect("Prices, 2024\nitem;price\nnail;1,5\nscrew;2,5\n", None).delimiter
    ';'
    """
    return _best_with(head, delimiter or _find_delimiter(head, expected))[0]


def _find_delimiter(head: str, expected: Collection[str]) -> str:
    usual = {d: _rows(head, d) for d in _DELIMITERS if d in head}
    if named := _showing_names(head, usual, expected):
        return named
    scores = {delimiter: _score(rows, delimiter) for delimiter, rows in usual.items()}
    best = max(scores, key=scores.__getitem__, default=NO_DELIMITER)
    splits = scores.get(best, 0) > 0 and not _splits_one_column(usual[best], best)
    # Decimal commas between spaces also split evenly, but not the header.
    if splits and (best != "," or len(usual[best][0]) > 1 or not _is_table(_rows(head, " "))):
        return best
    rare = (d for d in _RARE_DELIMITERS if d in head and _is_table(_rows(head, d)))
    return next(rare, NO_DELIMITER)


def _rows(head: str, delimiter: str) -> list[Row]:
    return _best_with(head, delimiter)[1]


def _best_with(head: str, delimiter: str) -> tuple[Dialect, list[Row]]:
    """The quotes and spacing that suit a delimiter best, and the rows that they give."""
    dialect = Dialect(delimiter, aligned=delimiter == " ")
    rows = _split(head, dialect)
    if dialect.aligned:
        others = _split(head, other := replace(dialect, aligned=False))
        # Columns of a fixed width can split evenly too, into mostly empty cells.
        is_padded = sum(row.count("") for row in others) >= sum(map(len, others)) / 2
        if others == rows or (_evenness(others) > _evenness(rows) and not is_padded):
            dialect, rows = other, others
    if "'" in head:
        others = _split(head, other := replace(dialect, quote="'"))
        changed = [row != own for row, own in zip(rows, others, strict=False)]
        # A phrase in single quotes here and there is text.
        is_habit = any(changed[:1]) or sum(changed) > len(changed) / 2
        if (_evenness(others), is_habit) > (_evenness(rows), False):
            dialect, rows = other, others
    return dialect, rows


def _split(head: str, dialect: Dialect) -> list[Row]:
    rows = [cells for cells, _ in islice(dialect.split(head), _ROWS)]
    rows = [row for row in rows if len(row) > 1 or (row and row[0].strip())]
    return [row for row in rows if not is_comment(row)] or rows


def _evenness(rows: list[Row]) -> int:
    return max(Counter(map(len, rows)).values(), default=0)


def _showing_names(head: str, usual: dict[str, list[Row]], expected: Collection[str]) -> str | None:
    if not expected:
        return None
    for rows_by in (usual, {d: _rows(head, d) for d in (NO_DELIMITER, " ")}):
        found = {d: max(names_found(rows, expected), default=0) for d, rows in rows_by.items()}
        best = max(found, key=found.__getitem__, default=None)
        if best and found[best] > len(expected) / 2:
            # With one column, a name is found whatever the delimiter.
            rows = rows_by[best]
            header = rows[names_found(rows, expected).index(found[best])]
            return best if len(header) > 1 else NO_DELIMITER
    return None


def _usual_width(rows: list[Row]) -> tuple[int, float]:
    """The commonest number of cells, and the share of rows that have it once the table starts."""
    widths = [len(row) for row in rows] or [1]
    # A few lines of one cell at the top may be titles, however short the table.
    start = next((i for i, width in enumerate(widths[:30]) if width > 1), 0)
    if widths[start:].count(widths[start]) < max(2, len(widths) - start - 1):
        start = 0
    counts = Counter(widths[start:])
    width = max(counts, key=lambda width: (counts[width], width))
    return width, counts[width] / len(widths)


def _score(rows: list[Row], delimiter: str) -> float:
    width, share = _usual_width(rows)
    if width == 1:
        # Rows may stop at their last value, but then the header is the widest.
        return 0.01 if rows and 1 < len(rows[0]) == max(map(len, rows)) else 0
    cells = [cell.strip() for row in rows[-20:] for cell in row[:_CELLS_PER_ROW]]
    others = re.compile("[" + "".join(d for d in _DELIMITERS if d != delimiter) + '"]')
    clean = sum(is_value(cell) or not others.search(cell) for cell in cells) / len(cells)
    return share + clean / 2 + (0.1 if len(rows[0]) == width else 0)


def _splits_one_column(rows: list[Row], delimiter: str) -> bool:
    """Whether the delimiter is only a character in the cells under a single name."""
    if len(rows[0]) > 1:
        return False
    if delimiter == "," and all(
        is_value(row[0]) if len(row) == 1 else _DECIMAL_COMMA.fullmatch(",".join(row))
        for row in rows[1:]
    ):
        return True
    below = [row for row in rows if len(row) > 1]
    return len(below) < 2 or (_usual_width(rows)[1] < 0.5 and _usual_width(below)[1] < 0.8)


def _is_table(rows: list[Row]) -> bool:
    """A higher bar, for characters that are common in text, dates and times."""
    width, share = _usual_width(rows[1:])
    if width == 1 or share < 0.7:
        return False
    if not width - 1 <= len(rows[0]) <= width + 1 or (width <= 3 and len(rows[0]) == 1):
        # Under a single name, these are the parts of one value unless a header follows.
        return any(len(row) == width and not any(map(is_value, row)) for row in rows[1:5]) and any(
            map(is_value, rows[-1])
        )
    cells = [cell for row in rows[1:] for cell in row[:_CELLS_PER_ROW]]
    return sum(map(is_value, cells)) >= len(cells) / 5 or (
        share == 1 and len(rows[0]) == width and len(rows) >= 10
    )
