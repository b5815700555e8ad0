"""Unpenalised fits of generalised linear models, and the covariance of their coefficients."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import scipy

from surefit._utils.arrays import Bools, Floats, Ints

MOST_STEPS = 60
# Directions with less information than this share of the most are not stepped along; and those
# with a little more are unknown too. Collinear terms leave them so, and so do separated classes.
FLAT, UNKNOWN = 1e-12, 1e-8


def _moments(scores: Floats, link: str) -> tuple[Floats, Floats, Floats]:
    """The mean, its derivative in the score, and the variance of a target with that mean."""
    if link == "identity":
        return scores, np.ones_like(scores), np.ones_like(scores)
    if link == "exp":
        mean = np.exp(np.clip(scores, -200, 200))
        return mean, mean, mean
    if link == "loglog":
        mean, slope, variance = _moments(-scores, "cloglog")
        return 1 - mean, slope, variance
    if link == "probit":
        mean, rest = scipy.special.ndtr(scores), scipy.special.ndtr(-scores)
        slope = np.exp(-np.square(scores) / 2) / math.sqrt(2 * math.pi)
    elif link == "cloglog":
        rate = np.exp(np.minimum(scores, 200))
        mean, rest, slope = -np.expm1(-rate), np.exp(-rate), rate * np.exp(-rate)
    else:
        mean, rest = scipy.special.expit(scores), scipy.special.expit(-scores)
        slope = mean * rest
    return mean, slope, np.maximum(mean * rest, 1e-100)


@dataclass(frozen=True)
class GlmFit:
    """The maximum of the likelihood, found by Fisher scoring."""

    coefficients: Floats
    # The information's inverse, in the directions that the rows determine, and all the others.
    inverse: Floats
    unknown: Floats
    # Each row's gradient of the log-likelihood.
    gradients: Floats
    dispersion: float

    @classmethod
    def of(
        cls, x: Floats, y: Floats, weight: Floats | None, link: str, start: Floats
    ) -> "GlmFit | None":
        """For columns of like size, one of them all ones. None if the steps do not settle."""
        weight = np.ones(len(y)) if weight is None else weight / weight.mean()
        coefficients, floor = start, None
        for _ in range(MOST_STEPS):
            mean, slope, variance = _moments(x @ coefficients, link)
            pulls = weight * (y - mean) * slope / variance
            information = x.T @ (x * (weight * slope**2 / variance)[:, np.newaxis])
            if not np.isfinite(information).all():
                return None
            values, vectors = np.linalg.eigh(information)
            floor = floor or values[-1]
            moving = values > FLAT * floor
            step = vectors[:, moving] @ (pulls @ x @ vectors[:, moving] / values[moving])
            moved = np.abs(x @ step).max()
            if moved <= 1e-9 * (np.abs(y).max() if link == "identity" else 1):
                known = values > UNKNOWN * floor
                inverse = vectors[:, known] / values[known] @ vectors[:, known].T
                freedom = max(len(y) - int(known.sum()), 1)
                dispersion = float(pulls @ (y - mean)) / freedom if link == "identity" else 1.0
                gradients = x * pulls[:, np.newaxis]
                return cls(coefficients, inverse, vectors[:, ~known], gradients, dispersion)
            # A long step in the scores can overshoot under any link but the identity.
            coefficients = coefficients + step * (1 if link == "identity" else min(1, 10 / moved))
        return None

    @property
    def freedom(self) -> int:
        """Rows less the directions that they determine."""
        return len(self.gradients) - len(self.coefficients) + int(self.unknown.shape[1])

    def determines(self, contrasts: Floats) -> Bools:
        """For each row of `contrasts`, whether the rows settle that sum of the coefficients."""
        loose = np.linalg.norm(contrasts @ self.unknown, axis=1)
        return np.asarray(loose <= 1e-4 * np.linalg.norm(contrasts, axis=1))

    def std_errors(self, contrasts: Floats, clusterings: Sequence[Ints] = ()) -> Floats:
        """The model's own or, given clusterings, the largest of their sandwich estimates.

        Clusters are numbered from 0. With a cluster for each row, the sandwich is HC1.
        """
        pulled = contrasts @ self.inverse
        if not clusterings:
            return np.asarray(np.sqrt(self.dispersion * np.abs((pulled * contrasts).sum(axis=1))))
        influences, variances = pulled @ self.gradients.T, []
        for cluster in clusterings:
            sums = np.array([np.bincount(cluster, each) for each in influences])
            count = sums.shape[1]
            correction = count / (count - 1) * (len(cluster) - 1) / self.freedom
            variances.append(correction * np.square(sums).sum(axis=1))
        return np.asarray(np.sqrt(np.max(variances, axis=0)))
