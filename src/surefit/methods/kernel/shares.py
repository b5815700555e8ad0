"""Calibrating least-squares estimates of class probabilities on held-out ones."""

import numpy as np

from surefit.arrays import Floats, Ints
from surefit.predictors.kernel_expansion import ShareLink

# How hard the link is pulled to the one that takes the estimates at their word.
SLOPE_PULL = 0.1
OFFSET_PULL = 4.0


def fit_share_link(estimates: Floats, y: Ints, weights: Floats) -> ShareLink:
    from scipy.optimize import minimize

    terms = np.ascontiguousarray(ShareLink.terms(estimates).transpose(0, 2, 1))
    _, classes, rows = terms.shape
    start = np.append([0.0, 1.0], np.zeros(classes))
    pulls = np.append([SLOPE_PULL, SLOPE_PULL], np.full(classes, OFFSET_PULL))
    # As if one more row might have been wrong, which keeps a perfect record from sounding certain.
    targets = np.full((classes, rows), 0.5 / (rows + 1) / classes)
    targets[y, np.arange(rows)] += 1 - 0.5 / (rows + 1)

    def objective(values: Floats) -> tuple[float, Floats]:
        logits = values[0] * terms[0] + values[1] * terms[1] + values[2:, np.newaxis]
        logits -= logits.max(axis=0)
        chances = np.exp(logits)
        totals = chances.sum(axis=0)
        loss = (np.log(totals) - (targets * logits).sum(axis=0)) @ weights
        slopes = (chances / totals - targets) * weights
        gradient = np.append(terms.reshape(2, -1) @ slopes.ravel(), slopes.sum(axis=1))
        departure = values - start
        return loss + pulls @ np.square(departure) / 2, gradient + pulls * departure

    bounds = [(0, None)] * 2 + [(None, None)] * classes
    found = minimize(
        objective, start, jac=True, method="L-BFGS-B", bounds=bounds, options={"ftol": 1e-7}
    ).x
    return ShareLink(found[:2], found[2:])
