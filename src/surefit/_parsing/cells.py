"""Small operations on a column of text."""

from collections.abc import Collection

import numpy as np
import polars as pl

from surefit._parsing.words import PADDING, SHIELDED, text_of

_SAMPLE_ROWS = 400
_LONG_COLUMN = 20_000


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


def distinct_if_few(text: pl.Series) -> pl.Series:
    """The distinct values of a long column that repeats them, to be checked in its place."""
    head = text.head(_LONG_COLUMN)
    is_repetitive = len(text) > _LONG_COLUMN and head.n_unique() < 0.8 * _LONG_COLUMN
    return text.unique(maintain_order=True) if is_repetitive else text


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
    counts = text.filter(found).alias("text").value_counts()
    return blank(text, found), dict(sorted(counts.iter_rows()))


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
    if series.null_count() == len(series):
        return series.cast(pl.String)
    if series.dtype == pl.Float32:
        series = series.cast(pl.String).cast(pl.Float64)
    distinct = series.drop_nulls().unique()
    texts = pl.Series([text_of(value) for value in distinct], dtype=pl.String)
    return series.replace_strict(distinct, texts, default=None, return_dtype=pl.String)


def first_rows(text: pl.Series, where: pl.Series, offset: int) -> dict[int, object]:
    """The first few cells where `where` is true, by their position in the whole table."""
    return {offset + row: text[row] for row in where.arg_true().head(3)}
