"""Summaries across each row of numbered columns, such as a month each: trees cannot add them up."""

import re
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from surefit._features.base import Feature, FeatureSource, require_positions, whole_numbers
from surefit._schema.columns import Rows
from surefit._storage.codec import require, storable
from surefit._utils.arrays import Floats, Ints

FEWEST_IN_FAMILY = 4
# Its cube is finite, and it fits in single precision.
LARGEST = 1e30
STATISTICS = ("mean", "standard deviation", "least", "greatest", "count other than 0", "skew")


@storable("row_summary")
class RowSummary(FeatureSource):
    """The `STATISTICS` of a row's values in these columns, less gaps. All are 0 without a value."""

    columns: Ints

    def apply(self, rows: Rows) -> Floats:
        x = rows.values.take(self.columns, axis=1).clip(-LARGEST, LARGEST)
        gaps = np.isnan(x)
        count = np.maximum(np.count_nonzero(~gaps, axis=1), 1)
        zeroed = np.where(gaps, 0.0, x)
        mean = zeroed.sum(axis=1) / count
        filled = np.where(gaps, mean[:, np.newaxis], x)
        centred, least, greatest = filled - mean[:, np.newaxis], filled.min(1), filled.max(1)
        squares = centred * centred
        deviation = np.sqrt(squares.sum(axis=1) / count)
        # Equal values leave only rounding error, whose skew would be noise.
        varies = deviation > 1e-9 * np.abs(mean) + 1 / LARGEST
        skew = (squares * centred).sum(axis=1) / count / np.where(varies, deviation, 1.0) ** 3
        others = np.count_nonzero(zeroed, axis=1)
        return np.column_stack([mean, deviation * varies, least, greatest, others, skew * varies])

    def describe(self, names: Sequence[str]) -> list[Feature]:
        sources = tuple(self.columns.tolist())
        span = f"{names[sources[0]]} to {names[sources[-1]]}"
        return [Feature(f"{span}: {statistic}", sources, linear=False) for statistic in STATISTICS]

    def check(self) -> None:
        require_positions(self.columns)
        require(len(self.columns) > 0, "a summary has no columns")


def families(names: Sequence[str], columns: Ints) -> list[Ints]:
    """The sets among `columns` whose names differ only in their numbers.

    >>> families(["age", "m1", "m2", "q1", "m3", "m10"], np.arange(6))
    [array([1, 2, 4, 5])]
    """
    by_pattern = defaultdict(list)
    for j in columns.tolist():
        by_pattern[re.sub(r"\d+", "0", names[j])].append(j)
    return [whole_numbers(each) for each in by_pattern.values() if len(each) >= FEWEST_IN_FAMILY]
