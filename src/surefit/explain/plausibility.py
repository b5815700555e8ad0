"""How large a change to a row is, and whether rows like the changed one occur."""

from collections.abc import Mapping, Sequence

import numpy as np

from surefit.arrays import Floats
from surefit.tables.columns import Column
from surefit.tables.rows import Rows

# Costs are in ranks: moving a number from one end of its column to the other costs 1.
PER_COLUMN, PER_LEVEL, PER_ODDITY = 0.3, 0.5, 2.0
# Two values that never occur together are odd if chance would have put them in this many rows.
ODD_IF_EXPECTED = 8
BANDS = 4


class Plausibility:
    def __init__(self, columns: Sequence[Column], usual: Rows, row: Rows) -> None:
        self._own, self._count = row.values[0], len(usual)
        self._is_category = [column.kind == "category" for column in columns]
        self._sorted = np.sort(usual.values, axis=0)
        self._known = np.maximum(np.count_nonzero(~np.isnan(usual.values), axis=0), 1)
        self._bands = np.empty(usual.values.shape)
        self._like_own = np.empty(usual.values.shape, dtype=bool)
        for position, own in enumerate(self._own):
            self._bands[:, position] = self._band(position, usual.values[:, position])
            self._like_own[:, position] = self._bands[:, position] == self._band(position, own)

    def cost(self, change: Mapping[int, float]) -> float:
        distance = sum(PER_COLUMN + self._distance(i, value) for i, value in change.items())
        return distance + PER_ODDITY * min(self.oddities(change), 3)

    def oddities(self, change: Mapping[int, float]) -> int:
        """How many pairs of a new value and another of the row's values never occur together."""
        alike = self._like_own.copy()
        for position, value in change.items():
            alike[:, position] = self._bands[:, position] == self._band(position, value)
        totals = alike.sum(axis=0)
        # The more pairs there are, the more of them are absent by chance.
        least = ODD_IF_EXPECTED + np.log(len(totals))
        apart = [~alike[alike[:, i]].any(axis=0) for i in change]
        expected = [totals[i] * totals / self._count for i in change]
        return int(np.sum(np.logical_and(apart, np.greater_equal(expected, least))))

    def _distance(self, position: int, value: float) -> float:
        own = self._own[position]
        if self._is_category[position] or np.isnan(own):
            return PER_LEVEL
        return float(abs(self._rank(position, value) - self._rank(position, own)))

    def _rank(self, position: int, values: Floats | float) -> Floats:
        ordered = self._sorted[:, position]
        twice = np.searchsorted(ordered, values, "left") + np.searchsorted(ordered, values, "right")
        return np.asarray(twice / (2 * self._known[position]))

    def _band(self, position: int, values: Floats | float) -> Floats:
        bands = (
            values
            if self._is_category[position]
            else np.floor(BANDS * self._rank(position, values))
        )
        return np.where(np.isnan(values), -2.0, bands)
