"""Rows as points, with distances that need no target."""

from collections.abc import Sequence

import numpy as np

from surefit._checks.statistics import is_kind
from surefit._features import categories, lists
from surefit._features.base import FeatureSource, side_by_side
from surefit._features.numbers import Numbers, Scale, fit_scaling
from surefit._features.transform import Transform
from surefit._models.centres import Neighbourhoods
from surefit._schema.columns import Column, Rows
from surefit._utils.arrays import Floats, Ints
from surefit._utils.privacy import FEWEST_SHARING

LEAST_ROWS = 4 * FEWEST_SHARING
# In standard deviations. Further out, a single row would take an axis or a cluster for itself.
FARTHEST = 4.0
# Where an infinity is put, likewise.
INFINITY = 10.0
TAIL = 0.005


def is_usable(column: Column, rows: Rows) -> bool:
    if column.kind == "vector":
        return not lists.is_sparse(rows.texts[column.name])
    return column.kind not in ("text", "image")


def width_of(columns: Sequence[Column]) -> int:
    """With each entry of a vector counted as a column."""
    return sum(max(column.spelling.length, 1) for column in columns)


def fit_space(columns: Sequence[Column], rows: Rows, *, robust: bool) -> Transform:
    """Numbers and dates standardised, and an indicator for each level, tag and kind of gap.

    With `robust`, a column's few highest and lowest values do not stretch its scale.
    """
    names = tuple(column.name for column in columns)
    numeric = np.flatnonzero(is_kind(columns, "number", "date"))
    vectors = [
        lists.DenseVector(j, column.name, column.spelling.length)
        for j, column in enumerate(columns)
        if column.kind == "vector" and is_usable(column, rows)
    ]
    x = side_by_side([rows.values[:, numeric], *(each.apply(rows) for each in vectors)], len(rows))
    x = np.where(np.isinf(x), np.nan, x)
    may_flag = np.arange(x.shape[1]) < len(numeric)
    shaping = fit_scaling("standard", _drawn_in(x) if robust else x, may_flag, FEWEST_SHARING)
    quantities: list[FeatureSource] = [*vectors]
    if shaping and isinstance(scale := shaping[-1], Scale):
        middle, reach = scale.center[may_flag], INFINITY * scale.scale[may_flag]
        quantities[:0] = [Numbers(numeric, middle - reach, middle + reach, ~may_flag[may_flag])]
    counts = {
        j: categories.count_slots(rows.values[:, j], column)
        for j, column in enumerate(columns)
        if column.kind == "category"
    }
    levels: list[FeatureSource | None] = [categories.fit_one_hot(counts, columns)]
    for j in np.flatnonzero(is_kind(columns, "tags")).tolist():
        levels.append(lists.fit_tags(rows, j, names[j], FEWEST_SHARING))
    return Transform(names, tuple(quantities), shaping, tuple(filter(None, levels)))


def _drawn_in(x: Floats) -> Floats:
    ordered, present = np.sort(x, axis=0), np.count_nonzero(x == x, axis=0)
    edge = np.ceil(TAIL * present).astype(np.intp)
    low, high = np.take_along_axis(ordered, np.stack([edge, present - 1 - edge]), axis=0)
    return np.where(low < high, np.clip(x, low, high), x)


def centres_of(x: Floats, count: int, groups: Ints | None = None) -> tuple[Floats, Ints]:
    """About `count` means of five neighbouring rows of one group, and the group of each."""
    groups = np.zeros(len(x), np.int64) if groups is None else groups
    near = Neighbourhoods.of(x, min(count, len(x)), 1.0 * groups, int(groups.max()) + 1)
    return near.means(x), groups[near.members[:, 0]]
