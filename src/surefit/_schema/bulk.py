"""Casting many cells of one plain form at once. Any other form is left for the parser."""

import math
import re
from collections.abc import Collection, Mapping
from itertools import product

import numpy as np
import polars as pl

from surefit._io.read_log import ReadLog
from surefit._parsing.cells import blank, without
from surefit._parsing.numbers import OTHER_MARK, numeral_pattern
from surefit._parsing.words import MISSING_VALUE
from surefit._schema.columns import Spelling
from surefit._schema.conventions import Conventions

_WHOLE = re.compile(r"-?(0|[1-9][0-9]{0,17})")
_FRACTION = re.compile(r"-?((0|[1-9][0-9]{0,17})(\.[0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]+)?")
_MAYBE_THOUSANDS = r"^-?([1-9][0-9]{0,2}\.[0-9]{3}|[0-9]{1,3})$"
_HEAD_ROWS = 12
_LONG_COLUMN = 5000
_LARGEST_EXACT = 2.0**53
_TIMES = (
    "",
    "T%H:%M:%S%.f",
    " %H:%M:%S%.f",
    " %H:%M",
    "T%H:%M:%S%.f%#z",
    " %H:%M:%S%.f%#z",
    " %I:%M:%S %p",
    " %I:%M %p",
)


def is_long_and_varied(text: pl.Series) -> bool:
    is_long = text.dtype == pl.String and len(text) > _LONG_COLUMN
    return is_long and text.gather_every(len(text) // _LONG_COLUMN).n_unique() > _LONG_COLUMN / 2


def cast_numbers(
    text: pl.Series, sample: pl.Series, read: pl.Series, spelling: Spelling
) -> pl.Series | None:
    """The cells that are a numeral with at most the column's unit, such as $1,200.50."""
    mark, unit = spelling.decimal, pl.escape_regex(spelling.unit)
    dress = f"(?:{unit})?" if spelling.unit != "%" else "%"
    form = rf"^-?(?:{unit})?{numeral_pattern(mark)} ?{dress}$"
    marks = [*filter(None, [spelling.unit]), OTHER_MARK[mark], " ", "'", mark]
    digits = blank(text, ~text.str.contains(form)).str.replace_many(
        marks, [""] * (len(marks) - 1) + ["."]
    )
    numbers = digits.cast(read.dtype, strict=False)
    return (numbers * spelling.percent).round_sig_figs(14) if spelling.unit == "%" else numbers


def cast_dates(
    text: pl.Series, sample: pl.Series, read: pl.Series, spelling: Spelling
) -> pl.Series | None:
    """The cells in a format under which polars reads most of the `sample` as it was `read`."""
    order = "%d{0}%m{0}%Y" if spelling.day_first else "%m{0}%d{0}%Y"
    days = ["%Y-%m-%d", "%Y/%m/%d", *map(order.format, "/.-")]
    formats = (
        [spelling.date_format] if spelling.date_format else map("".join, product(days, _TIMES))
    )
    for format in formats:
        moments = _moments(sample, format)
        if 2 * moments.count() > len(sample) and (moments == read).all():
            return _moments(text, format)
    return None


def _moments(text: pl.Series, format: str) -> pl.Series:
    try:
        moments = text.str.to_datetime(format, time_unit="us", strict=False, cache=False)
    except pl.exceptions.PolarsError:
        return pl.Series(dtype=pl.Int64)
    # "%Y" also takes the 24 of 1/2/24, and years with a sign.
    return blank(moments.to_physical(), ~moments.dt.year().is_between(100, 9999))


def with_plain_numbers(
    frame: pl.DataFrame, names: Collection[str], conventions: Conventions, read_log: ReadLog
) -> pl.DataFrame:
    """The frame, with those of the named columns cast whose cells are all plain numbers.

    That loses nothing which a closer look could need, so it is safe on one chunk at a time, and
    the text of a large file is never in memory at once.
    """
    if conventions.reading.decimal == "," or not frame.height:
        return frame
    columns = dict(zip(frame.columns, frame.get_columns(), strict=True))
    heads = zip(*frame.head(_HEAD_ROWS).rows(), strict=True)
    dtypes = {
        name: _likely_type(head, series)
        for (name, series), head in zip(columns.items(), heads, strict=True)
        if name in names and series.dtype == pl.String
    }
    for dtype in (pl.Int64, pl.Float64):
        texts = {name: columns[name] for name in dtypes if dtypes[name] is dtype}
        for name, numbers in _cast_together(texts, dtype).items():
            if (found := _checked(numbers, texts[name], conventions, read_log)) is not None:
                columns[name] = found.alias(name)
    return pl.DataFrame(list(columns.values()))


def _cast_together(
    texts: Mapping[str, pl.Series], dtype: type[pl.DataType]
) -> dict[str, pl.Series]:
    """Less the columns of codes such as 007.

    Tall columns are cast side by side, on all cores. Short ones are put end to end, since each
    column of a query has a fixed cost.
    """
    if not texts:
        return {}
    parts, text = list(texts.values()), pl.all()
    height = len(parts[0])
    is_short = height < len(parts)
    frame = pl.DataFrame([pl.concat(parts, rechunk=False)] if is_short else parts)
    numbers = frame.select(text.cast(dtype, strict=False)).get_columns()
    numbers = [each.fill_nan(None) if math.isnan(each.sum()) else each for each in numbers]
    if is_short:
        whole = numbers[0].rechunk()
        numbers = [whole.slice(j * height, height) for j in range(len(parts))]
    are_codes = np.zeros(len(parts), dtype=bool)
    if dtype is pl.Int64:
        is_code = text.str.starts_with("0") & (text.str.len_bytes() > 1)
        flags = frame.select((is_code & ~text.str.starts_with("0.")).fill_null(False))
        are_codes[:] = flags.to_numpy().T.reshape(len(parts), height).any(axis=1)
    return {n: each for n, each, code in zip(texts, numbers, are_codes, strict=True) if not code}


def _likely_type(cells: Collection[str | None], text: pl.Series) -> type[pl.DataType] | None:
    present = [cell for cell in cells if cell and cell not in MISSING_VALUE]
    if not present:
        present = text.filter(~text.is_in(["", *MISSING_VALUE])).head(_HEAD_ROWS).to_list()
    if not present or not all(map(_FRACTION.fullmatch, present)):
        return None
    return pl.Int64 if all(map(_WHOLE.fullmatch, present)) else pl.Float64


def _checked(
    numbers: pl.Series, text: pl.Series, conventions: Conventions, read_log: ReadLog
) -> pl.Series | None:
    """The numbers if they are all that the text says, and else nothing."""
    spelt: dict[str, int] = {}
    if numbers.null_count() > text.null_count():
        own = conventions.reading.missing
        failed = text.filter(numbers.is_null() & (text != ""))
        failed, spelt = without(failed, MISSING_VALUE if own is None else own)
        if failed.count() and numbers.dtype == pl.Int64:
            floats = text.cast(pl.Float64, strict=False).fill_nan(None)
            is_exact = not (floats.abs().is_between(_LARGEST_EXACT, 1e300)).any()
            return _checked(floats, text, conventions, read_log) if is_exact else None
        if failed.count():
            return None
    may_be_thousands = numbers.dtype == pl.Float64 and not conventions.points_are_decimal()
    if may_be_thousands and text.filter(numbers.is_not_null()).str.contains(_MAYBE_THOUSANDS).all():
        return None
    read_log.spelt_missing(text.name, spelt)
    return numbers
