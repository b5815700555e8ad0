"""A feature's values as a few slots, for the methods that work on tables of counts."""

from dataclasses import dataclass

import numpy as np

from surefit._features.base import Feature
from surefit._utils.arrays import Floats, Ints
from surefit._utils.privacy import round_cuts


@dataclass(frozen=True)
class Bins:
    """Slot i holds the values above cut i - 1, up to cut i. The last slot holds missing values."""

    cuts: Floats

    @classmethod
    def of(cls, values: Floats, feature: Feature, most: int) -> "Bins":
        """A slot for each level of a category, or for each of `most` equal shares of a number."""
        if feature.kind == "category":
            return cls(np.arange(len(feature.levels) - 1, dtype=np.float32))
        cuts = round_cuts(np.sort(values.astype(float)), np.arange(most) / most)
        cuts = np.unique(cuts.astype(np.float32))
        # The lowest cut is worth a slot only where it parts the two values of a flag.
        return cls(cuts[1:] if len(cuts) == most else cuts)

    @property
    def count(self) -> int:
        return len(self.cuts) + 2

    def slots(self, values: Floats) -> Ints:
        """For single-precision values, which is how trees compare them."""
        return np.where(np.isnan(values), self.count - 1, np.searchsorted(self.cuts, values))


def cross_counts(codes: list[Ints], sizes: tuple[int, ...], weight: Floats | None) -> Floats:
    """The weight of the rows with each combination of codes."""
    cells = np.ravel_multi_index(codes, sizes)
    return np.bincount(cells, weight, int(np.prod(sizes))).reshape(sizes).astype(float)
