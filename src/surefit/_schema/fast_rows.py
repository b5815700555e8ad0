"""Encoding a few rows in microseconds, for a model that serves one row at a time.

It takes only values that need no parsing and no warning, and leaves all else to the general way.
"""

import datetime
import math
import re
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import polars as pl

from surefit._io.frames import is_pandas
from surefit._parsing.words import MISSING, naive_utc, text_of, tidy_text
from surefit._schema.columns import UNSEEN, Column, Rows
from surefit._utils.arrays import Values

_MOST_ROWS = 64
_NUMBERS = (float, int, bool, np.float64, np.float32, np.int64, np.int32)
_PLAIN_TYPES = (pl.String, pl.Boolean, pl.Categorical, pl.Null, pl.Date, pl.Datetime)
_EPOCH = datetime.datetime(1970, 1, 1)
_DAY = datetime.timedelta(days=1)
# Not 1.234, whose point could stand between thousands.
_PLAIN_NUMBER = re.compile(r"-?(0(\.[0-9]+)?|[1-9][0-9]{0,14}(\.([0-9]{1,2}|[0-9]{4,}))?)")


def fast_rows(source: Any, columns: Sequence[Column]) -> tuple[Rows, list[int]] | None:
    """The rows, and the positions of the categories in them that are still to be read.

    Only a category can be left on its own: how other cells are read may depend on the whole row.
    """
    if type(source) is np.ndarray:
        rows = _from_array(source, columns)
        return None if rows is None else (rows, [])
    records = _records(source)
    if not columns or not records:
        return None
    values, texts, unread = [], {}, []
    try:
        for position, column in enumerate(columns):
            if column.spelling.missing is not None:
                return None
            cells = [record[column.name] for record in records]
            if column.kind == "text":
                texts[column.name] = np.array([_text(cell) for cell in cells], dtype=object)
                cells = [None] * len(cells)
            encode = _ENCODERS[column.kind]
            values.append([math.nan if cell is None else encode(cell, column) for cell in cells])
            if column.kind == "category" and UNSEEN in values[-1]:
                unread.append(position)
    except (KeyError, ValueError, OverflowError):
        return None
    return Rows(np.array(values, dtype=np.float64).T.copy(), texts), unread


def _records(source: Any) -> list[dict[Any, Any]] | None:
    if type(source) is dict:
        return [source]
    if type(source) is list:
        return source if len(source) <= _MOST_ROWS and set(map(type, source)) == {dict} else None
    if isinstance(source, pl.DataFrame) and source.height <= _MOST_ROWS:
        is_plain = all(dtype.is_numeric() or dtype in _PLAIN_TYPES for dtype in source.dtypes)
        return source.to_dicts() if is_plain else None
    if is_pandas(source, "DataFrame") and len(source) <= _MOST_ROWS and source.columns.is_unique:
        names = source.columns.tolist()
        return [dict(zip(names, row, strict=True)) for row in source.to_numpy(object).tolist()]
    return None


def _from_array(array: Values, columns: Sequence[Column]) -> Rows | None:
    """An array of just the model's columns, all numbers, is its rows already."""
    if array.shape[1:] != (len(columns),) or array.dtype.kind not in "fiu":
        return None
    if any(column.kind != "number" or column.spelling.missing for column in columns):
        return None
    return Rows(np.array(array, dtype=np.float64, order="C"))


def _number(cell: Any, column: Column) -> float:
    if type(cell) in _NUMBERS:
        return float(cell)
    if type(cell) is not str or column.spelling.decimal != "." or column.spelling.unit:
        raise ValueError
    if cell and not _PLAIN_NUMBER.fullmatch(cell):
        raise ValueError
    return float(cell or math.nan) + 0.0


def _code(cell: Any, column: Column) -> float:
    if type(cell) is str:
        return column.lookup.exact.get(cell, UNSEEN if cell else math.nan)
    if type(cell) not in _NUMBERS:
        raise ValueError
    return math.nan if cell != cell else column.lookup.exact.get(text_of(cell), UNSEEN)


def _days(cell: Any, column: Column) -> float:
    if type(cell) is str and cell[4:5] == cell[7:8] == "-" and not column.spelling.date_format:
        cell = datetime.datetime.fromisoformat(cell)
    elif type(cell).__name__ == "Timestamp":
        cell = cell.to_pydatetime(warn=False)
    elif type(cell) is datetime.date:
        cell = datetime.datetime.combine(cell, datetime.time())
    if type(cell) is not datetime.datetime:
        raise ValueError
    return (naive_utc(cell) - _EPOCH) / _DAY


def _text(cell: Any) -> str | None:
    if cell is None:
        return None
    if type(cell) is not str or (text := tidy_text(cell)) in MISSING:
        raise ValueError
    text.encode()
    return text or None


_ENCODERS: dict[str, Callable[[Any, Column], float]] = {
    "number": _number,
    "category": _code,
    "date": _days,
    "text": _number,
}
