"""Taking out the rows that are not data: empty ones, repeated headers, totals and footnotes."""

import re
from collections.abc import Iterable, Iterator

import numpy as np
import polars as pl

from surefit._io.layout import Layout
from surefit._io.read_log import ReadLog, excerpt
from surefit._io.subtotals import TOTAL, Subtotals
from surefit._io.top_rows import Row, is_value
from surefit._options.groups import ReadOptions, RowForRow
from surefit._utils.arrays import Bools
from surefit._utils.formatting import counted

FOOTNOTE = re.compile(
    r"```|#\s|//|\*+\s?\w|©|\(?\d+ (rows?|records?)\b"
    r"|(sources?|notes?|quelle|generated|exported|printed|copyright|end of)\b.+",
    re.IGNORECASE,
)
_TOTAL = re.compile(rf"(?:{TOTAL}|average|mean)\s?:?", re.IGNORECASE)
_TAIL_ROWS = 40


def trim(
    chunks: Iterable[pl.DataFrame], layout: Layout, reading: ReadOptions, read_log: ReadLog
) -> Iterator[pl.DataFrame]:
    """The chunks of text without such rows. There is always at least one chunk."""
    held = pl.DataFrame(schema=dict.fromkeys(layout.names, pl.String))
    tail = _TAIL_ROWS + (reading.skip_footer or 0)
    if isinstance(reading, RowForRow):
        yield from _every_row(held, chunks, reading.skip_footer, read_log)
        return
    subtotals = Subtotals(read_log) if reading.skip_footer is None else None
    for chunk in chunks:
        # The last rows wait for the next chunk, since they may be the end of the file.
        if held.height > tail:
            yield _data_rows(held[:-tail], layout, subtotals, read_log)
            held = held[-tail:]
        held = held.vstack(chunk) if held.height else chunk
    rows = _rows(held.tail(tail))
    end = _end_of_data(rows, reading.skip_footer)
    if notes := [row for row in rows[end:] if any(row)]:
        read_log.remark(
            f"left out {counted(len(notes), 'row')} below the table, starting with "
            f'"{excerpt(" ".join(notes[0]))}". Set `skip_footer` to 0 if that is data.'
        )
    read_log.rows("empty", len(rows) - end - len(notes) if held.width > 1 else 0)
    yield _data_rows(held.head(held.height - len(rows) + end), layout, subtotals, read_log)


def _every_row(
    held: pl.DataFrame, chunks: Iterable[pl.DataFrame], skip: int | None, read_log: ReadLog
) -> Iterator[pl.DataFrame]:
    """Leaves out only the empty rows at the end, and a footer that the user has counted."""
    blank, filled, empty = [""] * held.width, np.empty(0, dtype=np.intp), 0
    tail = _TAIL_ROWS + (skip or 0)
    for chunk in chunks:
        if len(filled) > tail:
            start = int(filled[-tail])
            yield held[:start]
            empty += start - (len(filled) - tail)
            held, filled = held[start:], filled[-tail:] - start
        filled = np.append(filled, held.height + np.flatnonzero(~_rows_equal_to(chunk, blank)))
        held = held.vstack(chunk) if held.height else chunk
    rows = _rows(held[filled[-tail:]])
    if skip is None and rows and rows[-1][0] == "```":
        skip = 1
    elif skip is None and (end := _end_of_data(rows, None)) < len(rows):
        read_log.remark(
            f'"{excerpt(" ".join(rows[end]))}" may be a total or a note, but counts as a row. Set '
            f"`skip_footer` to {len(rows) - end} to leave it out."
        )
    filled = filled[: max(0, len(filled) - (skip or 0))]
    end = int(filled[-1]) + 1 if len(filled) else 0
    if (empty := empty + end - len(filled)) and held.width > 1:
        read_log.remark(
            f"kept {counted(empty, 'row')} with nothing in any cell, as missing values."
        )
    yield held.head(end)


def _rows(frame: pl.DataFrame) -> list[Row]:
    return [[(cell or "").strip() for cell in row] for row in frame.rows()]


def _data_rows(
    chunk: pl.DataFrame, layout: Layout, subtotals: Subtotals | None, read_log: ReadLog
) -> pl.DataFrame:
    # With one column, an empty line is a missing value.
    if chunk.width > 1:
        for kind, cells in (("empty", [""] * chunk.width), ("header", layout.header)):
            if cells and (unwanted := _rows_equal_to(chunk, cells)).any():
                read_log.rows(kind, int(unwanted.sum()))
                chunk = chunk.filter(~unwanted)
        chunk = subtotals.without(chunk) if subtotals else chunk
    return chunk


def _rows_equal_to(chunk: pl.DataFrame, cells: Row) -> Bools:
    first = chunk.to_series(0)
    # A quick look at the first column clears nearly every row.
    if cells[0]:
        equal = (first == cells[0]).fill_null(False).to_numpy(writable=True)
    else:
        equal = (first < "!").fill_null(True).to_numpy(writable=True)
    for j, cell in enumerate(cells):
        if not equal.any():
            break
        suspects = chunk.to_series(j).filter(equal)
        equal[equal] = (suspects.str.strip_chars() == cell).fill_null(not cell).to_numpy()
    return equal


def _end_of_data(rows: list[Row], skip: int | None) -> int:
    filled = [i for i, row in enumerate(rows) if any(row)]
    if skip is not None:
        filled = filled[: max(0, len(filled) - skip)]
    while skip is None and len(filled) > 1 and _is_footer(rows, filled):
        filled.pop()
    return filled[-1] + 1 if filled else 0


def _is_footer(rows: list[Row], filled: list[int]) -> bool:
    """Whether the last of the `filled` rows is a total or a note."""
    row, above = rows[filled[-1]], [rows[i] for i in filled[:-1]]
    cells = [j for j, cell in enumerate(row) if cell]
    label, column = row[cells[0]], [other[cells[0]] for other in above]
    if label in column or len(row) == 1:
        return label == "```"
    among_values = sum(map(is_value, column)) > len(column) / 2
    if len(cells) == 1 and not _TOTAL.fullmatch(label):
        if is_value(label) or sum(sum(map(bool, other)) == 1 for other in above) > len(above) / 2:
            return False
        last_full = max((i for i in filled if sum(map(bool, rows[i])) > 1), default=0)
        set_apart = not all(map(any, rows[last_full : filled[-1]]))
        return bool(FOOTNOTE.match(label)) or (" " in label and (set_apart or among_values))
    if not _TOTAL.fullmatch(label) or not all(is_value(row[j]) for j in cells[1:]):
        return False
    # "Average" may be a level, so the row must also differ from the data in some other way.
    has_gaps = any(not cell and all(other[j] for other in above) for j, cell in enumerate(row))
    return among_values or has_gaps or label.lower() not in ("average", "mean", "sum")
