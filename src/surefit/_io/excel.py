"""Reading a sheet of an Excel or OpenDocument workbook."""

import logging
from collections.abc import Callable, Collection
from functools import cache, partial
from pathlib import Path
from typing import Any

import polars as pl

from surefit._io.chunks import Chunks
from surefit._io.column_names import match_names
from surefit._io.containers import damaged
from surefit._io.frames import plain_series
from surefit._io.layout import HEAD_ROWS, find_layout, names_found
from surefit._io.read_log import ReadLog
from surefit._io.top_rows import Row
from surefit._io.trimming import trim
from surefit._io.xlsx_parts import SheetXml, survey_sheets
from surefit._options.groups import ReadOptions
from surefit._utils.errors import SurefitError, did_you_mean, quoted
from surefit._utils.formatting import counted

# A time or a duration is stored as a moment soon after the calendar's day zero.
_EARLY = r"^(189|190)\d-\d\d-\d\d \d\d:"
_LONGEST_DAYS = 1500


def read_workbook(
    whole: Path | bytes, reading: ReadOptions, expected: Collection[str], read_log: ReadLog
) -> Chunks:
    import fastexcel

    data = whole.read_bytes() if isinstance(whole, Path) else whole
    sheets = survey_sheets(data, read_log.name)
    try:
        book = fastexcel.read_excel(data)
        sheet, cells = _choose_sheet(book, reading, expected, read_log)
        xml = sheets.get(sheet, SheetXml())
        return _table(partial(_load, book, sheet), cells, xml, reading, expected, read_log)
    except (fastexcel.FastExcelError, pl.exceptions.PanicException) as error:
        raise damaged(read_log.name, error) from None


def _load(book: Any, sheet: str, skip: int, **options: Any) -> pl.DataFrame:
    """The columns are named by their positions on the sheet."""
    # fastexcel would log a line for each empty column.
    logging.getLogger("fastexcel.types.dtype").setLevel(logging.ERROR)
    loaded = book.load_sheet(sheet, header_row=None, skip_rows=skip, **options)
    if not (loaded.height and loaded.width):
        return pl.DataFrame()
    return pl.DataFrame(loaded).rename(
        {c.name: str(c.absolute_index) for c in loaded.selected_columns}
    )


def _head(cells: pl.DataFrame) -> list[Row]:
    rows = cells.head(HEAD_ROWS).iter_rows()
    return [[(cell or "").removesuffix(" 00:00:00") for cell in row] for row in rows]


def _choose_sheet(
    book: Any, reading: ReadOptions, expected: Collection[str], read_log: ReadLog
) -> tuple[str, pl.DataFrame]:
    """The sheet that was named; or else the first visible one with a table, not just notes."""
    names: list[str] = book.sheet_names
    if reading.sheet is not None:
        sheet = _named_sheet(reading.sheet, names, read_log.name)
        return sheet, _load(book, sheet, 0, dtypes="string")
    peeks = (book.load_sheet(name, n_rows=0, dtypes="string") for name in names)
    shown = [peek.name for peek in peeks if peek.visible == "visible"]
    heads = {name: _load(book, name, 0, dtypes="string", n_rows=HEAD_ROWS) for name in shown}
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
    load: Callable[..., pl.DataFrame],
    cells: pl.DataFrame,
    xml: SheetXml,
    reading: ReadOptions,
    expected: Collection[str],
    read_log: ReadLog,
) -> Chunks:
    skip = reading.skip_rows or 0
    layout = find_layout(_head(cells[skip:]), reading, expected, read_log)
    start = skip + layout.start
    body, numbers = _exact(cells[start:], partial(load, start))
    body.columns = layout.names
    frame = pl.concat(trim([body], layout, reading, read_log))
    footer = {start + i for i in range(frame.height, body.height) if any(body.row(i))}
    xml.check_formulas(lambda row: row >= start and row not in footer, read_log.name)
    if errors := xml.errors():
        read_log.remark(
            f"the sheet has {counted(errors, 'cell')} with an error such as #DIV/0! or #N/A. "
            "Those in the table are read as missing."
        )
    # Stored numbers must not be read by the rules for text, where 1.234 can be a thousand.
    for j in numbers:
        frame.replace_column(j, _stored_numbers(frame.to_series(j)))
    shown = xml.percent_columns(start)
    percents = frozenset(layout.names[j] for j in numbers if int(cells.columns[j]) in shown)
    return Chunks(iter([frame]), named=layout.header is not None, percents=percents)


def _exact(body: pl.DataFrame, load: Callable[..., pl.DataFrame]) -> tuple[pl.DataFrame, list[int]]:
    """The cells as text that loses nothing, and the positions of the columns of stored numbers."""
    if not body.height:
        return body, []
    stored = cache(lambda dtype: load(dtypes=dtype))
    timed = [j for j, text in enumerate(body) if text.str.contains(_EARLY).any()]
    # The reader finds no type for durations among other cells.
    typed = load(schema_sample_rows=None, dtypes={f"__UNNAMED__{j}": "string" for j in timed})
    numbers = [j for j, dtype in enumerate(typed.dtypes) if dtype.is_numeric()]
    columns = []
    for j, text in enumerate(body):
        if (rounded := text.cast(pl.Float64, strict=False)).count():
            # As text, the reader rounds numbers to nine decimals.
            exact = (typed if j in numbers else stored("float")).to_series(j).cast(pl.Float64)
            text = exact.cast(pl.String).zip_with((exact != rounded).fill_null(False), text)
        if j in timed:
            text = _with_durations(text, stored("duration").to_series(j))
        columns.append(text.str.replace(r"^(\d{4}-\d\d-\d\d) 00:00:00$", "$1").alias(str(j)))
    return pl.DataFrame(columns), numbers


def _with_durations(text: pl.Series, spans: pl.Series) -> pl.Series:
    """Times and durations as text such as 43:30:00, unless the column holds real dates."""
    has_dates = not (spans.dt.total_days() < _LONGEST_DAYS).all()
    is_span = spans.dt.total_days() < (1 if has_dates else _LONGEST_DAYS)

    def written(milliseconds: int) -> str:
        minutes, rest = divmod(abs(milliseconds), 60_000)
        clock = f"{minutes // 60:02}:{minutes % 60:02}:{rest / 1000:06.3f}".removesuffix(".000")
        return "-" * (milliseconds < 0) + clock

    clocks = [written(span or 0) for span in spans.dt.total_milliseconds()]
    return pl.Series(clocks).zip_with(is_span.fill_null(False), text)


def _stored_numbers(text: pl.Series) -> pl.Series:
    for dtype in (pl.Int64, pl.Float64):
        numbers = text.cast(dtype, strict=False)
        if numbers.null_count() == text.null_count():
            return plain_series(numbers)
    return text
