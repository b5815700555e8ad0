"""Reading a sheet of an Excel or OpenDocument workbook."""

import functools
import logging
import re
import zipfile
import zlib
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any

import polars as pl

from surefit._io import limits
from surefit._io.chunks import Chunks
from surefit._io.column_names import match_names
from surefit._io.containers import check_fits, damaged, open_zip
from surefit._io.frames import plain_series
from surefit._io.layout import HEAD_ROWS, Row, find_layout, names_found
from surefit._io.read_log import ReadLog
from surefit._io.trimming import trim
from surefit._options.groups import ReadOptions
from surefit._utils.errors import SurefitError, did_you_mean, quoted
from surefit._utils.formatting import counted

_CELL_WITH_VALUE = re.compile(rb'<(?:\w+:)?c r="([A-Z]{1,3})([0-9]{1,8})"[^>]{0,80}(?<!/)>')
_ERROR_CELL = re.compile(rb'<(?:\w+:)?c [^>]{0,80}t="e"')


def read_workbook(
    whole: Path | bytes, reading: ReadOptions, expected: Collection[str], read_log: ReadLog
) -> Chunks:
    import fastexcel

    data = whole.read_bytes() if isinstance(whole, Path) else whole
    errors = _survey(data, read_log.name) if data.startswith(b"PK") else 0
    try:
        book = fastexcel.read_excel(data)
        sheet, cells = _choose_sheet(book, reading, expected, read_log)
        frame, named = _table(book, sheet, cells, reading, expected, read_log)
    except (fastexcel.FastExcelError, pl.exceptions.PanicException) as error:
        raise damaged(read_log.name, error) from None
    if errors:
        read_log.remark(
            f"the workbook has {counted(errors, 'cell')} with an error such as #DIV/0! or #N/A. "
            "Those in the table are read as missing."
        )
    return Chunks(iter([frame]), named=named)


def _survey(data: bytes, name: str) -> int:
    """Refuse a workbook that would exhaust memory. Returns the number of error cells."""
    with open_zip(data, name) as archive:
        unpacked = sum(entry.file_size for entry in archive.infolist())
        limits.check_unpacked(unpacked, len(data), name)
        check_fits(unpacked, name)
        sheets = [part for part in archive.namelist() if re.match(r"xl/worksheets/[^/]+xml$", part)]
        try:
            return sum(_survey_sheet(archive.read(part), name) for part in sheets)
        except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
            raise damaged(name, error) from None


def _survey_sheet(xml: bytes, name: str) -> int:
    # The reader lays out the whole rectangle, so one stray cell far away can take gigabytes.
    rows, letters = 0, set[bytes]()
    for start in range(0, len(xml), 2**22):
        if cells := _CELL_WITH_VALUE.findall(xml, start, start + 2**22 + 200):
            letters.update(column for column, _ in cells)
            rows = max(rows, int(cells[-1][1]))
    last = max(letters, key=lambda column: (len(column), column), default=b"")
    columns = sum((letter - 64) * 26**i for i, letter in enumerate(reversed(last)))
    if rows * columns > limits.MOST_SHEET_CELLS:
        raise SurefitError(
            f"{name} has a sheet that reaches column {last.decode()} and row {rows:,}; the limit "
            f"is {limits.MOST_SHEET_CELLS:,} cells. Delete stray cells, or save the table as CSV."
        )
    return len(_ERROR_CELL.findall(xml)) if b't="e"' in xml else 0


def _load(book: Any, sheet: str, skip: int, **options: Any) -> pl.DataFrame:
    # fastexcel would log a line for each empty column.
    logging.getLogger("fastexcel.types.dtype").setLevel(logging.ERROR)
    loaded = book.load_sheet(sheet, header_row=None, skip_rows=skip, **options)
    return pl.DataFrame(loaded) if loaded.height and loaded.width else pl.DataFrame()


def _head(cells: pl.DataFrame) -> list[Row]:
    rows = cells.head(HEAD_ROWS).iter_rows()
    return [[(cell or "").removesuffix(" 00:00:00") for cell in row] for row in rows]


