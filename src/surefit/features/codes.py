"""Which whole numbers are really codes, and which pairs of columns are worth coding together."""

import re
from collections.abc import Sequence
from itertools import combinations

import numpy as np

from surefit.arrays import Floats, Ints
from surefit.features.coding import compact, number_levels, pool_rare, smoothing
from surefit.features.supervision import Supervision

LEAST_LEVELS = 8
MOST_PAIRED = 16
_CODE_NAME = re.compile(r"(?:^|[\W_])(?i:id|code|zip|zipcode|postcode|sku)s?$|[a-z](?:I[Dd]|Code)$")


def repeating_whole_numbers(values: Floats, columns: Ints) -> Ints:
    """The columns of whole numbers in which a value occurs twice or more, on average."""
    x = values.take(columns, axis=1)
    whole = ((x == np.floor(x)) | np.isnan(x)).all(axis=0)
    ordered = np.sort(x[:, whole].T, axis=1)
    distinct = 1 + (ordered[:, 1:] > ordered[:, :-1]).sum(axis=1)
    repeats = (distinct > 1) & (2 * distinct <= (~np.isnan(ordered)).sum(axis=1))
    return np.asarray(columns[whole].compress(repeats))


def looks_like_code(values: Floats, name: str) -> bool:
    """Whether a column of repeating whole numbers names things, judged without the target.

    Neighbouring values of a quantity are about equally common, or heap at round numbers. Those of
    a code are not.
    """
    levels, counts = np.unique(values[np.isfinite(values)], return_counts=True)
    if len(levels) > 2 and _CODE_NAME.search(name):
        return True
    counts = counts[levels % 5 != 0]
    if len(counts) < 2 * LEAST_LEVELS or 2 * len(counts) < len(levels):
        return False
    steps = np.diff(counts).astype(np.float64)
    sizes = counts[1:] + counts[:-1]
    uneven = (steps**2 > 9 * sizes) & (np.abs(steps) > sizes / 2)
    return bool(sizes[uneven].sum() > 0.4 * sizes.sum())


def acts_like_code(values: Floats, target: Supervision) -> bool:
    """Whether the target's mean jumps between neighbouring values, far beyond noise and trend."""
    levels, ids = number_levels(values)
    if len(levels) < LEAST_LEVELS:
        return False
    counts = np.bincount(ids)
    means = np.stack([np.bincount(ids, response) for response in target.responses]) / counts
    noise = ((target.responses - means[:, ids]) ** 2).sum() / max(1, len(ids) - len(levels))
    bends = (np.diff(means, 2) ** 2).sum(axis=0)
    expected = noise * (1 / counts[:-2] + 4 / counts[1:-1] + 1 / counts[2:]) + 1e-12
    # The median is deaf to a single step, which a tree finds in the number itself.
    beyond_noise = np.median(bends / expected) > 1.0 + 4 / np.sqrt(len(bends))
    return bool(beyond_noise and np.median(bends) > 0.5 * means.var(axis=1).sum())


def choose_pairs(
    values: Floats, columns: Sequence[int], target: Supervision, most: int, fewest: int = 1
) -> list[tuple[int, int]]:
    """The pairs whose combination best predicts what their columns, one by one, leave over.

    Levels and combinations in fewer than `fewest` of these rows count as one.
    """

    def means(ids: Ints, responses: Floats) -> Floats:
        return _left_out_means(pool_rare(ids, np.bincount(ids) >= fewest), responses)

    ids = {column: number_levels(values[:, column])[1] for column in columns}
    alone = {column: means(ids[column], target.responses) for column in columns}
    strength = {column: _gain(alone[column], target.responses) for column in columns}
    strongest = sorted(sorted(columns, key=lambda column: -strength[column])[:MOST_PAIRED])
    gains = {}
    for a, b in combinations(strongest, 2):
        both = compact(ids[a] * (ids[b].max() + 1) + ids[b])[1]
        if both.max() > 1.02 * max(ids[a].max(), ids[b].max()):
            singles = np.stack([alone[a].ravel(), alone[b].ravel()])
            slopes = np.linalg.pinv(singles @ singles.T) @ (singles @ target.responses.ravel())
            left = target.responses - (slopes @ singles).reshape(target.responses.shape)
            gains[a, b] = _gain(means(both, left), left)
    return sorted(sorted(gains, key=lambda pair: -gains[pair])[:most])


def _left_out_means(ids: Ints, responses: Floats) -> Floats:
    """For each row, the smoothed mean response of the other rows at its level."""
    counts = np.bincount(ids).astype(np.float64)
    sums = np.stack([np.bincount(ids, response) for response in responses], dtype=np.float64)
    prior = smoothing(sums, counts, float((responses**2).sum()))
    means: Floats = (sums[:, ids] - responses) / (counts[ids] - 1 + prior)
    return means


def _gain(predicted: Floats, responses: Floats) -> float:
    return float((predicted * (2 * responses - predicted)).sum())
