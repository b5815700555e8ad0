"""Finding the table in the first rows of a file or sheet: titles, header, units, data."""

import re
from collections.abc import Collection
from dataclasses import dataclass

from surefit._io import limits
from surefit._io.column_names import fold_name, is_numbered, unique_names
from surefit._io.read_log import ReadLog, excerpt
from surefit._io.top_rows import MOST_TITLE_ROWS, Row, TopRows, is_value
from surefit._options.groups import ReadOptions, RowForRow
from surefit._utils.errors import SurefitError
from surefit._utils.formatting import counted

HEAD_ROWS = 200
# What survey tools write below the questions.
_SURVEY_MARK = re.compile(r'\{"ImportId":|(Open-Ended )?Response$')


@dataclass(frozen=True)
class Layout:
    """`header` holds the cells that gave the `names`, if any. The data begins at row `start`."""

    names: list[str]
    header: Row | None
    start: int


def names_found(rows: list[Row], expected: Collection[str]) -> list[int]:
    """For each row that could be the header, how many of the expected names it holds."""
    wanted = {fold_name(name) for name in expected}
    counts: list[int] = []
    for row in rows[:MOST_TITLE_ROWS]:
        if counts and counts[-1] == len(wanted):
            break
        counts.append(len(wanted.intersection(map(fold_name, _without_hash(row)))))
    return counts


def find_layout(
    rows: list[Row], reading: ReadOptions, expected: Collection[str], read_log: ReadLog
) -> Layout:
    """`rows` begin after any that the user skips. `expected` names, if found, mark the header."""
    rows = [[cell.strip() for cell in row] for row in rows]
    if not any(map(any, rows)):
        raise SurefitError(f"{read_log.name} is empty: there is no table in it to read.")
    limits.check_width(max(map(len, rows)), read_log.name)
    head = TopRows(rows)
    top, has_header = _find_top(head, reading, expected)
    if titles := [row for row in rows[:top] if any(row)]:
        read_log.remark(
            f"left out {counted(len(titles), 'row')} above the table, starting with "
            f'"{excerpt(" ".join(titles[0]))}". Set `skip_rows` if that is wrong.'
        )
    every_row = isinstance(reading, RowForRow)
    if not has_header:
        while every_row and top and len(rows[top - 1]) > 1 and not any(rows[top - 1]):
            top -= 1
        width = max(len(row) for row in rows[top:])
        return Layout(unique_names([""] * width), None, top)
    if reading.header is None and not expected and head.is_lone_period(top):
        read_log.remark(
            f'took "{excerpt(" ".join(rows[top]))}" for the header. Set `header` if it is data.'
        )
    header = _full_header(_without_hash(rows[top]), rows[top + 1 :], read_log)
    start = top + 1
    is_gaps = every_row and all(
        cell in ("", "-") for row in rows[start : start + 1] for cell in row
    )
    if reading.skip_rows is None and not is_gaps and head.is_units(start):
        read_log.remark(
            f'left out 1 row of units below the header: "{excerpt(" ".join(rows[start]))}". '
            "Set `skip_rows` to keep it."
        )
        start += 1
    elif reading.skip_rows is None and (count := _second_headers(rows[start:])):
        read_log.remark(
            f"left out {counted(count, 'row')} of questions or descriptions below the header: "
            f'"{excerpt(" ".join(rows[start]))}". Set `skip_rows` if that is data.'
        )
        start += count
    return Layout(unique_names(header, read_log), header, start)


def _second_headers(below: list[Row]) -> int:
    """How many of the rows below a header belong to it."""
    if not below or not any(below[0]) or any(map(is_value, below[0])):
        return 0
    for count, row in reversed(list(enumerate(below[:2], 1))):
        marks = [cell for cell in row if _SURVEY_MARK.match(cell)]
        later = {cell for other in below[count:] for cell in other} if marks else set()
        if marks and len(marks) >= min(2, sum(map(bool, row))) and not later.intersection(marks):
            return count
    return int(any(map(any, below[1:])) and TopRows(below).describes_columns())


def _find_top(head: TopRows, reading: ReadOptions, expected: Collection[str]) -> tuple[int, bool]:
    """The table's first row, and whether it is a header."""
    top = next(i for i, row in enumerate(head.rows) if any(row))
    guess_top = reading.skip_rows is None
    if expected and reading.header is not False:
        found = names_found(head.rows if guess_top else head.rows[: top + 1], expected)
        if max(found) > len(expected) / 2:
            return found.index(max(found)), True
    while guess_top and top < MOST_TITLE_ROWS and head.is_above_table(top):
        top += 1
    if reading.header is not None:
        return top, reading.header
    if expected and all(map(is_numbered, expected)) and not head.is_surely_header(top):
        return top, False
    return top, head.is_header(top)


def _without_hash(row: Row) -> Row:
    """NumPy and gnuplot write the header as a comment."""
    first = row[0] if row else ""
    is_marked = first.startswith("# ") and not first.startswith("# of ")
    return [first[2:], *row[1:]] if is_marked else row


def _full_header(header: Row, below: list[Row], read_log: ReadLog) -> Row:
    below = [row for row in below if any(row)]
    if below and header[0] == "#" and all(len(row) == len(header) - 1 for row in below):
        return header[1:]
    one_more = all(len(row) == len(header) + 1 for row in below) and any(r[-1] for r in below)
    if one_more and len({row[0] for row in below}) == len(below) > 1:
        read_log.remark("the header lacks one name, so the first column is read as row names.")
        return ["", *header]
    return header
