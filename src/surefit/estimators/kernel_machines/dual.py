"""The exact support vector machine, solved by LIBSVM from a Gram matrix."""

import warnings

import numpy as np

from surefit.arrays import Floats

# LIBSVM cannot be told to stop, so its steps are limited, in proportion to the rows.
STEPS_PER_ROW = 200
FEWEST_STEPS = 50_000


def solve_dual(
    gram: Floats, targets: Floats, weights: Floats, cost: float, epsilon: float | None
) -> tuple[Floats, float]:
    """Each row's signed multiplier, and the intercept.

    With `epsilon` it is a regression; without, `targets` are 0 or 1.
    """
    from sklearn import config_context
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.svm import SVC, SVR

    multipliers = np.zeros(len(gram))
    if epsilon is None and np.ptp(targets) == 0:
        return multipliers, 2 * float(targets[0]) - 1
    steps = max(FEWEST_STEPS, STEPS_PER_ROW * len(gram))
    options = {"kernel": "precomputed", "C": cost, "max_iter": steps}
    machine = SVC(**options) if epsilon is None else SVR(epsilon=epsilon, **options)
    with warnings.catch_warnings(), config_context(assume_finite=True):
        warnings.simplefilter("ignore", ConvergenceWarning)
        machine.fit(gram, targets, sample_weight=weights)
    multipliers[machine.support_] = machine.dual_coef_[0]
    return multipliers, float(machine.intercept_[0])
