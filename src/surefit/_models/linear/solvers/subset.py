"""The best features of each number: the solutions of the L0 penalty, at every weight of it."""

from collections.abc import Iterator
from itertools import combinations

import numpy as np

from surefit._models.linear.predictors import Linear
from surefit._models.linear.solvers.losses import Loss, Squared
from surefit._models.linear.solvers.newton import (
    Expired,
    Solution,
    dense,
    gradient_of,
    scatter,
    weighted_squares,
)
from surefit._models.linear.solvers.ridge import ridge_path
from surefit._utils.arrays import Floats, Ints, Matrix

# Every subset is tried up to this many features: for squared error, and for other losses.
MOST_EXACT_SQUARED = 20
MOST_EXACT_OTHER = 8
# A feature adds nothing once the chosen ones explain all but this share of its variance.
REDUNDANT = 1e-10


def subset_path(x: Matrix, loss: Loss, expired: Expired = bool) -> Iterator[Solution]:
    """Solutions with 0, 1, 2... features, for as long as there are features to add."""
    if isinstance(loss, Squared) and x.shape[1] <= MOST_EXACT_SQUARED:
        for chosen in _least_squares_subsets(dense(x), loss):
            yield _fit(x, loss, chosen, expired)
    elif x.shape[1] <= MOST_EXACT_OTHER:
        yield from _exhaustive(x, loss, expired)
    else:
        yield from _stepwise(x, loss, expired)


def _fit(x: Matrix, loss: Loss, chosen: Ints, expired: Expired) -> Solution:
    weights = np.zeros((x.shape[1], loss.outputs))
    dof = (len(chosen) + 1.0) * max(loss.outputs - 1, 1)
    if not len(chosen):
        return Solution(Linear(weights, loss.start(), loss.link), dof)
    # A trace of ridge keeps the weights finite where a feature separates the classes.
    penalty = 0.0 if isinstance(loss, Squared) else 1e-3 / x.shape[0]
    fit = next(ridge_path(dense(x[:, chosen]), loss, [penalty], expired=expired, tolerance=1e-7))
    weights[chosen] = fit.linear.weights
    return Solution(Linear(weights, fit.linear.intercept, loss.link), dof, fit.converged)


def _least_squares_subsets(x: Floats, loss: Loss) -> Iterator[Ints]:
    """Eliminates one feature at a time from every partial subset, both with and without it."""
    joint = np.column_stack([x, loss.y])
    products = scatter(joint, loss.shares, loss.shares @ joint)
    floors = REDUNDANT * np.diag(products) + 1e-24 * weighted_squares(joint, loss.shares)
    # The last axis runs over subsets, and bit j of a position on it stands for feature j.
    remaining = products[:, :, np.newaxis]
    for floor in floors[:-1]:
        pivots, column, without = remaining[0, 0], remaining[1:, 0], remaining[1:, 1:]
        scaled = column / np.where(pivots > floor, pivots, np.inf)
        remaining = np.concatenate([without, without - column * scaled[:, np.newaxis]], axis=2)
    errors = remaining[0, 0]
    sizes = np.bitwise_count(np.arange(len(errors), dtype=np.uint32))
    for size in range(x.shape[1] + 1):
        subsets = np.flatnonzero(sizes == size)
        yield np.flatnonzero(subsets[errors[subsets].argmin()] >> np.arange(x.shape[1]) & 1)


def _exhaustive(x: Matrix, loss: Loss, expired: Expired) -> Iterator[Solution]:
    for size in range(x.shape[1] + 1):
        fits = []
        for chosen in combinations(range(x.shape[1]), size):
            fits.append(_fit(x, loss, np.array(chosen, dtype=int), expired))
            if expired():
                break
        yield min(fits, key=lambda fit: loss.evaluate(fit.linear.scores(x).T)[0])


def _stepwise(x: Matrix, loss: Loss, expired: Expired) -> Iterator[Solution]:
    chosen = np.zeros(0, dtype=int)
    while True:
        fit = _fit(x, loss, chosen, expired)
        yield fit
        gains = _gains(x, loss, chosen, np.ascontiguousarray(fit.linear.scores(x).T))
        if not gains.max() > 0:
            return
        # Of features that gain alike the first is taken, so that rounding does not decide.
        chosen = np.append(chosen, np.argmax(gains >= (1 - 1e-7) * gains.max()))


def _gains(x: Matrix, loss: Loss, chosen: Ints, scores: Floats) -> Floats:
    """Rao's score for adding each feature. For squared error, it is the exact fall in loss."""
    curvature = loss.curvature(scores).mean(axis=0) + 1e-12 * loss.shares
    roots = np.sqrt(curvature)[:, np.newaxis]
    basis = np.linalg.qr(np.column_stack([roots, dense(x[:, chosen]) * roots]))[0]
    explained = (x.T @ (basis * roots)) ** 2
    squares = weighted_squares(x, curvature)
    unexplained = squares - explained.sum(axis=1)
    is_new = unexplained > REDUNDANT * squares
    is_new[chosen] = False
    pulls = gradient_of(x, loss.evaluate(scores)[1])[:, :-1]
    gains: Floats = (pulls**2).sum(axis=0) / np.where(is_new, unexplained, np.inf)
    return gains
