"""The quick way to read the columns whose cells are all plain numbers, as most are.

It loses nothing that a closer look could need, so it is safe on one chunk at a time. That keeps
the text of a large file from ever being in memory at once.
"""

import re
from collections.abc import Collection

import polars as pl

from surefit._parsing.cells import without
from surefit._parsing.words import MISSING_VALUE
from surefit._schema.column_parser import ColumnParser

_WHOLE = re.compile(r"-?(0|[1-9][0-9]{0,17})")
_FRACTION = re.compile(r"-?((0|[1-9][0-9]{0,17})(\.[0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]+)?")
_MAYBE_THOUSANDS = r"^-?([1-9][0-9]{0,2}\.[0-9]{3}|[0-9]{1,3})$"
_HEAD_ROWS = 12
_LARGEST_EXACT = 2.0**53


def with_plain_numbers(
    frame: pl.DataFrame, names: Collection[str], parser: ColumnParser
) -> pl.DataFrame:
    """The frame, with those of the named columns that allow it cast to numbers."""
    if parser.reading.decimal == ",":
        return frame
    columns, head = frame.get_columns(), frame.head(_HEAD_ROWS).rows()
    dtypes = {
        j: dtype
        for j, series in enumerate(columns)
        if series.dtype == pl.String
        and series.name in names
        and (dtype := _likely_type([row[j] for row in head], series))
    }
    if not dtypes:
        return frame
    # One query for all the columns, which polars spreads over the cores.
    casts = [pl.nth(j).cast(dtype, strict=False).alias(f"n{j}") for j, dtype in dtypes.items()]
    zeros = [_is_code(pl.nth(j)).any().alias(f"z{j}") for j, t in dtypes.items() if t == pl.Int64]
    cast = frame.select(casts).get_columns()
    is_code = frame.select(zeros).row(0, named=True) if zeros else {}
    for j, numbers in zip(dtypes, cast, strict=True):
        if (
            not is_code.get(f"z{j}")
            and (found := _checked(numbers, columns[j], parser)) is not None
        ):
            columns[j] = found.alias(columns[j].name)
    return pl.DataFrame(columns)


def _likely_type(cells: list[str | None], text: pl.Series) -> type[pl.DataType] | None:
    present = [cell for cell in cells if cell and cell not in MISSING_VALUE]
    if not present:
        present = text.filter(~text.is_in(["", *MISSING_VALUE])).head(_HEAD_ROWS).to_list()
    if not present or not all(map(_FRACTION.fullmatch, present)):
        return None
    return pl.Int64 if all(map(_WHOLE.fullmatch, present)) else pl.Float64


def _is_code(text: pl.Expr) -> pl.Expr:
    return text.str.starts_with("0") & (text.str.len_bytes() > 1) & ~text.str.starts_with("0.")


def _checked(numbers: pl.Series, text: pl.Series, parser: ColumnParser) -> pl.Series | None:
    """The numbers if they are all that the text says, and else nothing."""
    spelt: dict[str, int] = {}
    if numbers.dtype == pl.Float64 and numbers.is_nan().any():
        numbers = numbers.fill_nan(None)
    if numbers.null_count() > text.null_count():
        own = parser.own_missing(None)
        failed = text.filter(numbers.is_null() & (text != ""))
        failed, spelt = without(failed, MISSING_VALUE if own is None else own)
        if failed.count() and numbers.dtype == pl.Int64:
            floats = text.cast(pl.Float64, strict=False)
            is_exact = not (floats.abs().is_between(_LARGEST_EXACT, 1e300)).any()
            return _checked(floats, text, parser) if is_exact else None
        if failed.count():
            return None
    if numbers.dtype == pl.Float64 and _may_be_thousands(text, numbers, parser):
        return None
    parser.read_log.spelt_missing(text.name, spelt)
    return numbers


def _may_be_thousands(text: pl.Series, numbers: pl.Series, parser: ColumnParser) -> bool:
    if parser.points_are_decimal():
        return False
    return bool(text.filter(numbers.is_not_null()).str.contains(_MAYBE_THOUSANDS).all())
