"""From scores to class probabilities, fitted on rows that the scorer did not see."""

import numpy as np

from surefit._models.base import FoldData
from surefit._utils.arrays import Floats, Ints

HELD_OUT_SHARE = 0.25
# More held-out rows than this would not improve the few numbers that a calibrator has.
MOST_HELD_OUT = 20_000
MOST_STEPS = 50


def held_out_split(data: FoldData) -> tuple[Ints, Ints]:
    """Positions to train on, among which every class occurs, and positions to calibrate on.

    The second part may lack a class and, on a handful of rows, may be empty.
    """
    inside, outside = data.inner_split(min(HELD_OUT_SHARE, MOST_HELD_OUT / len(data.y)))
    unseen = ~np.isin(data.y[outside], data.y[inside])
    absent = np.flatnonzero(~np.isin(data.y, data.y[inside]))
    return np.union1d(inside, absent), outside[~unseen]


def fit_softmax(
    terms: Floats,
    targets: Floats,
    weight: Floats,
    start: Floats,
    pulls: Floats,
    *,
    offsets: bool = True,
    least_slope: float = 0.0,
    tolerance: float = 1e-6,
) -> tuple[Floats, float]:
    """The slopes, then the offsets, of logits that are a slope times each term plus an offset.

    `terms` is (slopes, classes, rows), and `targets` holds probabilities (classes, rows). The cost,
    also returned, is the weighted sum of log losses plus sum(pulls * (values - start)²) / 2.
    Newton's method lowers it until less than `tolerance` is left to gain.
    """
    slopes = len(terms)
    is_slope = np.arange(len(start)) < slopes

    def evaluate(values: Floats) -> tuple[float, Floats]:
        logits = np.tensordot(values[:slopes], terms, 1) + values[slopes:, np.newaxis]
        logits -= logits.max(axis=0)
        chances = np.exp(logits)
        totals = chances.sum(axis=0)
        losses = np.log(totals) - np.einsum("ki,ki->i", targets, logits)
        return float(losses @ weight + pulls @ np.square(values - start) / 2), chances / totals

    values = start
    cost, chances = evaluate(values)
    for _ in range(MOST_STEPS):
        gradient, hessian = _derivatives(terms, targets, weight, chances, offsets)
        gradient += pulls * (values - start)
        hessian += np.diag(pulls)
        is_floored = is_slope & (values <= least_slope)
        free = (is_slope | offsets) & ~(is_floored & (gradient > 0))
        for _ in range(slopes + 1):
            step = np.zeros_like(values)
            step[free] = np.linalg.solve(hessian[np.ix_(free, free)], -gradient[free])
            if not (is_blocked := is_floored & (step < 0)).any():
                break
            free &= ~is_blocked
        if -gradient @ step < 2 * tolerance:
            break
        for length in 0.25 ** np.arange(20):
            moved = np.maximum(values + length * step, np.where(is_slope, least_slope, -np.inf))
            moved_cost, chances = evaluate(moved)
            if moved_cost < cost:
                break
        else:
            break
        values, cost = moved, moved_cost
    return values, cost


def _derivatives(
    terms: Floats, targets: Floats, weight: Floats, chances: Floats, offsets: bool
) -> tuple[Floats, Floats]:
    """The gradient and the Hessian of the weighted log loss."""
    slopes, classes, _ = terms.shape
    weighted, errors = chances * weight, (chances - targets) * weight
    centred = terms - np.einsum("ski,ki->si", terms, chances)[:, np.newaxis]
    pulled = centred * weighted
    hessian = np.zeros((slopes + classes, slopes + classes))
    hessian[:slopes, :slopes] = np.tensordot(pulled, centred, ((1, 2), (1, 2)))
    if offsets:
        hessian[:slopes, slopes:] = pulled.sum(axis=2)
        hessian[slopes:, :slopes] = hessian[:slopes, slopes:].T
        hessian[slopes:, slopes:] = np.diag(weighted.sum(axis=1)) - weighted @ chances.T
    return np.append(np.tensordot(terms, errors, 2), errors.sum(axis=1)), hessian
