"""Telling a column that only names its rows from one that measures something."""

import re

import numpy as np
import polars as pl

from surefit.arrays import Ints
from surefit.tables.words import listed

_FEWEST_ROWS = 10
_UNIQUE_SHARE = 0.95
_LAST_WORDS = listed("id uuid guid key no nr num number numero nummer serial rowid rownames")
_WHOLE_NAMES = listed("index idx row order obs pid uid instant record sno rownum")
# Things that may well go 1, 2, 3, ... and still explain the target.
_MEASURES = listed(
    """x t n time day days week month quarter year age hour minute second step period epoch dose
    size level rank trend feature f a b column num number numeric value amount price income score"""
)


def words_in(name: str) -> list[str]:
    """The lower-case words of a name such as "PassengerId" or "order_no"."""
    return [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name)]


def _is_named_so(name: str) -> bool:
    words = words_in(name)
    if not words:
        return name == "#"
    whole = "".join(words)
    if whole in _MEASURES:
        return False
    if words[-1] in _LAST_WORDS or words[0] in ("id", "unnamed") or whole in _WHOLE_NAMES:
        return True
    return (
        re.search(r"(user|customer|client|patient|passenger|order|item|row)id$", whole) is not None
    )


def why_identifier(series: pl.Series, positions: Ints, columns: int) -> str | None:
    """`series` holds the rows at these ascending `positions`, in a table of so many `columns`."""
    if series.count() < _FEWEST_ROWS:
        return None
    if series.dtype == pl.String:
        return "nearly every row has its own value" if _is_unique(series) else None
    if not series.dtype.is_numeric():
        return None
    if _is_named_so(series.name):
        if (series == series.floor()).all() and _is_unique(series) and not _is_amount(series):
            return "by its name, and nearly every row has its own whole number"
    elif columns > 1 and _counts_rows(series, positions):
        return "it numbers the rows"
    return None


def _is_amount(series: pl.Series) -> bool:
    """A Reynolds number, unlike an invoice number, is scattered over magnitudes."""
    values = series.drop_nulls().to_numpy()
    is_scattered = values.max() > 10 * float(values.min()) and values.max() > 100 * len(values)
    return words_in(series.name)[-1:] == ["number"] and bool(is_scattered)


def _is_unique(series: pl.Series) -> bool:
    return series.drop_nulls().n_unique() >= _UNIQUE_SHARE * series.count()


def _counts_rows(series: pl.Series, positions: Ints) -> bool:
    if series.has_nulls() or series[0] - int(positions[0]) not in (0, 1):
        return False
    # An unnamed first column is how pandas and R write their row numbers.
    if set(words_in(series.name)) & _MEASURES and series.name != "column_1":
        return False
    return bool(np.ptp(series.cast(pl.Float64).to_numpy() - positions) == 0)
