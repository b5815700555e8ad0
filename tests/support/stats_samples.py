"""Simulated predictions, for the tests of the statistics."""

import numpy as np
from scipy.special import expit, softmax

from surefit.stats._outcomes import Outcomes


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


def clustered(groups, size, seed=0):
    """Two classes, where the rows of a group share an effect that the predictor cannot see."""
    rng = np.random.default_rng(seed)
    group = np.repeat(np.arange(groups), size)
    score = rng.normal(0, 1, len(group)) + rng.normal(0, 1, groups)[group]
    truth = rng.random(len(group)) < expit(score + rng.normal(0, 1.5, groups)[group])
    return Outcomes(truth.astype(int), expit(np.column_stack([-score, score])), group=group)
