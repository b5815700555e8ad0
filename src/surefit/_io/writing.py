"""Writing a table as CSV, Parquet or xlsx, one batch at a time."""

import datetime
import gzip
import math
import os
import sys
import tempfile
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import IO, Any

import polars as pl

from surefit._io.chunks import common_type
from surefit._io.shielding import shielded
from surefit._parsing.words import listed
from surefit._utils.errors import SurefitError
from surefit._utils.files import PathLike, atomic_write

_UNWRITABLE = listed(".xls .xlsm .xlsb .ods .json .arrow .feather .arff .zip .bz2 .xz .surefit")
_SHEET_ROWS, _SHEET_COLUMNS, _SHEET_CELL = 1_048_575, 16_384, 32_767
_SHEET_DIGITS = 15
_TIME_FORMATS: dict[type, str] = {
    datetime.date: "yyyy-mm-dd",
    datetime.datetime: "yyyy-mm-dd hh:mm:ss",
    datetime.time: "hh:mm:ss",
}


def check_format(path: PathLike) -> None:
    if (suffix := Path(path).suffix.lower()) in _UNWRITABLE:
        raise SurefitError(f"A table cannot be written as {suffix}. Use .csv, .parquet or .xlsx.")


def write_table(
    frames: pl.DataFrame | Iterable[pl.DataFrame],
    path: PathLike | None,
    *,
    as_written: Collection[str] = (),
) -> int:
    """Write to a file, whole or not at all, or as CSV to standard output. Returns the row count.

    The format follows the file's name. Formats with types store an `as_written` column of text
    as numbers if every cell would read the same.
    """
    batches = iter([frames] if isinstance(frames, pl.DataFrame) else frames)
    if path is None or os.fspath(path) == "-":
        sys.stdout.flush()
        return _write_text(batches, sys.stdout.buffer, ".csv")
    check_format(path)
    suffixes = [suffix.lower() for suffix in Path(path).suffixes[-2:]] or [""]
    with atomic_write(path) as file:
        if suffixes[-1] in (".parquet", ".pq", ".xlsx"):
            with _spooled(batches, as_written) as (parts, rows):
                if suffixes[-1] == ".xlsx":
                    _write_sheet(parts, rows, file)
                else:
                    pl.concat(parts, parallel=False).sink_parquet(file, row_group_size=50_000)
            return rows
        if suffixes[-1] == ".gz":
            with gzip.GzipFile("", "wb", 6, file, mtime=0) as packed:
                return _write_text(batches, packed, suffixes[0])
        return _write_text(batches, file, suffixes[-1])


def _write_text(batches: Iterator[pl.DataFrame], file: Any, suffix: str) -> int:
    rows, separator = 0, "\t" if suffix == ".tsv" else ","
    for i, frame in enumerate(batches):
        if suffix in (".jsonl", ".ndjson"):
            text = frame.write_ndjson()
        else:
            text = shielded(frame).write_csv(separator=separator, include_header=i == 0)
        file.write(text.encode())
        rows += frame.height
    file.flush()
    return rows


@contextmanager
def _spooled(
    batches: Iterator[pl.DataFrame], as_written: Collection[str]
) -> Iterator[tuple[list[pl.LazyFrame], int]]:
    """The batches, parked on disk until the last has shown what type each column can have."""
    with tempfile.TemporaryDirectory(prefix="surefit-") as folder:
        paths, rows = list[Path](), 0
        seen: defaultdict[str, set[pl.DataType]] = defaultdict(set)
        for frame in batches:
            for series in frame:
                types = seen[series.name]
                if series.count() or series.dtype != pl.String:
                    types.add(_lossless_type(series) if series.name in as_written else series.dtype)
            paths.append(Path(folder, f"{len(paths)}.arrow"))
            frame.write_ipc(paths[-1], compression="lz4")
            rows += frame.height
        casts = [pl.nth(j).cast(common_type(types)) for j, types in enumerate(seen.values())]
        yield [pl.scan_ipc(path, glob=False).select(casts) for path in paths], rows


def _lossless_type(series: pl.Series) -> pl.DataType:
    if series.dtype != pl.String:
        return series.dtype
    whole, floats = (series.cast(dtype, strict=False) for dtype in (pl.Int64, pl.Float64))
    if whole.cast(pl.String).eq_missing(series).all():
        return pl.Int64()
    same = floats.cast(pl.String).eq_missing(series) | whole.cast(pl.String).eq_missing(series)
    is_exact = (floats.abs() < 10.0**_SHEET_DIGITS).all()
    return pl.Float64() if same.all() and is_exact else pl.String()


def _write_sheet(parts: list[pl.LazyFrame], rows: int, file: IO[bytes]) -> None:
    import xlsxwriter

    names = parts[0].collect_schema().names()
    if rows > _SHEET_ROWS or len(names) > _SHEET_COLUMNS:
        raise SurefitError(
            f"{rows:,} rows of {len(names):,} columns do not fit on a sheet, which holds "
            f"{_SHEET_ROWS:,} of {_SHEET_COLUMNS:,}. Write a .csv or .parquet file."
        )
    with tempfile.TemporaryDirectory(prefix="surefit-") as folder:
        options = {"constant_memory": True, "tmpdir": folder, "remove_timezone": True}
        with xlsxwriter.Workbook(file, options) as book:
            sheet = book.add_worksheet()
            sheet.freeze_panes(1, 0)
            sheet.set_column(0, max(len(names) - 1, 0), 18)
            formats = {
                kind: book.add_format({"num_format": f}) for kind, f in _TIME_FORMATS.items()
            }
            body = (row for part in parts for row in part.collect().iter_rows())
            for i, row in enumerate(chain([names], body)):
                for j, value in enumerate(row):
                    _write_cell(sheet, i, j, value, formats)


def _write_cell(sheet: Any, row: int, column: int, value: Any, formats: dict[type, Any]) -> None:
    """Never `sheet.write`, which would turn text that starts with "=" into a formula."""
    if value is None or value != value:
        return
    if isinstance(value, bool):
        sheet.write_boolean(row, column, value)
    elif type(value) in formats and getattr(value, "year", 1900) >= 1900:
        sheet.write_datetime(row, column, value, formats[type(value)])
    elif (isinstance(value, float) and math.isfinite(value)) or (
        isinstance(value, int) and abs(value) < 10**_SHEET_DIGITS
    ):
        sheet.write_number(row, column, value)
    elif len(text := str(value)) > _SHEET_CELL:
        raise SurefitError(
            f"Row {row:,} has a text of {len(text):,} characters, and a sheet's cell holds "
            f"{_SHEET_CELL:,}. Write a .csv or .parquet file."
        )
    elif text.startswith("<r>"):
        # Some versions of the writer take this for their own XML, unless it comes in pieces.
        sheet.write_rich_string(row, column, "<", "r", text[2:])
    else:
        sheet.write_string(row, column, text)
