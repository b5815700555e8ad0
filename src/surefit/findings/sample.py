"""Capped samples, ranks and bins: what keeps the findings quick on a table of any size.

Matrices here have a row per column of the table, so that sorting runs along memory.
"""

from collections.abc import Sequence

import numpy as np

from surefit.arrays import Bools, Floats, Ints
from surefit.tables.columns import Column
from surefit.tables.rows import Rows

MOST_CELLS = 500_000
LEAST_ROWS = 200


def sample_size(columns: int, most_rows: int) -> int:
    """How many rows to look at: fewer where the table is wide."""
    return min(most_rows, max(LEAST_ROWS, MOST_CELLS // max(columns, 1)))


def draw(rows: int, most: int) -> Ints:
    """At most `most` positions, in a random order that is the same on every call."""
    return np.random.default_rng(0).choice(rows, min(rows, most), replace=False)


def by_column(columns: Sequence[Column], rows: Rows, positions: Ints | slice) -> Floats:
    """A (columns, rows) copy in which text stands as its length and infinities as missing."""
    values = np.array(rows.values[positions].T, dtype=np.float64, order="C")
    values[np.isinf(values)] = np.nan
    for index, column in enumerate(columns):
        if column.name in rows.texts:
            texts = rows.texts[column.name][positions]
            values[index] = [np.nan if text is None else len(text) for text in texts]
    return values


def is_kind(columns: Sequence[Column], *kinds: str) -> Bools:
    return np.array([column.kind in kinds for column in columns], dtype=bool)


def ranks(values: Floats) -> Floats:
    """Each value's place among those beside it, from 0 to 1. Ties share one; NaN stays NaN."""
    values = np.atleast_2d(values)
    order = np.argsort(values, axis=1)
    ordered = np.take_along_axis(values, order, axis=1)
    starts = np.ones(ordered.shape, dtype=bool)
    starts[:, 1:] = ordered[:, 1:] != ordered[:, :-1]
    firsts = np.flatnonzero(starts)
    sizes = np.diff(firsts, append=starts.size)
    middles = np.repeat(firsts % max(values.shape[1], 1) + sizes / 2, sizes).reshape(values.shape)
    missing = np.isnan(values)
    result = np.empty(values.shape)
    np.put_along_axis(result, order, middles, axis=1)
    result /= np.maximum((~missing).sum(axis=1, keepdims=True), 1)
    result[missing] = np.nan
    return result


def commonest_levels(codes: Floats, most: int) -> Ints:
    """Codes from 0 to `most`: the commonest values (missing is one) first, then all the rest."""
    whole = np.nan_to_num(codes, nan=-2).astype(np.intp) + 2
    counts = np.bincount(whole)
    places = np.empty(len(counts), dtype=np.intp)
    places[np.argsort(-counts, kind="stable")] = np.arange(len(counts))
    return np.minimum(places, most)[whole]


def count_codes(codes: Ints, size: int, weights: Floats | None = None) -> Floats:
    """For each row of `codes`, the count (or the total weight) of each code below `size`."""
    flat = (codes + size * np.arange(len(codes))[:, None]).ravel()
    spread = None if weights is None else np.broadcast_to(weights, codes.shape).ravel()
    totals = np.bincount(flat, spread, minlength=size * len(codes))
    return totals.reshape(len(codes), size).astype(np.float64)
