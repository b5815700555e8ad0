"""A short digest of a table's names and values, whatever types or library versions hold them."""

import hashlib

import numpy as np
import polars as pl

from surefit.tables.dates import days_since_1970

_SLICE_ROWS = 2**16


def fingerprint(frame: pl.DataFrame) -> str:
    """Equal for 1 and 1.0, and for a date and its midnight.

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
