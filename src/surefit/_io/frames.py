"""Tables that are already in memory, as polars frames of a few plain types."""

import datetime
import hashlib
import math
import numbers
import sys
from collections.abc import Collection, Iterable, Mapping, Sequence
from decimal import Decimal
from typing import Any

import numpy as np
import polars as pl

from surefit._io import limits
from surefit._io.chunks import Chunks
from surefit._io.column_names import fold_name, unique_names
from surefit._io.read_log import ReadLog
from surefit._parsing.dates import days_since_1970
from surefit._parsing.lists import packed_rows
from surefit._parsing.words import is_absent, naive_utc, text_of
from surefit._utils.errors import SurefitError

# What pandas' own `reset_index` calls an index without a name.
INDEX_NAME = "index"
_FORMS = "a path, a polars or pandas frame, an Arrow table, a list of dicts or a dict of lists"
_INT64 = range(-(2**63), 2**63)
_MOST_NESTING = 5
_SLICE_ROWS = 2**16


def read_frame(source: Any, read_log: ReadLog, wanted: Collection[str] = ()) -> Chunks:
    """Any table in memory. With `wanted`, columns with quite other names may be left out."""
    given, columns, named = columns_of(source, read_log.name)
    limits.check_width(len(given), read_log.name)
    pairs = list(zip(unique_names(given, read_log), columns, strict=True))
    if wanted and named and len(pairs) > len(wanted):
        folded = set(map(fold_name, wanted))
        near = [pair for pair in pairs if fold_name(pair[0]) in folded]
        pairs = near if len(near) >= len(wanted) else pairs
    series = [to_series(name, column) for name, column in pairs]
    check_lengths(dict(pairs))
    categories = frozenset(name for name, column in pairs if _is_categorical(column))
    return Chunks(iter([pl.DataFrame(series)]), named=named, categories=categories, typed=True)


def check_lengths(columns: Mapping[str, Any]) -> None:
    lengths = {name: len(column) for name, column in columns.items()}
    if len(set(lengths.values())) > 1:
        short, long = min(lengths, key=lengths.__getitem__), max(lengths, key=lengths.__getitem__)
        raise SurefitError(
            f'The columns differ in length: "{short}" has {lengths[short]:,} values and '
            f'"{long}" has {lengths[long]:,}. Give every column a value for each row.'
        )


def from_records(records: Sequence[Mapping[Any, Any]], name: str) -> pl.DataFrame:
    keys, columns = _record_columns(records, name)
    return pl.DataFrame(
        [_from_values(*pair) for pair in zip(unique_names(keys), columns, strict=True)]
    )


def from_rows(rows: Sequence[Sequence[Any]], names: list[str], read_log: ReadLog) -> pl.DataFrame:
    columns = zip(*rows, strict=True) if rows else [()] * len(names)
    pairs = zip(unique_names(names, read_log), map(list, columns), strict=True)
    return pl.DataFrame([_from_values(*pair) for pair in pairs])


def is_pandas(source: Any, kind: str) -> bool:
    pandas = sys.modules.get("pandas")
    return pandas is not None and isinstance(source, getattr(pandas, kind))


def index_columns(frame: Any) -> dict[Any, Any]:
    """The levels of a pandas index that are columns: those with a name, and those of dates."""
    found = {}
    for level in map(frame.index.get_level_values, range(frame.index.nlevels)):
        is_dates = level.inferred_type.startswith(("date", "period"))
        name = INDEX_NAME if level.name is None and is_dates else level.name
        if name is not None and name not in frame.columns:
            found[name] = level.to_series()
    return found


def _is_column(value: Any) -> bool:
    is_single = isinstance(value, str | bytes | Mapping) or getattr(value, "ndim", 1) == 0
    return hasattr(value, "__len__") and not is_single


def _is_categorical(column: Any) -> bool:
    if isinstance(column, pl.Series):
        return isinstance(column.dtype, pl.Categorical | pl.Enum)
    declared = getattr(column, "dtype", None) if hasattr(column, "iloc") else None
    return str(declared or getattr(column, "type", "")).startswith(("category", "dictionary"))


def columns_of(source: Any, name: str) -> tuple[list[Any], list[Any], bool]:
    """The names, the columns in whatever form they have, and whether the source gave the names."""
    if isinstance(source, pl.LazyFrame):
        source = source.collect()
    if isinstance(source, pl.DataFrame):
        return source.columns, source.get_columns(), True
    if is_pandas(source, "DataFrame"):
        pairs = [*index_columns(source).items(), *source.items()]
        return [name for name, _ in pairs], [column for _, column in pairs], True
    if hasattr(source, "column_names") and hasattr(source, "columns"):
        return source.column_names, source.columns, True
    if is_pandas(source, "Series"):
        # A row taken from a frame, as by `frame.iloc[0]`.
        return list(source.index), [[value] for value in source], True
    if isinstance(source, Mapping):
        if source and all(map(_is_column, source.values())):
            return list(source), list(source.values()), True
        return *_record_columns([_single_row(source)], name), True
    if hasattr(source, "__arrow_c_stream__") and not isinstance(source, pl.Series):
        return columns_of(pl.DataFrame(source), name)
    return _columns_of_rows(source, name)


