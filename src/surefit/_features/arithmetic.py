"""Sums, differences, products and ratios of two numbers, which trees only approach in steps."""

from collections.abc import Sequence
from functools import cached_property
from itertools import combinations

import numpy as np

from surefit._features.base import (
    Feature,
    FeatureSource,
    Supervision,
    require_aligned,
    require_positions,
    whole_numbers,
)
from surefit._features.reduction import additive_residuals, binned_gain, rank_bins
from surefit._schema.columns import Rows
from surefit._storage.codec import storable
from surefit._utils.arrays import Bools, Floats, Ints

SUM, PRODUCT, RATIO = range(3)
MOST_COLUMNS = 16
MOST_SEARCHED = 40
MOST_DATES = 5
SAMPLE_ROWS = 3000


@storable("arithmetic")
class Arithmetic(FeatureSource):
    """`a + factor * b`, `a * b` or `a / b`; NaN where that is not a finite number."""

    first: Ints
    second: Ints
    operations: Ints
    factors: Floats

    def apply(self, rows: Rows) -> Floats:
        a, b = rows.values.take(self.first, axis=1), rows.values.take(self.second, axis=1)
        is_sum, is_product = self._masks
        with np.errstate(all="ignore"):
            x = np.where(is_sum, a + self.factors * b, np.where(is_product, a * b, a / b))
        x[np.isinf(x)] = np.nan
        return x

    @cached_property
    def _masks(self) -> tuple[Bools, Bools]:
        return self.operations == SUM, self.operations == PRODUCT

    def describe(self, names: Sequence[str]) -> list[Feature]:
        parts = (self.first, self.second, self.operations, self.factors)
        return [
            Feature(f"{names[a]} {_sign(operation, factor)} {names[b]}", (a, b))
            for a, b, operation, factor in zip(*(part.tolist() for part in parts), strict=True)
        ]

    def take(self, positions: Ints | slice) -> "Arithmetic":
        parts = (self.first, self.second, self.operations, self.factors)
        return Arithmetic(*(part[positions] for part in parts))  # type: ignore[arg-type]

    def check(self) -> None:
        require_positions(self.first)
        require_positions(self.second)
        require_positions(self.operations, 3)
        require_aligned(self.first, self.second, self.operations, self.factors)


def _sign(operation: int, factor: float) -> str:
    if operation != SUM:
        return "*" if operation == PRODUCT else "/"
    return ("+" if factor > 0 else "-") + ("" if abs(factor) == 1 else f" {abs(factor):g} *")


def _from_terms(terms: Sequence[tuple[int, int, int, float]]) -> Arithmetic:
    first, second, operations, factors = zip(*terms, strict=True)
    return Arithmetic(*map(whole_numbers, (first, second, operations)), np.array(factors))  # type: ignore[call-arg,arg-type]


def days_between(dates: Sequence[int]) -> Arithmetic | None:
    pairs = list(combinations(dates[:MOST_DATES], 2))
    return _from_terms([(b, a, SUM, -1.0) for a, b in pairs]) if pairs else None


def choose_arithmetic(
    values: Floats, columns: Ints, target: Supervision, most: int
) -> Arithmetic | None:
    """The combinations that tell most beyond their two columns, and beyond an additive model.

    The best come first, so a shorter list is the start of a longer one.
    """
    x = values.take(columns, axis=1).T
    bins = rank_bins(x)
    varied = np.flatnonzero((np.diff(np.sort(bins, axis=1)) > 0).sum(axis=1) >= 2)
    alone = binned_gain(bins, target.responses)
    strongest = np.sort(varied[np.argsort(-alone[varied], kind="stable")[:MOST_COLUMNS]])
    if len(strongest) < 2:
        return None
    candidates = _candidates(x, strongest)
    combined = rank_bins(candidates.apply(Rows(x.T)).T)
    better_part = np.maximum(alone[candidates.first], alone[candidates.second])
    merit = np.maximum(binned_gain(combined, target.responses) - better_part, 0)
    left = additive_residuals(bins[strongest], target.responses)
    merit = _shares(merit) + _shares(np.maximum(binned_gain(combined, left), 0))
    chosen = candidates.take(_spread_out(candidates, merit, most))
    if not len(chosen.first):
        return None
    return Arithmetic(
        columns[chosen.first], columns[chosen.second], chosen.operations, chosen.factors
    )


def _shares(gains: Floats) -> Floats:
    return gains / (gains.max() or 1.0)


def _candidates(x: Floats, positions: Ints) -> Arithmetic:
    spread, zeros = {}, {}
    for position in positions.tolist():
        finite = x[position][np.isfinite(x[position])]
        middle = np.median(finite) if len(finite) else 0.0
        spread[position] = max(np.abs(finite - middle).sum(), 1e-100) / max(1, len(finite))
        zeros[position] = np.count_nonzero(finite == 0)
    terms = []
    for a, b in combinations(spread, 2):
        # Columns of like spread may share a unit, and then their plain difference means something.
        ratio = spread[a] / spread[b]
        factor = 1.0 if 1 / 3 < ratio < 3 else float(f"{ratio:.2g}")
        over = (b, a) if zeros[a] < zeros[b] else (a, b)
        terms += [(a, b, SUM, factor), (a, b, SUM, -factor), (a, b, PRODUCT, 1.0)]
        terms.append((*over, RATIO, 1.0))
    return _from_terms(terms)


def _spread_out(candidates: Arithmetic, merit: Floats, most: int) -> Ints:
    """The best first; each choice counts against the others that share its columns."""
    chosen: list[int] = []
    while len(chosen) < most and merit.max() > 0:
        chosen.append(best := int(merit.argmax()))
        pair = (candidates.first[best], candidates.second[best])
        shared = np.isin(candidates.first, pair).astype(int) + np.isin(candidates.second, pair)
        merit = merit * np.array([1.0, 0.85, 0.3])[shared]
        merit[best] = 0
    return whole_numbers(chosen)
