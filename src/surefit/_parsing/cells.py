"""Small operations on a column of cells."""

from collections.abc import Collection
from typing import Any

import numpy as np
import polars as pl

from surefit._parsing.words import PADDING, SHIELDED, text_of
from surefit._utils.arrays import Ints, Values

# Lists and arrays are read without polars, whose threads do not survive a fork.
Cells = list[Any] | Values | pl.Series
_SAMPLE_ROWS = 400
_FEW_CELLS = 16


class Distinct:
    """A column as its distinct `values`, so that each is parsed once, and the `codes` of its rows.

    A short column is its own values, and has no codes.
    """

    def __init__(self, cells: Cells) -> None:
        self.codes: Ints | None = None
        if isinstance(cells, pl.Series) and cells.dtype == pl.Float32:
            cells = cells.to_numpy()
        if isinstance(cells, pl.Series) and len(cells) > 2000 and cells.dtype == pl.String:
            distinct = cells.drop_nulls().unique(maintain_order=True)
            self.values: list[Any] = [*distinct.to_list(), None]
            codes = cells.cast(pl.Enum(distinct)).to_physical().cast(pl.Int64)
            self.codes = codes.fill_null(len(distinct)).to_numpy()
            return
        self.values = cells if isinstance(cells, list) else _as_list(cells)
        if len(self.values) > _FEW_CELLS:
            found: dict[Any, int] = {}
            try:
                places = [found.setdefault(cell, len(found)) for cell in self.values]
            except TypeError:
                return  # Lists have no hash.
            self.values, self.codes = list(found), np.array(places)

    def counts(self) -> list[int]:
        if self.codes is None:
            return [1] * len(self.values)
        counts: list[int] = np.bincount(self.codes, minlength=len(self.values)).tolist()
        return counts

    def expand(self, results: list[Any], dtype: type = float) -> Values:
        """For each row, the result for its value. As floats, None becomes NaN."""
        array: Values = np.array(results, dtype=dtype)
        return array if self.codes is None else array[self.codes]

    def find(self, positions: Collection[int], offset: int) -> tuple[int, dict[int, object]]:
        """How many rows hold the values at `positions`, and the first few by their row."""
        codes = np.arange(len(self.values)) if self.codes is None else self.codes
        rows = np.flatnonzero(np.isin(codes, list(positions)))
        return len(rows), {offset + row: self.values[codes[row]] for row in rows[:3].tolist()}


def _as_list(cells: Values | pl.Series) -> list[Any]:
    if isinstance(cells, pl.Series):
        return cells.to_list()
    if cells.dtype == np.float32:
        # Through text, so that 0.1 is the number that a file would give.
        cells = cells.astype(str).astype(float)
    elif cells.dtype.kind in "Mm":
        cells = cells.astype(f"{cells.dtype.kind}8[us]")
    values: list[Any] = cells.tolist()
    return values


def tidy(text: pl.Series) -> pl.Series:
    """As `words.tidy_text` for each cell, with null for the empty ones."""
    # Text below U+0300 is composed already, so most columns need nothing.
    if text.str.contains(r"[\r\xa0\u0300-\U0010ffff]").any():
        text = text.str.normalize("NFC").str.replace_many(["\xa0"], [" "])
        text = text.str.replace_all("\r\n?", "\n")
    text = text.str.strip_chars(PADDING)
    if text.str.starts_with('="').any():
        text = text.str.replace(SHIELDED, "$1")
    return blank(text, text == "")


def blank(series: pl.Series, where: pl.Series) -> pl.Series:
    """The series with null wherever `where` is true."""
    if not where.any():
        return series
    return pl.select(pl.when(where).then(None).otherwise(series).alias(series.name)).to_series()


def without(text: pl.Series, spellings: Collection[str]) -> tuple[pl.Series, dict[str, int]]:
    """The text with null for these spellings, and how often each was found."""
    found = text.is_in(list(spellings)) if spellings else None
    if found is None or not found.any():
        return text, {}
    return blank(text, found), dict(sorted(value_counts(text.filter(found)).items()))


def value_counts(series: pl.Series) -> dict[Any, int]:
    return dict(series.drop_nulls().alias("value").value_counts().iter_rows())


def even_sample(series: pl.Series, rows: int = _SAMPLE_ROWS) -> pl.Series:
    """Some of the values that are present, evenly from first to last."""
    present = series.drop_nulls()
    if len(present) <= rows:
        return present
    return present.gather(np.linspace(0, len(present) - 1, rows).astype(np.int64))


def as_text(series: pl.Series) -> pl.Series:
    """As `words.text_of` for each cell."""
    if series.dtype in (pl.String, pl.Boolean) or series.dtype.is_integer():
        return series.cast(pl.String)
    cells = Distinct(series)
    texts = [None if value is None or value != value else text_of(value) for value in cells.values]
    return pl.Series(series.name, cells.expand(texts, object).tolist(), dtype=pl.String)


def has_leading_zeros(text: pl.Series) -> bool:
    """Whether these are codes such as 007."""
    suspects = text.filter(text.str.starts_with("0") & (text.str.len_bytes() > 1))
    return bool(suspects.str.contains(r"^0[0-9]+$").any())
