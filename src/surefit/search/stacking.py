"""A second learner on the members' out-of-fold predictions (Wolpert, 1992; Breiman, 1996)."""

from collections.abc import Sequence

import numpy as np

from surefit.arrays import Floats
from surefit.predictors.links import TINY, StackingHead, softmax
from surefit.search.objective import Objective

MOST_CELLS = 1_000_000
# As strong as this many rows: a pull towards the plain blend, for when rows are few.
PULL = 3.0


def fit_stacking_head(
    outputs: Sequence[Floats], objective: Objective, start: Floats
) -> StackingHead:
    """Weights that are not negative, and an offset per output."""
    from scipy.optimize import minimize

    some = slice(None, None, max(1, len(outputs) * outputs[0].size // MOST_CELLS))
    members = np.stack([each[some] for each in outputs], axis=1).astype(float)
    truth = objective.outcomes.truth[some]
    weight = np.ones(len(truth)) if objective.weight is None else objective.weight[some]
    weight = (weight / weight.mean())[:, np.newaxis]
    center, scale = 0.0, 1.0
    if objective.classification:
        members, wanted = np.log(np.maximum(members, TINY)), np.eye(members.shape[2])[truth]
    else:
        # In units of the blend's error, so that the pull means the same on any target.
        center = float(truth.mean())
        scale = float(np.std(members[:, :, 0] @ start - truth)) or 1.0
        members, wanted = (members - center) / scale, (truth[:, np.newaxis] - center) / scale
    origin = np.concatenate([start, np.zeros(members.shape[2])])

    def cost(parameters: Floats) -> tuple[float, Floats]:
        scores = (
            np.einsum("imk,m->ik", members, parameters[: len(start)]) + parameters[len(start) :]
        )
        if objective.classification:
            shares = softmax(scores)
            losses, errors = -wanted * np.log(np.maximum(shares, TINY)), weight * (shares - wanted)
        else:
            losses, errors = (scores - wanted) ** 2 / 2, weight * (scores - wanted)
        moved = parameters - origin
        gradient = np.concatenate([np.einsum("imk,ik->m", members, errors), errors.sum(axis=0)])
        total = (weight * losses).sum() + PULL * moved @ moved / 2
        return total / len(truth), (gradient + PULL * moved) / len(truth)

    bounds = [(0, None)] * len(start) + [(None, None)] * members.shape[2]
    found = minimize(
        cost, origin, jac=True, method="L-BFGS-B", bounds=bounds, options={"maxiter": 60}
    )
    weights, offsets = np.split(found.x, [len(start)])
    return StackingHead(weights, scale * offsets + center * (1 - weights.sum()))
