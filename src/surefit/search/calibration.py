"""Correcting outputs by what the out-of-fold predictions show."""

import numpy as np

from surefit.arrays import Floats
from surefit.predictors.links import TINY, Calibrate, Rescale, softmax
from surefit.search.objective import Objective

MOST_CELLS = 200_000
NEWTON_STEPS = 8
# The total log-likelihood that a parameter has to gain: more than chance gives it, as in AIC.
PRICE_PER_PARAMETER = 1.5


def fit_calibration(objective: Objective, outputs: Floats, offsets: bool) -> Calibrate | None:
    """Temperature scaling, with an offset per class if allowed. None where it does not pay."""
    some = slice(None, None, max(1, outputs.size // MOST_CELLS))
    logs = np.log(np.maximum(outputs[some], TINY, dtype=float))
    truth = np.eye(outputs.shape[1])[objective.outcomes.truth[some]]
    weight = np.ones(len(logs)) if objective.weight is None else objective.weight[some]
    # Scaled to the effective number of rows, so that a gain means the same with weights.
    weight = weight * weight.sum() / np.square(weight).sum()
    best, best_cost = None, _cost(logs, truth, weight, 1.0, np.zeros(outputs.shape[1]))
    for with_offsets in (False, True)[: 1 + offsets]:
        sharpness, shifts = _newton(logs, truth, weight, with_offsets)
        price = PRICE_PER_PARAMETER * (outputs.shape[1] if with_offsets else 1)
        cost = _cost(logs, truth, weight, sharpness, shifts) + price
        if cost < best_cost:
            best, best_cost = Calibrate(sharpness, shifts), cost
    return best


def fit_rescaling(objective: Objective, outputs: Floats) -> Rescale | None:
    """Restores the mean of a target that was learnt on another scale."""
    truth = objective.outcomes.truth
    origin = min(0.0, float(truth.min()))
    wanted, given = (
        np.average(v - origin, weights=objective.weight) for v in (truth, outputs.T[0])
    )
    if objective.metric.name == "mae" or given <= 0:
        return None
    return Rescale(float(wanted / given), origin)


def _cost(logs: Floats, truth: Floats, weight: Floats, sharpness: float, shifts: Floats) -> float:
    """Negative log-likelihood, with a weak pull to no change for rows that separate perfectly."""
    true = (softmax(sharpness * logs + shifts) * truth).sum(axis=1)
    pull = 0.5 * ((sharpness - 1) ** 2 + shifts @ shifts)
    return float(pull - weight @ np.log(np.maximum(true, TINY)))


def _newton(logs: Floats, truth: Floats, weight: Floats, offsets: bool) -> tuple[float, Floats]:
    classes = logs.shape[1]
    sharpness, shifts = 1.0, np.zeros(classes)
    cost = _cost(logs, truth, weight, sharpness, shifts)
    for _ in range(NEWTON_STEPS):
        shares = softmax(sharpness * logs + shifts)
        centred = logs - (shares * logs).sum(axis=1, keepdims=True)
        slope = sharpness - 1 - weight @ (truth * centred).sum(axis=1)
        curve = 1 + weight @ (shares * centred**2).sum(axis=1)
        step = np.concatenate([[slope / curve], np.zeros(classes)])
        if offsets:
            hessian = np.diag(np.concatenate([[curve], 1 + weight @ shares]))
            hessian[1:, 1:] -= (shares.T * weight) @ shares
            hessian[0, 1:] = hessian[1:, 0] = weight @ (shares * centred)
            gradient = np.concatenate([[slope], shifts + weight @ (shares - truth)])
            step = np.linalg.solve(hessian, gradient)
        for length in (1.0, 0.5, 0.2, 0.05):
            moved = max(0.02, sharpness - length * step[0]), shifts - length * step[1:]
            moved_cost = _cost(logs, truth, weight, *moved)
            if moved_cost < cost:
                break
        gain = cost - moved_cost
        if gain > 0:
            (sharpness, shifts), cost = moved, moved_cost
        if gain < 0.05:
            break
    return float(sharpness), shifts