def _single_row(source: Mapping[Any, Any]) -> Mapping[Any, Any]:
    lists = [key for key, value in source.items() if _is_column(value)]
    if len(lists) > len(source) / 2:
        single = next(key for key in source if key not in lists)
        raise SurefitError(
            f'"{lists[0]}" holds a list but "{single}" a single value. Give a list for every '
            "column, or single values for one row."
        )
    return source


def _columns_of_rows(source: Any, name: str) -> tuple[list[Any], list[Any], bool]:
    if hasattr(source, "tocsr"):
        # One column of vectors, which stay sparse.
        return ["x"], [packed_rows(source)], False
    if hasattr(source, "__array__"):
        source = np.asanyarray(source)
    elif isinstance(source, Iterable) and not isinstance(source, bytes | bytearray):
        rows = [row._asdict() if hasattr(row, "_asdict") else row for row in source]
        if all(isinstance(row, Mapping) for row in rows):
            return *_record_columns(rows, name), True
        if not all(map(_is_column, rows)) or len(set(map(len, rows))) > 1:
            raise SurefitError("Each row of a list must be a dict, or else lists of one length.")
        return [f"x{j}" for j in range(len(rows[0]))], list(zip(*rows, strict=True)), False
    else:
        raise SurefitError(f"A table cannot be {type(source).__name__}. Give {_FORMS}.")
    if source.dtype.names:
        return list(source.dtype.names), [source[key].ravel() for key in source.dtype.names], True
    if source.ndim != 2:
        raise SurefitError(
            f"An array must have two dimensions, rows and columns; this has shape {source.shape}. "
            "Reshape your data: array.reshape(1, -1) is one row, array.reshape(-1, 1) one column."
        )
    source = source if np.ma.isMaskedArray(source) else np.asarray(source)
    return [f"x{j}" for j in range(source.shape[1])], list(source.T), False


def _record_columns(records: Sequence[Mapping[Any, Any]], name: str) -> tuple[list[Any], list[Any]]:
    # The fullest record gives the order, so that it does not turn on which keys the first lacks.
    fullest = max(records, key=len, default={})
    keys = list(dict.fromkeys(key for record in (fullest, *records) for key in record))
    limits.check_width(len(keys), name)
    columns: dict[Any, list[Any]] = {}
    for key in keys:
        columns.update(_flattened(key, [record.get(key) for record in records], _MOST_NESTING))
        limits.check_width(len(columns), name)
    return list(columns), list(columns.values())


def _flattened(key: Any, values: list[Any], depth: int) -> Iterable[tuple[Any, list[Any]]]:
    """{"a": {"b": 1}} gives a column "a.b"."""
    if depth and all(value is None or isinstance(value, dict) for value in values) and any(values):
        for inner in dict.fromkeys(inner for value in values for inner in value or ()):
            below = [value.get(inner) if value else None for value in values]
            yield from _flattened(f"{key}.{inner}", below, depth - 1)
    else:
        yield key, values


def to_series(name: str, column: Any) -> pl.Series:
    if isinstance(column, pl.Series):
        return plain_series(column.alias(name))
    if is_pandas(column, "Series"):
        return _from_pandas(name, column)
    if isinstance(column, np.ndarray):
        return _from_array(name, column)
    if hasattr(column, "__arrow_c_stream__") or hasattr(column, "__arrow_c_array__"):
        return plain_series(pl.Series(column).alias(name))
    return _from_values(name, list(column))


def _from_pandas(name: str, column: Any) -> pl.Series:
    """Goes through NumPy, since polars' own way needs pyarrow."""
    if isinstance(column.dtype, np.dtype):
        return _from_array(name, column.to_numpy())
    if column.dtype.name == "category":
        codes = column.cat.codes.to_numpy().astype(np.int64)
        levels = _from_pandas(name, column.cat.categories.to_series())
        return levels.extend_constant(None, 1).gather(np.where(codes < 0, len(levels), codes))
    dtype = getattr(column.dtype, "numpy_dtype", np.dtype(object))
    if dtype.kind in "biuf":
        values = pl.Series(name, column.to_numpy(dtype=dtype, na_value=dtype.type(0)))
        absent = np.flatnonzero(column.isna().to_numpy())
        return plain_series(values.clone().scatter(absent, None) if len(absent) else values)
    if getattr(column.dtype, "tz", None):
        return _from_array(name, column.dt.tz_convert(None).to_numpy())
    if column.dtype.name.startswith("period"):
        return _from_array(name, column.dt.to_timestamp().to_numpy())
    return _from_values(name, column.to_numpy(dtype=object, na_value=None).tolist())


