"""`surefit.read`."""

from typing import Any

import polars as pl

from surefit.errors import SurefitError, did_you_mean
from surefit.options.fields import build_groups, mapping
from surefit.options.reading import ReadOptions
from surefit.tables.columns import KINDS
from surefit.tables.loading import find_column, load_table


def read(path: Any, *, types: dict[str, str] | None = None, **options: Any) -> pl.DataFrame:
    r"""Read a table as `fit` would see it.

    The format, encoding, delimiter, header, decimal mark and date order are found from the file.
    A `SurefitWarning` counts whatever is left out or turned into a missing value.

    Parameters
    ----------
    path : path, open file or table
        Delimited text, Excel, OpenDocument, Parquet, Arrow, JSON Lines or ARFF, packed or not;
        ``"-"`` for standard input; or a table in memory.
    types : dict, optional
        Column name to ``"number"``, ``"category"``, ``"date"``, ``"text"`` or ``"image"``.
    **options
        Overrides of the guesses: `sheet`, `encoding`, `delimiter`, `header`, `skip_rows`,
        `skip_footer`, `decimal`, `day_first`, `date_format` and `missing`.

    Returns
    -------
    polars.DataFrame
        Numbers, Booleans, dates, times and text, with null for every missing value.

    Examples
    --------
    >>> import io, surefit
    >>> file = io.StringIO("sold;zip;price\n31.01.2024;01067;1.234,50 €\n")
    >>> surefit.read(file).row(0)
    (datetime.date(2024, 1, 31), '01067', 1234.5)
    """
    (reading,) = build_groups([ReadOptions], options)
    kinds = _checked_types({} if types is None else types)
    frame = load_table(path, reading, types=kinds).frame
    for name in kinds:
        find_column(name, frame.columns, "in `types`")
    return frame


def _checked_types(types: Any) -> dict[str, str]:
    try:
        kinds = mapping(types)
    except ValueError as error:
        raise SurefitError(f"types cannot be {types!r}. {error}") from None
    for name, kind in kinds.items():
        if kind not in KINDS:
            raise SurefitError(
                f'"{name}" cannot have the type {kind!r}. {did_you_mean(kind, KINDS)}'
            )
    return kinds
