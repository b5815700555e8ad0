"""The columns of new rows that are in memory, taken as they are, without a polars frame."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from surefit._io.column_names import unique_names
from surefit._io.frames import check_lengths, columns_of, is_pandas, to_series
from surefit._io.read_log import ReadLog
from surefit._parsing.cells import Cells
from surefit._schema.columns import Column

_FEW_ROWS = 64
_SINGLE = frozenset((float, int, str, bool, type(None)))
_LIST_KINDS = ("tags", "vector")


def as_model_takes(source: Any, columns: Sequence[Column]) -> Any:
    """A matrix, dense or sparse, in the shape of the model's columns: one vector, or many."""
    is_one_vector = len(columns) == 1 and columns[0].kind == "vector"
    if hasattr(source, "tocsr") and not is_one_vector:
        return source.toarray()
    if is_one_vector and isinstance(source, np.ndarray) and source.ndim == 2:
        return {columns[0].name: list(source)} if source.dtype.kind in "biuf" else source
    return source


def cells_by_exact_name(source: Any, columns: Sequence[Column]) -> list[Cells] | None:
    """The model's columns, from a few records that have each under its own name."""
    if type(source) is dict and _is_one_row(source, columns):
        source = [source]
    elif is_pandas(source, "DataFrame") and len(source) <= _FEW_ROWS and source.columns.is_unique:
        names = source.columns.tolist()
        source = [dict(zip(names, row, strict=True)) for row in source.to_numpy(object).tolist()]
    if type(source) is not list or set(map(type, source)) != {dict} or not columns:
        return None
    try:
        return [[record[column.name] for record in source] for column in columns]
    except KeyError:
        return None


def _is_one_row(source: dict[Any, Any], columns: Sequence[Column]) -> bool:
    if _SINGLE.issuperset(map(type, source.values())):
        return True
    listed = {column.name: column.kind for column in columns if column.kind in _LIST_KINDS}
    others = [value for name, value in source.items() if name not in listed]
    if others:
        return all(isinstance(value, str) or not hasattr(value, "__len__") for value in others)
    vectors = (source[name] for name, kind in listed.items() if kind == "vector" and name in source)
    return any(len(vector) and isinstance(vector[0], int | float | np.number) for vector in vectors)


def named_columns(source: Any, read_log: ReadLog) -> tuple[dict[str, Any], bool]:
    """Every column in whatever form it has, and whether the source gave the names."""
    given, columns, named = columns_of(source, read_log.name)
    found = dict(zip(unique_names(given, read_log), columns, strict=True))
    check_lengths(found)
    return found, named


def cells_of(name: str, column: Any) -> Cells:
    if is_pandas(column, "Series"):
        column = column.dt.to_timestamp() if column.dtype.name.startswith("period") else column
        is_plain = isinstance(column.dtype, np.dtype)
        column = column.to_numpy() if is_plain else column.to_numpy(dtype=object, na_value=None)
    if isinstance(column, np.ndarray):
        is_plain = column.ndim == 1 and column.dtype.kind in "biufMm"
        return column if is_plain and not np.ma.isMaskedArray(column) else column.tolist()
    if isinstance(column, list | tuple):
        return list(column)
    is_short = isinstance(column, pl.Series) and len(column) <= _FEW_ROWS
    return column.to_list() if is_short and column.dtype != pl.Float32 else to_series(name, column)