def _from_array(name: str, array: Any) -> pl.Series:
    if array.dtype.kind == "c":
        raise SurefitError(f'Complex data not supported: "{name}" must hold real numbers.')
    if array.ndim != 1 or np.ma.isMaskedArray(array) or array.dtype.kind not in "biufMm":
        return _from_values(name, array.tolist())
    if array.dtype.kind in "Mm":
        array = array.astype(f"{array.dtype.kind}8[us]")
    elif array.dtype.kind == "f" and array.dtype.itemsize not in (4, 8):
        array = array.astype(np.float64)
    native = np.ascontiguousarray(array, dtype=array.dtype.newbyteorder("="))
    return plain_series(pl.Series(name, native))


def _from_values(name: str, values: list[Any]) -> pl.Series:
    """Python objects: of one plain type if they all fit it, and else as text."""
    kinds = set(map(type, values)) - {type(None)}
    if kinds == {float}:
        return plain_series(pl.Series(name, values, dtype=pl.Float64))
    if not kinds <= {str, int, bool}:
        values = [None if is_absent(value) else _builtin(value) for value in values]
        kinds = set(map(type, values)) - {type(None)}
    if kinds == {bool}:
        return pl.Series(name, values, dtype=pl.Boolean)
    if kinds and kinds <= {int, float} and all(v in _INT64 for v in values if type(v) is int):
        dtype = pl.Int64 if kinds == {int} else pl.Float64
        return pl.Series(name, values, dtype=dtype, strict=False)
    if kinds in ({datetime.date}, {datetime.datetime}, {datetime.time}):
        return plain_series(pl.Series(name, values))
    texts = values if kinds <= {str} else [None if v is None else text_of(v) for v in values]
    try:
        return pl.Series(name, texts, dtype=pl.String)
    except (UnicodeError, TypeError):
        # Half of a surrogate pair, as JSON cut in mid-character leaves.
        texts = [text and text.encode(errors="replace").decode() for text in texts]
        return pl.Series(name, texts, dtype=pl.String)


def _builtin(value: Any) -> Any:
    if isinstance(value, np.datetime64 | np.timedelta64):
        value = value.astype(f"{value.dtype.kind}8[us]")
    if isinstance(value, np.generic | np.ndarray):
        value = value.tolist()
    if isinstance(value, list | tuple | set | frozenset):
        members = sorted(value, key=str) if isinstance(value, set | frozenset) else value
        return [None if is_absent(member) else _builtin(member) for member in members]
    if isinstance(value, datetime.datetime):
        moment = naive_utc(value)
        return datetime.datetime.combine(moment.date(), moment.time())
    if isinstance(value, datetime.timedelta):
        return value.total_seconds()
    if isinstance(value, Decimal) and value.as_tuple().exponent == 0:
        # A database's long keys would lose digits as floats.
        return int(value)
    if isinstance(value, numbers.Real | Decimal) and not isinstance(value, int):
        return float(value)
    return value


def plain_series(series: pl.Series) -> pl.Series:
    """The series as numbers, Booleans, dates, times or text, with NaN as null."""
    dtype = series.dtype
    if dtype in (pl.Float64, pl.Float32):
        # A sum is the quickest way to learn that there is no NaN.
        return series.fill_nan(None) if math.isnan(series.sum()) else series
    if dtype in (pl.String, pl.Int64, pl.Boolean, pl.Date, pl.Time) or dtype.is_integer():
        return series
    if dtype.is_numeric():
        # Through text, so that a decimal becomes the float that a file would give.
        return series.cast(pl.String).cast(pl.Float64).fill_nan(None)
    if isinstance(dtype, pl.Datetime):
        if dtype.time_zone:
            series = series.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
        return series.cast(pl.Datetime("us"))
    if isinstance(dtype, pl.Duration):
        return series.dt.total_microseconds() / 1e6
    if isinstance(dtype, pl.Categorical | pl.Enum | pl.Null):
        return series.cast(pl.String)
    return _from_values(series.name, series.to_list())


def fingerprint(frame: pl.DataFrame) -> str:
    """A short digest of a table's names and values, whatever types or versions hold them.

    >>> fingerprint(pl.DataFrame({"a": [1, None]})) == fingerprint(pl.DataFrame({"a": [1.0, None]}))
    True
    """
    digest = hashlib.sha256(repr(frame.shape).encode())
    for series in frame:
        digest.update(f"{len(series.name)}:{series.name}".encode())
        if series.count():
            for start in range(0, len(series), _SLICE_ROWS):
                digest.update(_bytes_of(series.slice(start, _SLICE_ROWS)))
    return digest.hexdigest()[:32]


def _bytes_of(series: pl.Series) -> bytes:
    if series.dtype in (pl.Date, pl.Datetime):
        values = days_since_1970(series.cast(pl.Datetime("us")))
    elif series.dtype.is_numeric():
        values = series.cast(pl.Float64).to_numpy()
    else:
        text = series.cast(pl.String)
        lengths = text.str.len_bytes().cast(pl.Int64).fill_null(-1).to_numpy()
        joined: str = text.str.join("").item()
        return lengths.astype("<i8").tobytes() + joined.encode()
    # NaN has many bit patterns, and zero has two.
    return np.where(np.isnan(values), np.nan, values + 0.0).astype("<f8").tobytes()
