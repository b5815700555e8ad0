"""A linear predictor learns more by moving its weights."""

import numpy as np
import scipy

from surefit._models.lesson import Lesson
from surefit._models.linear.predictors import (
    LARGEST_EXPONENT,
    Linear,
    Link,
    Polynomial,
    inverse_link,
    monomials,
)
from surefit._utils.arrays import Floats, Matrix

METHODS = (
    *("linear", "lasso", "elastic_net", "subset", "polynomial", "probit", "cloglog", "poisson"),
    *("lda", "linear_svm", "perceptron"),
)
MOST_STEPS = 200
_LEAST = 1e-300


def update_linear(linear: Linear, lesson: Lesson) -> Linear:
    """A term that the fit left out stays out."""
    factor, offsets = lesson.as_calibrated(linear.link)
    final = Linear(factor * linear.weights, factor * linear.intercept + offsets, linear.link)
    x, targets, weight = lesson.rehearsal(final.predict)
    used = np.flatnonzero(linear.weights.any(axis=1))
    change = best_change(x[:, used], final.scores(x), targets, weight, linear.link) / factor
    weights = linear.weights.astype(np.float64)
    weights[used] += change[:-1]
    return Linear(weights, linear.intercept + change[-1], linear.link)


def update_polynomial(polynomial: Polynomial, lesson: Lesson) -> Polynomial:
    expanded = lesson.through(lambda x: monomials(x, polynomial.factors))
    return Polynomial(polynomial.factors, update_linear(polynomial.linear, expanded))


def best_change(x: Matrix, scores: Floats, targets: Floats, weight: Floats, link: Link) -> Floats:
    """What to add to the weights and, in a last row, to the intercepts.

    It lowers the weighted sum of the losses plus half its own square, which holds still whatever
    these rows say nothing about.
    """
    unit = 1.0
    if link == "identity":
        # The solver's tolerances are absolute, so the target's own unit must not reach it.
        unit = float(np.abs(targets - scores).mean()) or 1.0
        scores, targets = np.zeros_like(scores), (targets - scores) / unit
    elif link == "exp":
        weight = weight / (targets.mean() or 1.0)
    sizes = np.sqrt(np.append(weight @ (x * x), weight.sum()) + 1)[:, np.newaxis]

    def cost(flat: Floats) -> tuple[float, Floats]:
        change = flat.reshape(len(sizes), -1) / sizes
        losses, slopes = losses_and_slopes(scores + x @ change[:-1] + change[-1], targets, link)
        slopes = slopes * weight[:, np.newaxis]
        gradient = np.vstack([x.T @ slopes, slopes.sum(axis=0)]) + change
        return float(weight @ losses + np.sum(change**2) / 2), (gradient / sizes).ravel()

    start, options = np.zeros(sizes.size * scores.shape[1]), {"maxiter": MOST_STEPS, "ftol": 1e-11}
    found = scipy.optimize.minimize(cost, start, jac=True, method="L-BFGS-B", options=options)
    return np.asarray(unit * found.x.reshape(len(sizes), -1) / sizes)


def losses_and_slopes(scores: Floats, targets: Floats, link: Link) -> tuple[Floats, Floats]:
    """Each row's negative log-likelihood, and its slope in each score. `targets` may be chances."""
    outputs = inverse_link(scores, link)
    errors = (outputs - targets)[:, -scores.shape[1] :]
    if link == "identity":
        return errors[:, 0] ** 2 / 2, errors
    if link == "exp":
        return (outputs - targets * scores)[:, 0], errors
    losses = -(targets * np.log(np.maximum(outputs, _LEAST))).sum(axis=1)
    if link == "probabilities":
        return losses, errors
    if link == "probit":
        density = np.exp(-(scores**2) / 2) / np.sqrt(2 * np.pi)
    else:
        rising = np.minimum(scores if link == "cloglog" else -scores, LARGEST_EXPONENT)
        density = np.exp(rising - np.exp(rising))
    return losses, -density * np.diff(targets / outputs)
