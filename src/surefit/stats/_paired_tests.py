"""Tests of whether predictors differ in their mean loss on the same rows.

References: Holm (1979); Westfall and Young (1993) for the step-down max-T permutation test.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from surefit._utils.arrays import Floats, Ints
from surefit.stats._intervals import LinearisedEstimate, hull
from surefit.stats._outcomes import shares_of, unit_sums, units_of

PERMUTATIONS = 1999
# More units than this are pooled at random and flipped together, which keeps the test valid.
_MOST_FLIPPED = 2000


@dataclass(frozen=True)
class PairedTest:
    """The mean loss of column `first` less that of column `second`."""

    first: int
    second: int
    difference: float
    # For this pair alone.
    low: float
    high: float
    # Two-sided, and corrected for testing every pair.
    p_student: float
    p_permutation: float


def paired_tests(
    losses: Floats,
    weight: Floats | None = None,
    group: Ints | None = None,
    ordered: bool = False,
    level: float = 0.95,
    seed: int = 0,
) -> list[PairedTest]:
    """Test every pair of columns of losses (rows, predictors) for a difference in their means."""
    rows, columns = losses.shape
    shares, units = shares_of(rows, weight), units_of(rows, group, ordered)
    pairs = [(j, k) for j in range(columns) for k in range(j + 1, columns)]
    if not pairs:
        return []
    differences = []
    for j, k in pairs:
        gaps = losses[:, j] - losses[:, k]
        mean = float(shares @ gaps)
        differences.append(LinearisedEstimate.of(mean, shares * (gaps - mean), shares, units))
    student = holm([_student_p_value(linearised) for linearised in differences])
    totals = unit_sums(shares[:, np.newaxis] * losses, units)
    permutation = _sign_flip_p_values(totals, pairs, np.random.default_rng(seed))
    return [
        PairedTest(*pair, linearised.estimate, *hull(linearised, level)[:2], float(p), float(q))
        for pair, linearised, p, q in zip(pairs, differences, student, permutation, strict=True)
    ]


def holm(p_values: ArrayLike) -> Floats:
    """P-values corrected so that the chance of any false finding is at most the level used."""
    values = np.asarray(p_values, dtype=float)
    order = np.argsort(values)
    corrected = np.empty_like(values)
    corrected[order] = np.maximum.accumulate(values[order] * np.arange(len(values), 0, -1))
    return np.asarray(np.minimum(corrected, 1))


def _student_p_value(linearised: LinearisedEstimate) -> float:
    from scipy.special import stdtr

    if linearised.count < 2 or linearised.estimate == 0:
        return 1.0
    ratio = abs(linearised.estimate) / linearised.error if linearised.error else math.inf
    return float(2 * stdtr(linearised.count - 1, -ratio))


def _sign_flip_p_values(
    totals: Floats, pairs: list[tuple[int, int]], rng: np.random.Generator
) -> Floats:
    """Swap the two predictors' losses within units at random, in all the pairs at once."""
    if len(totals) > _MOST_FLIPPED:
        totals = unit_sums(totals, rng.permutation(len(totals)) % _MOST_FLIPPED)
    first, second = np.array(pairs).T
    gaps = totals[:, first] - totals[:, second]
    sizes = np.linalg.norm(gaps, axis=0)
    gaps /= np.where(sizes > 0, sizes, 1)
    observed = np.abs(gaps.sum(axis=0))
    signs = 2.0 * rng.integers(2, size=(PERMUTATIONS, len(gaps))) - 1
    order = np.argsort(observed)
    # Each pair is held against the largest of itself and the pairs with weaker evidence.
    largest = np.maximum.accumulate(np.abs(signs @ gaps[:, order]), axis=1)
    raw = (1 + (largest >= observed[order] - 1e-9).sum(axis=0)) / (1 + PERMUTATIONS)
    corrected = np.empty(len(pairs))
    corrected[order] = np.maximum.accumulate(raw[::-1])[::-1]
    return corrected
