"""Reading Parquet and Arrow files, a slice at a time."""

import io
from collections.abc import Iterator
from pathlib import Path

import polars as pl

from surefit._io import limits
from surefit._io.chunks import Chunks
from surefit._io.column_names import unique_names
from surefit._io.containers import damaged
from surefit._io.frames import INDEX_NAME, plain_series

_CHUNK_CELLS = 4_000_000
_FAULTS = (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError)
# Where pandas stores an index that has no name. As in a frame, only one of dates is a column.
_PANDAS_INDEX = "__index_level_"


def read_columnar(format: str, whole: Path | bytes, name: str) -> Chunks:
    try:
        table = _scan(format, whole)
        schema = table.collect_schema()
    except _FAULTS as error:
        raise damaged(name, error) from None
    limits.check_width(len(schema), name)
    pairs = zip(unique_names(schema), schema.dtypes(), strict=True)
    categories = frozenset(n for n, dtype in pairs if isinstance(dtype, pl.Categorical | pl.Enum))
    return Chunks(_slices(table, len(schema), name), categories=categories, typed=True)


def _scan(format: str, whole: Path | bytes) -> pl.LazyFrame:
    source = whole if isinstance(whole, Path) else io.BytesIO(whole)
    if format == "parquet":
        return pl.scan_parquet(source, glob=False, hive_partitioning=False)
    if format == "arrow":
        return pl.scan_ipc(source, glob=False, hive_partitioning=False)
    return pl.read_ipc_stream(source).lazy()


def _slices(table: pl.LazyFrame, width: int, name: str) -> Iterator[pl.DataFrame]:
    start, rows = 0, min(250_000, max(1_000, _CHUNK_CELLS // max(width, 1)))
    while True:
        try:
            frame = table.slice(start, rows).collect()
        except _FAULTS as error:
            raise damaged(name, error) from None
        frame.columns = unique_names(frame.columns)
        kept = [series for series in frame if not series.name.startswith(_PANDAS_INDEX)]
        dates = [
            s
            for s in frame
            if s.name.startswith(_PANDAS_INDEX) and s.dtype in (pl.Date, pl.Datetime)
        ]
        if dates and INDEX_NAME not in frame.columns:
            kept.insert(0, dates[0].alias(INDEX_NAME))
        yield pl.DataFrame([plain_series(series) for series in kept])
        if frame.height < rows:
            return
        start += rows
