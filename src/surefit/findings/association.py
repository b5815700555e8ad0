"""How closely columns go with the target and with each other, from 0 (not at all) to 1.

All are the same quantity, a mean squared canonical correlation less what chance would give, under
a root. For two numbers it is Spearman's correlation without its sign, for a number and a category
the correlation ratio of the ranks, and for two categories Cramér's V.
"""

import numpy as np

from surefit.arrays import Bools, Floats, Ints, Values
from surefit.findings.sample import commonest_levels, count_codes, ranks

MOST_LEVELS = 30
MOST_PAIRED_LEVELS = 12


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
