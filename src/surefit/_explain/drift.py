"""Whether new rows are distributed as the model's were.

Every bin, and for an ordered quantity every cut between bins, gets Fisher's exact test, so that the
answer holds for batches of any size. A quantity has drifted if that finds a difference and the
population stability index (PSI) says that the difference is not trivial.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from operator import attrgetter

import numpy as np

from surefit._record.reference import (
    MISSING,
    DriftReference,
    Histograms,
    column_quantities,
    output_quantities,
)
from surefit._schema.columns import Column, Rows
from surefit._utils.arrays import Bools, Floats, Ints
from surefit.stats._paired_tests import holm

# The chance that an unchanged batch shows any drift at all.
FALSE_ALARMS = 0.01
LEAST_PSI = 0.1


@dataclass(frozen=True)
class ColumnDrift:
    """`p_value` is corrected for every test made on the batch. `missing` is before, then now."""

    psi: float
    p_value: float
    missing: tuple[float, float]

    @property
    def drifted(self) -> bool:
        return self.p_value <= FALSE_ALARMS and self.psi >= LEAST_PSI


def column_drifts(
    reference: DriftReference,
    columns: tuple[Column, ...],
    rows: Rows,
    outputs: Floats,
    group_size: float = 1.0,
) -> tuple[list[ColumnDrift], ColumnDrift]:
    """The drift of each column, and that of the predictions.

    Rows in groups of `group_size` are tested as if each group were one row.
    """
    # New rows may be of either use, so the predictions drift only if they are unlike both.
    uses = [reference.outputs, *filter(None, [reference.stated_outputs])]
    parts = (reference.columns, *uses)
    new = np.concatenate(
        [
            _counts(reference.columns, column_quantities(columns, rows)),
            *(_counts(use, output_quantities(outputs)) for use in uses),
        ]
    )
    old = np.concatenate([part.counts for part in parts]).astype(np.int64)
    # A reference without a size of its own may have had groups like these.
    old_size = reference.group_size if reference.sketch else group_size
    ordered = np.concatenate([part.ordered for part in parts])
    p_values = holm(_p_values(_divided(old, old_size), _divided(new, group_size), ordered))
    missing = [counts[:, MISSING] / np.maximum(counts.sum(axis=1), 1) for counts in (old, new)]
    found = [
        ColumnDrift(float(psi), float(p_value), (float(before), float(now)))
        for psi, p_value, before, now in zip(_psi(old, new), p_values, *missing, strict=True)
    ]
    size, width = attrgetter("drifted", "psi"), len(reference.outputs.ordered)
    by_use = [max(found[i : i + width], key=size) for i in range(len(columns), len(found), width)]
    return found[: len(columns)], min(by_use, key=size)


def _counts(histograms: Histograms, quantities: Iterable[tuple[Floats, bool]]) -> Ints:
    counts = [
        histograms.bincount(position, values) for position, (values, _) in enumerate(quantities)
    ]
    return np.array(counts, dtype=np.int64).reshape(histograms.counts.shape)


def _divided(counts: Ints, size: float) -> Ints:
    totals = np.round(counts.cumsum(axis=1) / size)
    return np.asarray(np.diff(totals, axis=1, prepend=0), dtype=np.int64)


def _psi(old: Ints, new: Ints) -> Floats:
    # Half a row in each bin in use keeps an empty one from making the index infinite.
    padded = [counts + 0.5 * (old + new > 0) + 1e-12 for counts in (old, new)]
    before, now = (counts / counts.sum(axis=1, keepdims=True) for counts in padded)
    return np.asarray(np.where(old + new > 0, (now - before) * np.log(now / before), 0).sum(axis=1))


def _p_values(old: Ints, new: Ints, ordered: Bools) -> Floats:
    from scipy.stats import hypergeom

    in_use = old + new > 0
    tested = np.hstack([in_use, in_use[:, :MISSING] & ordered[:, np.newaxis]])
    quantity = np.nonzero(tested)[0]
    before, now = (np.hstack([c, c[:, :MISSING].cumsum(axis=1)])[tested] for c in (old, new))
    drawn, total = new.sum(axis=1)[quantity], (old + new).sum(axis=1)[quantity]
    inside = before + now
    # Too few rows in a bin are too many outside it, so one tail serves for both.
    is_low = now * total < drawn * inside
    now, inside = np.where(is_low, drawn - now, now), np.where(is_low, total - inside, inside)
    smallest = np.ones(len(old))
    np.minimum.at(smallest, quantity, hypergeom.sf(now - 1, total, inside, drawn))
    corrected: Floats = 2 * smallest * np.maximum(tested.sum(axis=1), 1)
    return np.minimum(corrected, 1.0)
