"""Simulated predictions, for the tests of the statistics."""

import numpy as np
from scipy.special import expit, softmax

from surefit.stats._metrics import get_metric
from surefit.stats._outcomes import Outcomes

# The metrics that are measured only when they are chosen.
CHOSEN_FOR_CLASSES = [
    get_metric("fbeta", {"beta": 2.0}),
    *map(get_metric, ("average_precision", "macro_f1", "mcc", "kappa", "quadratic_kappa")),
]
CHOSEN_FOR_NUMBERS = [
    get_metric("pinball", {"quantile": 0.9}),
    get_metric("tweedie", {"power": 1.3}),
    *map(get_metric, ("mape", "rmsle", "gamma")),
]


def binary(rows, seed=0, shift=0.0, **context):
    """Calibrated probabilities of two classes."""
    rng = np.random.default_rng(seed)
    chance = expit(rng.normal(shift, 1.5, rows))
    truth = (rng.random(rows) < chance).astype(int)
    return Outcomes(truth, np.column_stack([1 - chance, chance]), **context)


def multiclass(rows, seed=0, classes=4, **context):
    rng = np.random.default_rng(seed)
    scores = rng.normal(-0.5 * np.arange(classes), 1.5, (rows, classes))
    truth = (scores + rng.gumbel(size=scores.shape)).argmax(axis=1)
    return Outcomes(truth, softmax(scores, axis=1), **context)


def counts(rows, seed=0, **context):
    rng = np.random.default_rng(seed)
    mean = rng.gamma(4, size=rows)
    return Outcomes(rng.poisson(mean).astype(float), mean[:, None], **context)


def amounts(rows, seed=0, **context):
    """Positive, with an error in proportion to the size."""
    rng = np.random.default_rng(seed)
    mean = rng.uniform(5, 20, rows)
    return Outcomes(mean * rng.gamma(20, 0.05, rows), mean[:, None], **context)


def clustered(groups, size, seed=0):
    """Two classes, where the rows of a group share an effect that the predictor cannot see."""
    rng = np.random.default_rng(seed)
    group = np.repeat(np.arange(groups), size)
    score = rng.normal(0, 1, len(group)) + rng.normal(0, 1, groups)[group]
    truth = rng.random(len(group)) < expit(score + rng.normal(0, 1.5, groups)[group])
    return Outcomes(truth.astype(int), expit(np.column_stack([-score, score])), group=group)