def _choose_sheet(
    book: Any, reading: ReadOptions, expected: Collection[str], read_log: ReadLog
) -> tuple[str, pl.DataFrame]:
    """The sheet that was named; or else the first with a table, rather than a few notes."""
    names: list[str] = book.sheet_names
    if reading.sheet is not None:
        sheet = _named_sheet(reading.sheet, names, read_log.name)
        return sheet, _load(book, sheet, 0, dtypes="string")
    heads = {name: _load(book, name, 0, dtypes="string", n_rows=HEAD_ROWS) for name in names}
    sizes = {name: sum(head.count().row(0)) for name, head in heads.items() if head.width}
    if not sizes:
        raise SurefitError(f"{read_log.name} is empty: there is no table in it to read.")
    tables = [name for name, size in sizes.items() if size >= max(sizes.values()) / 5]
    tables = [name for name in tables if heads[name].width > 1] or tables
    if expected:
        found = {name: max(names_found(_head(heads[name]), expected)) for name in sizes}
        tables = [name for name in sizes if found[name] == max(found.values()) > 0] or tables
    sheet = tables[0]
    if len(tables) > 1 or sheet != next(iter(sizes)):
        others = quoted(name for name in sizes if name != sheet)
        read_log.remark(f'read the sheet "{sheet}". To read another ({others}), set `sheet`.')
    is_whole = heads[sheet].height < HEAD_ROWS
    return sheet, heads[sheet] if is_whole else _load(book, sheet, 0, dtypes="string")


def _named_sheet(sheet: str, names: list[str], name: str) -> str:
    if found := match_names([sheet], names):
        return found[sheet]
    if sheet.isdecimal() and 1 <= int(sheet) <= len(names):
        return names[int(sheet) - 1]
    raise SurefitError(f'{name} has no sheet "{sheet}". {did_you_mean(sheet, names)}')


def _table(
    book: Any,
    sheet: str,
    cells: pl.DataFrame,
    reading: ReadOptions,
    expected: Collection[str],
    read_log: ReadLog,
) -> tuple[pl.DataFrame, bool]:
    skip = reading.skip_rows or 0
    layout = find_layout(_head(cells[skip:]), reading, expected, read_log)
    start = skip + layout.start
    body = cells[start:]
    if body.height:
        typed = _load(book, sheet, start, schema_sample_rows=None)
        floats = functools.cache(lambda: _load(book, sheet, start, dtypes="float"))
        body = pl.DataFrame([_exact(body, typed, floats, j) for j in range(body.width)])
    numbers = [j for j in range(body.width) if body.height and typed.dtypes[j].is_numeric()]
    body.columns = layout.names
    frame = pl.concat(trim([body], layout, reading, read_log))
    # Stored numbers must not be read by the rules for text, where 1.234 can be a thousand.
    for j in numbers:
        frame.replace_column(j, _stored_numbers(frame.to_series(j)))
    return frame, layout.header is not None


def _exact(
    body: pl.DataFrame, typed: pl.DataFrame, floats: Callable[[], pl.DataFrame], j: int
) -> pl.Series:
    """A column's text. The reader rounds numbers to nine decimals there; this restores them."""
    text = body.to_series(j)
    # A time of day is stored as a moment on the calendar's day zero.
    text = text.str.replace(r"^(1899-12-3[01]|1904-01-01) (\d\d:\d\d:\d\d)", "$2")
    text = text.str.replace(r"^(\d{4}-\d\d-\d\d) 00:00:00$", "$1")
    rounded = text.cast(pl.Float64, strict=False)
    if rounded.null_count() == len(text):
        return text
    exact = (typed if typed.dtypes[j].is_numeric() else floats()).to_series(j).cast(pl.Float64)
    return (
        exact.cast(pl.String).zip_with((exact != rounded).fill_null(False), text).alias(text.name)
    )


def _stored_numbers(text: pl.Series) -> pl.Series:
    for dtype in (pl.Int64, pl.Float64):
        numbers = text.cast(dtype, strict=False)
        if numbers.null_count() == text.null_count():
            return plain_series(numbers)
    return text
