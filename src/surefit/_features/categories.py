"""Categories as codes or as indicators."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from surefit._features.base import (
    Feature,
    FeatureSource,
    require_aligned,
    require_positions,
    whole_numbers,
)
from surefit._schema.columns import Column, Rows
from surefit._storage.codec import require, storable
from surefit._utils.arrays import Floats, Ints

# A column's slots in a look-up table: one for missing, one for unseen, then one per level.
MISSING_SLOT, UNSEEN_SLOT, FIRST_LEVEL = 0, 1, 2
# With the code for the rest, these fit the 255 bins of histogram boosters.
MOST_NATIVE = 254
MOST_INDICATORS = 32
# The same where a column that has indicators gets no target coding beside them.
MOST_LONE_INDICATORS = 100


def slots_of(values: Floats, starts: Ints | int = 0) -> Ints:
    slots: Ints = np.fmax(values, -FIRST_LEVEL).astype(np.intp)
    slots += starts + FIRST_LEVEL
    return slots


def count_slots(values: Floats, column: Column) -> Ints:
    return np.bincount(slots_of(values), minlength=FIRST_LEVEL + len(column.levels))


@storable("native_levels")
class NativeLevels(FeatureSource):
    """`codes[starts[j] + slot]` is the code of a value in column j, or -1 for NaN."""

    columns: Ints
    starts: Ints
    codes: Ints

    def apply(self, rows: Rows) -> Floats:
        return self._table.take(slots_of(rows.values.take(self.columns, axis=1), self.starts))

    @cached_property
    def _table(self) -> Floats:
        return np.where(self.codes < 0, np.nan, self.codes)

    def describe(self, names: Sequence[str]) -> list[Feature]:
        tables = np.split(self.codes, self.starts[1:])
        kept = [tuple(np.flatnonzero(table[FIRST_LEVEL:] >= 0).tolist()) for table in tables]
        return [
            Feature(names[column], (column,), "category", levels, linear=False)
            for column, levels in zip(self.columns.tolist(), kept, strict=True)
        ]

    def check(self) -> None:
        require_positions(self.columns)
        require_positions(self.starts, len(self.codes))
        require_aligned(self.columns, self.starts)


@storable("one_hot")
class OneHot(FeatureSource):
    """`places[starts[j] + slot]` is the indicator that a value sets; one past the last for none."""

    columns: Ints
    starts: Ints
    places: Ints
    # For each indicator: its column, and what follows the column's name in its own.
    owners: Ints
    labels: tuple[str, ...]

    def apply(self, rows: Rows) -> Floats:
        places = self.places.take(slots_of(rows.values.take(self.columns, axis=1), self.starts))
        x = np.zeros((len(places), len(self.labels) + 1))
        x[np.arange(len(places))[:, np.newaxis], places] = 1.0
        return x[:, :-1]

    def describe(self, names: Sequence[str]) -> list[Feature]:
        return [
            Feature(names[owner] + label, (owner,), "binary")
            for owner, label in zip(self.owners.tolist(), self.labels, strict=True)
        ]

    def check(self) -> None:
        require_positions(self.columns)
        require_positions(self.starts, len(self.places))
        require_positions(self.places, len(self.labels) + 1)
        require_aligned(self.columns, self.starts)
        require(len(self.owners) == len(self.labels), "an indicator needs a label")


def common_levels(counts: Ints, most: int) -> Ints:
    """Positions, in order, of the levels that get a feature or a code of their own.

    Among many levels, one seen a single time could only be learnt by heart.
    """
    levels = counts[FIRST_LEVEL:]
    least = 1 if np.count_nonzero(levels) <= MOST_INDICATORS else 2
    commonest = np.argsort(-levels, kind="stable")[:most]
    return np.sort(commonest[levels[commonest] >= least])


def has_many_levels(counts: Ints, most: int = MOST_INDICATORS) -> bool:
    return bool(np.count_nonzero(counts[FIRST_LEVEL:]) > most)


def fit_native(counts: dict[int, Ints]) -> NativeLevels | None:
    """`counts` holds `count_slots` by column position."""
    tables = {}
    for column, count in counts.items():
        kept = common_levels(count, MOST_NATIVE)
        if len(kept):
            tables[column] = np.full(len(count), -1, dtype=np.int16)
            tables[column][FIRST_LEVEL + kept] = np.arange(len(kept))
    if not tables:
        return None
    return NativeLevels(whole_numbers(list(tables)), *_join(list(tables.values())))


def fit_one_hot(
    counts: dict[int, Ints], columns: Sequence[Column], most: int = MOST_INDICATORS
) -> OneHot | None:
    tables, owners, labels = [], [], list[str]()
    for position, count in counts.items():
        table = np.full(len(count), -1, dtype=np.int32)
        for label, slots in _indicators(count, columns[position].levels, most).items():
            table[slots] = len(labels)
            owners.append(position)
            labels.append(label)
        tables.append(table)
    if not labels:
        return None
    starts, places = _join(tables)
    places[places < 0] = len(labels)
    return OneHot(whole_numbers(list(counts)), starts, places, whole_numbers(owners), tuple(labels))


def _indicators(counts: Ints, levels: Sequence[str], most: int) -> dict[str, list[int]]:
    """The slots that set each indicator of one column, by its label."""
    seen = np.flatnonzero(counts).tolist()
    if len(seen) < 2:
        return {}
    if len(seen) == 2 and seen[1] >= FIRST_LEVEL:
        # One indicator says it all. A value that training never met counts as the commoner one.
        unmet = np.flatnonzero(counts == 0).tolist() if counts[seen[1]] > counts[seen[0]] else []
        return {f" = {levels[seen[1] - FIRST_LEVEL]}": [seen[1], *unmet]}
    most = most // 2 if has_many_levels(counts, most) else most
    slots = {f" = {levels[level]}": [FIRST_LEVEL + level] for level in common_levels(counts, most)}
    if counts[MISSING_SLOT]:
        slots[" is missing"] = [MISSING_SLOT]
    return slots


def _join(tables: Sequence[Ints]) -> tuple[Ints, Ints]:
    return whole_numbers(np.cumsum([0, *map(len, tables[:-1])])), np.concatenate(tables)
