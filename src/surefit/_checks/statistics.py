"""Quick statistics on a capped sample of a table: ranks, bins and association."""

from collections.abc import Sequence

import numpy as np

from surefit._schema.columns import Column, Rows
from surefit._utils.arrays import Bools, Floats, Ints, Values

MOST_CELLS = 500_000
LEAST_ROWS = 200
MOST_LEVELS = 30
MOST_PAIRED_LEVELS = 12


# Capped samples, ranks and bins: what keeps the findings quick on a table of any size.
#
# Matrices here have a row per column of the table, so that sorting runs along memory.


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


def commonest(codes: Floats, most: int, fewest: int = 1) -> Ints:
    """Up to `most` of the level codes that `fewest` rows have, the commonest first."""
    counts = np.bincount(codes[codes >= 0].astype(np.intp))
    return np.argsort(-counts, kind="stable")[: min(most, np.count_nonzero(counts >= fewest))]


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


# How closely columns go with the target and with each other, from 0 (not at all) to 1.
#
# All are the same quantity, a mean squared canonical correlation less what chance would give, under
# a root. For two numbers it is Spearman's correlation without its sign, for a number and a category
# the correlation ratio of the ranks, and for two categories Cramér's V.


def with_target(values: Floats, is_category: Bools, y: Values, is_class: bool) -> Floats:
    """Numbers are cut into bins, with one for missing, so that a bend or a gap counts too."""
    count = values.shape[1]
    bins = int(np.clip(count // 20, 2, 16))
    codes = np.zeros(values.shape, dtype=np.intp)
    codes[~is_category] = np.nan_to_num(ranks(values[~is_category]) * bins, nan=bins)
    for index in np.flatnonzero(is_category):
        codes[index] = commonest_levels(values[index], MOST_LEVELS)
    size = int(codes.max(initial=0)) + 1
    sizes = count_codes(codes, size)
    own_freedom = np.count_nonzero(sizes, axis=1) - 1
    sizes = np.maximum(sizes, 1)
    if is_class:
        classes = commonest_levels(y.astype(np.float64), MOST_LEVELS)
        totals = np.bincount(classes)
        cells = count_codes(codes * len(totals) + classes, size * len(totals))
        cells = cells.reshape(len(codes), size, len(totals))
        shared = (cells**2 / sizes[:, :, None] / totals).sum(axis=(1, 2)) - 1
        return _strength(shared, own_freedom, np.array(len(totals) - 1), count)
    outcome = _unit(ranks(y.astype(np.float64)))[0]
    shared = (count_codes(codes, size, outcome) ** 2 / sizes).sum(axis=1)
    return _strength(shared, own_freedom, np.array(1), count)


def between_columns(values: Floats, is_category: Bools) -> Floats:
    """A symmetric matrix. A missing number counts as a middling one."""
    if not len(values):
        return np.zeros((0, 0))
    numbers = iter(_unit(np.nan_to_num(ranks(values[~is_category]), nan=0.5)))
    blocks = [
        _indicators(commonest_levels(column, MOST_PAIRED_LEVELS))
        if category
        else next(numbers)[None]
        for column, category in zip(values, is_category, strict=True)
    ]
    sizes = np.array([len(block) for block in blocks])
    starts = np.cumsum(sizes) - sizes
    stacked = np.concatenate(blocks, dtype=np.float32)
    squares = (stacked @ stacked.T).astype(np.float64) ** 2
    shared = np.add.reduceat(np.add.reduceat(squares, starts, axis=0), starts, axis=1)
    freedom = sizes - is_category
    strength = _strength(shared, freedom[:, None], freedom[None, :], values.shape[1])
    np.fill_diagonal(strength, 1)
    return strength


def _unit(values: Floats) -> Floats:
    centred = values - values.mean(axis=1, keepdims=True)
    lengths = np.linalg.norm(centred, axis=1, keepdims=True)
    return np.asarray(centred / np.maximum(lengths, 1e-9))


def _indicators(codes: Ints) -> Floats:
    """Centred indicators, scaled so that together they project onto the category."""
    counts = np.bincount(codes)[:, None]
    marks = codes == np.arange(len(counts))[:, None]
    return np.asarray((marks - counts / len(codes)) / np.sqrt(counts))


def _strength(shared: Floats, first: Ints, second: Ints, rows: int) -> Floats:
    by_chance = first * second / max(rows - 1, 1)
    room = np.minimum(first, second) - by_chance
    share = np.where(room > 1e-9, (shared - by_chance) / np.maximum(room, 1e-9), 0)
    return np.asarray(np.sqrt(np.clip(share, 0, 1)))
