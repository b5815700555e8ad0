"""The apostrophe that keeps a spreadsheet from running a CSV file's text as a formula."""

from collections.abc import Callable

import polars as pl

# Text that has apostrophes already gets one more, so that taking one off restores any text.
_FORMULA = r"^'*(?:\s*[-=+@]|[\t\r])"
# A sign before a mere number, or standing alone, starts no formula.
_HARMLESS = r"^'*\s*(?:[-+]+|[-+][$€£¥]?[0-9.,' ]+(?:[eE][-+]?[0-9]+)? ?[%$€£¥]?|[-+]inf)\s*$"


def shielded(frame: pl.DataFrame) -> pl.DataFrame:
    """With an apostrophe before each name and cell that looks like a formula.

    >>> shielded(pl.DataFrame({"test": ["+ve", "-1"]}))["test"].to_list()
    ["'+ve", '-1']
    """
    names = _change_risky(pl.Series(frame.columns, dtype=pl.String), lambda text: "'" + text)
    columns = [_change_risky(series, lambda text: "'" + text) for series in frame]
    return pl.DataFrame([series.alias(name) for series, name in zip(columns, names, strict=True)])


def unshielded(series: pl.Series) -> pl.Series:
    """The text as it was before `shielded`."""
    is_marked = series.str.starts_with("'").any()
    return _change_risky(series, lambda text: text.str.strip_prefix("'")) if is_marked else series


def _change_risky(series: pl.Series, change: Callable[[pl.Series], pl.Series]) -> pl.Series:
    if series.dtype != pl.String:
        return series
    risky = (series.str.contains(_FORMULA) & ~series.str.contains(_HARMLESS)).fill_null(False)
    return change(series).zip_with(risky, series).alias(series.name) if risky.any() else series
