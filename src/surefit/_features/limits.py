"""Indicators of values beyond a limit of measurement, such as <0.5."""

from collections.abc import Sequence

import numpy as np

from surefit._features.base import Feature, FeatureSource, require_aligned, require_positions
from surefit._parsing.numbers import limit_sides
from surefit._schema.columns import Rows
from surefit._storage.codec import storable
from surefit._utils.arrays import Floats, Ints


@storable("beyond_limits")
class BeyondLimits(FeatureSource):
    """Feature i says whether column `columns[i]` is below (-1) or above (1) a limit."""

    columns: Ints
    sides: Ints

    def apply(self, rows: Rows) -> Floats:
        is_beyond = limit_sides(rows.values.take(self.columns, axis=1)) == self.sides
        return np.asarray(is_beyond, dtype=np.float64)

    def describe(self, names: Sequence[str]) -> list[Feature]:
        return [
            Feature(f"{names[j]} is {'above' if side > 0 else 'below'} its limit", (j,), "binary")
            for j, side in zip(self.columns.tolist(), self.sides.tolist(), strict=True)
        ]

    def check(self) -> None:
        require_positions(self.columns)
        require_aligned(self.columns, self.sides)


def fit_limits(values: Floats, columns: Sequence[int]) -> BeyondLimits | None:
    found = [(j, side) for j in columns for side in np.unique(limit_sides(values[:, j])) if side]
    return BeyondLimits(*np.array(found).T.copy()) if found else None
