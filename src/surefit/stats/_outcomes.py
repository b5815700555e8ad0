"""Predictions beside the truth, with all that decides how they are to be scored."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from surefit._utils.arrays import Bools, Floats, Ints, Values

TIME_BLOCKS = 10
# The uses of a model, each with its own risk.
SAME_SOURCE, NEW_GROUPS, LATER = "same_source", "new_groups", "later"


@dataclass(frozen=True, eq=False)
class Outcomes:
    # Class codes, or numbers.
    truth: Values
    # Probabilities (rows, classes), or values (rows, 1).
    predicted: Floats
    # The class given to each row; None for the most probable.
    decided: Ints | None = None
    weight: Floats | None = None
    group: Ints | None = None
    # Whether the rows are in time order, in which case time decides and `group` is not used.
    ordered: bool = False
    # The share of each class where the predictor will be used.
    priors: Floats | None = None
    # By (true class, decided class).
    costs: Floats | None = None
    positive: int = 1
    # Where quantiles are predicted too: each less `predicted`, as (rows, levels).
    quantile_gaps: Floats | None = None

    def __len__(self) -> int:
        return len(self.truth)

    @property
    def classes(self) -> int:
        """How many classes there are; 0 for a regression."""
        outputs: int = self.predicted.shape[1]
        return outputs if outputs > 1 else 0

    @cached_property
    def codes(self) -> Ints:
        return np.asarray(self.truth, dtype=np.intp)

    @cached_property
    def decisions(self) -> Ints:
        return self.predicted.argmax(axis=1) if self.decided is None else self.decided

    @cached_property
    def units(self) -> Ints | None:
        return units_of(len(self), self.group, self.ordered)

    @cached_property
    def class_totals(self) -> Floats:
        """The weight of each class in these rows, priors aside."""
        return np.bincount(self.codes, self.weight, self.classes).astype(float)

    @property
    def independent(self) -> bool:
        """Whether the rows are independent and count alike, as every exact interval needs."""
        return self.weight is None and self.group is None and not self.ordered

    def take(self, positions: Ints | Bools) -> "Outcomes":
        per_row = ("truth", "predicted", "decided", "weight", "group", "quantile_gaps")
        present = {name: getattr(self, name) for name in per_row if getattr(self, name) is not None}
        return replace(self, **{name: values[positions] for name, values in present.items()})

    def row_weights(self) -> Floats | None:
        """The weights that give each class its prior share; None if all rows count alike."""
        if self.priors is None:
            return self.weight
        totals = self.class_totals
        ratio = self.priors * totals.sum() / np.where(totals > 0, totals, np.inf)
        weights: Floats = ratio[self.codes]
        return weights if self.weight is None else weights * self.weight

    def row_shares(self) -> Floats:
        return shares_of(len(self), self.row_weights())

    def class_shares(self) -> Floats:
        """The share of each class where the predictor will be used."""
        if self.priors is not None:
            return self.priors
        return shares_of(self.classes, self.class_totals)


def shares_of(rows: int, weight: Floats | None) -> Floats:
    """Weights that sum to one, or zeros if no row has any weight."""
    if weight is None:
        return np.full(rows, 1 / max(rows, 1))
    shares: Floats = np.asarray(weight, dtype=float) / (float(weight.sum()) or 1.0)
    return shares


def units_of(rows: int, group: Ints | None, ordered: bool) -> Ints | None:
    """The block of time or group that each row is in, numbered from 0; None for lone rows."""
    if ordered:
        return np.arange(rows) * min(TIME_BLOCKS, rows) // max(rows, 1)
    return None if group is None else np.unique(group, return_inverse=True)[1]


def unit_sums(values: Floats, units: Ints | None) -> Floats:
    """Sums over the rows of each unit, of a vector or of each column of a matrix."""
    if units is None:
        return values
    if values.ndim == 1:
        return np.bincount(units, values).astype(float)
    return np.column_stack([np.bincount(units, column) for column in values.T])
