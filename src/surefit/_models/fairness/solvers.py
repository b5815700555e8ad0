"""The cheapest tilt under which the groups' rates lie within a gap of each other.

With true probabilities, the best such rule moves each row's threshold by its chances of being in
each group and class, times the Lagrange multipliers of the constraints (Menon and Williamson, 2018,
"The cost of fairness in binary classification"). Here they move the log-odds, which keeps every
probability between 0 and 1.
"""

import numpy as np
import scipy

from surefit._models.fairness.predictors import FairnessTilt
from surefit._models.predictors import TINY
from surefit._utils.arrays import Floats

# Decisions are blurred over these widths of log-odds in turn, so that the rates have slopes.
BLURS = (0.4, 0.1, 0.025)
CORRECTIONS = 6
# A solver that cannot reach its aims may run off to certainty: beyond the model, by these log-odds.
RUNAWAY = 15.0
# Picks the mildest of the many tilts that give nearly the same decisions.
RIDGE = 1e-4
# The log-odds rise with the probability at a slope of 4 or more. A tilt takes away this much of it
# at most, so of two rows alike in their chances of each group, the likelier always stays ahead.
MOST_FLATTENING = 2.5


def fit_tilt(
    chances: Floats,
    shares: Floats,
    contrasts: Floats,
    limits: Floats,
    threshold: float,
    positive: int,
) -> FairnessTilt:
    """The tilt that keeps ``abs(contrasts @ selected) <= limits`` here, or comes nearest to it.

    `chances` are the inputs of a `FairnessTilt`, and `shares` the rows' weights. `selected` says
    which rows' tilted chance of the `positive` class reaches `threshold`.
    """
    terms = np.hstack([chances[:, [k]] * chances[:, 2:] for k in (0, 1)])
    sizes = np.sqrt(shares @ terms**2) + 1e-6
    terms, chance = terms / sizes, np.clip(chances[:, positive], TINY, 1 - TINY)
    margins = scipy.special.logit(chance) - scipy.special.logit(threshold)
    costs = shares * (threshold - chance)
    sums = np.vstack([costs / (np.abs(costs).sum() or 1), contrasts, -contrasts])

    to_multipliers = np.diag((1 if positive else -1) / sizes)
    of_first, of_second = np.split(to_multipliers, 2)
    ordered = scipy.optimize.LinearConstraint(of_second - of_first, lb=-MOST_FLATTENING)

    def excess_of(values: Floats) -> Floats:
        return np.asarray(np.abs(contrasts @ (margins + terms @ values >= 0)) - limits)

    values: Floats = np.zeros(terms.shape[1])
    aims = limits
    best, least = values, excess_of(values).max()
    for blur in (*BLURS, *BLURS[-1:] * CORRECTIONS) if least > 0 else ():
        values = _solve(values, margins / blur, terms / blur, sums, np.tile(aims, 2), ordered)
        if blur != BLURS[-1]:
            continue
        excess, tilted = excess_of(values), margins + terms @ values
        if len(np.unique(tilted >= 0)) == 1:
            # One decision for all rows. The solver overshoots it, so take the least even shift.
            shift = 1 - margins.min() if tilted[0] >= 0 else -1 - margins.max()
            best, least = shift * sizes, excess.max()
        elif excess.max() < least and np.abs(tilted).max() < np.abs(margins).max() + RUNAWAY:
            best, least = values, excess.max()
        if least <= 0:
            break
        # The sharp rule differs a little from the blurred one.
        aims = np.maximum(aims - 1.5 * np.maximum(excess, 0), 0)
    return FairnessTilt((to_multipliers @ best).reshape(2, -1))


def _solve(
    start: Floats,
    margins: Floats,
    terms: Floats,
    sums: Floats,
    aims: Floats,
    ordered: "scipy.optimize.LinearConstraint",
) -> Floats:
    """Lowers the first of ``sums @ expit(margins + terms @ values)``; the rest obey `aims`."""

    def sums_at(values: Floats) -> Floats:
        return np.asarray(sums @ scipy.special.expit(margins + terms @ values))

    def slopes_at(values: Floats) -> Floats:
        selected = scipy.special.expit(margins + terms @ values)
        return np.asarray(sums @ (terms * (selected * (1 - selected))[:, np.newaxis]))

    within = {
        "type": "ineq",
        "fun": lambda values: aims - sums_at(values)[1:],
        "jac": lambda values: -slopes_at(values)[1:],
    }
    found = scipy.optimize.minimize(
        lambda values: sums_at(values)[0] + RIDGE * values @ values,
        start,
        jac=lambda values: slopes_at(values)[0] + 2 * RIDGE * values,
        method="SLSQP",
        constraints=[within, ordered],
        options={"maxiter": 100, "ftol": 1e-7},
    )
    return np.asarray(found.x) if np.isfinite(found.x).all() else start
