"""Number columns as they stand, with infinities made harmless."""

from collections.abc import Sequence

import numpy as np

from surefit.arrays import Bools, Floats, Ints
from surefit.codec import storable
from surefit.features.parts import FeatureSource, require_aligned, require_positions
from surefit.features.recipe import Feature
from surefit.features.rounding import rounded_marks
from surefit.tables.rows import Rows


@storable("numbers")
class Numbers(FeatureSource):
    """An infinity becomes `low` or `high`: the column's extreme in training, or a little beyond."""

    columns: Ints
    low: Floats
    high: Floats
    binary: Bools

    def apply(self, rows: Rows) -> Floats:
        x: Floats = rows.values.take(self.columns, axis=1)
        infinite = np.isinf(x)
        if np.count_nonzero(infinite):
            x = np.where(infinite, np.where(x > 0, self.high, self.low), x)
        return x

    def describe(self, names: Sequence[str]) -> list[Feature]:
        return [
            Feature(names[column], (column,), "binary" if binary else "number", increasing=True)
            for column, binary in zip(self.columns.tolist(), self.binary.tolist(), strict=True)
        ]

    def check(self) -> None:
        require_positions(self.columns)
        require_aligned(self.columns, self.low, self.high, self.binary)


def fit_numbers(values: Floats, columns: Ints, *, exact: bool) -> Numbers:
    """Leaves out the columns that never vary, not even by being missing."""
    low = np.minimum.reduce(values, axis=0, initial=np.inf)[columns]
    high = np.maximum.reduce(values, axis=0, initial=-np.inf)[columns]
    varies, binary = low < high, (low == 0) & (high == 1)
    odd = ~(np.isfinite(low) & np.isfinite(high))
    x = values[:, columns[odd]]
    finite = np.where(np.isinf(x), np.nan, x)
    low[odd] = np.fmin.reduce(finite, axis=0, initial=np.inf)
    high[odd] = np.fmax.reduce(finite, axis=0, initial=-np.inf)
    varies[odd] = (low[odd] < high[odd]) | ((low[odd] == high[odd]) & np.isnan(x).any(axis=0))
    x = values[:, columns[binary]]
    binary[binary] = ((x == 0) | (x == 1)).all(axis=0)
    ends = np.column_stack([low[varies], high[varies]])
    low, high = (ends if exact else rounded_marks(ends)).T.copy()
    return Numbers(columns[varies], low, high, binary[varies])
