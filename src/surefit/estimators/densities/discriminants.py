"""Linear and quadratic discriminant analysis, at every shrinkage from one decomposition.

A covariance C shrinks to (1 - shrinkage) C + shrinkage v I, where v is the mean variance of the
features within the classes.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from surefit.arrays import Floats, Ints
from surefit.estimators.densities.marginals import ClassLabels
from surefit.estimators.glm.design import Solution, scatter
from surefit.predictors.gaussians import Gaussians
from surefit.predictors.linear import Linear

# Keeps a singular covariance invertible.
LEAST_SHRINKAGE = 1e-10


def _class_moments(x: Floats, y: Ints, shares: Floats, code: int) -> tuple[Floats, Floats]:
    own, own_shares = x[y == code], shares[y == code]
    own_shares = own_shares / (own_shares.sum() or 1.0)
    mean = own_shares @ own
    return mean, scatter(own, own_shares, mean)


def _mean_variance(total: float, means: Floats) -> float:
    """Where no class varies, rounding error must not pass for the scale of the features."""
    return max(total / means.shape[1], 1e-10 * float(np.mean(means**2))) or 1.0


def linear_discriminants(
    x: Floats, labels: ClassLabels, shrinkages: Sequence[float]
) -> Iterator[Solution]:
    shares = labels.weight / labels.weight.sum()
    center = shares @ x
    means = labels.sums(x).T / np.maximum(labels.totals, 1e-300)[:, np.newaxis]
    within = x - means[labels.y]
    within *= np.sqrt(shares)[:, np.newaxis]
    if len(x) >= x.shape[1]:
        spectrum, axes = np.linalg.eigh(within.T @ within)
    else:
        axes, lengths, _ = np.linalg.svd(within.T, full_matrices=False)
        spectrum = lengths**2
    spectrum = np.maximum(spectrum, 0)
    mean_variance = _mean_variance(float(spectrum.sum()), means)
    offsets = (means - center).T
    rotated = axes.T @ offsets
    # With more features than rows, the means also differ in directions where no class varies.
    beyond = offsets - axes @ rotated if len(x) < x.shape[1] else 0.0
    for shrinkage in shrinkages:
        floor = max(shrinkage, LEAST_SHRINKAGE) * mean_variance
        variances = (1 - shrinkage) * spectrum + floor
        weights = axes @ (rotated / variances[:, np.newaxis]) + beyond / floor
        intercept = labels.log_priors - (offsets * weights).sum(axis=0) / 2 - center @ weights
        if labels.classes == 2:
            weights, intercept = np.diff(weights), np.diff(intercept)
        yield Solution(Linear(weights, intercept, "probabilities"), weights.size + len(intercept))


def quadratic_discriminants(
    x: Floats, labels: ClassLabels, shrinkages: Sequence[float], pooling: float
) -> list[Gaussians]:
    """Each class's covariance first moves towards the common one, by the share `pooling`."""
    moments = [_class_moments(x, labels.y, labels.weight, code) for code in range(labels.classes)]
    means, covariances = (np.stack(each) for each in zip(*moments, strict=True))
    pooled = np.tensordot(labels.totals / labels.totals.sum(), covariances, 1)
    spectra, axes = np.linalg.eigh((1 - pooling) * covariances + pooling * pooled)
    mean_variance = _mean_variance(float(np.trace(pooled)), means)
    return [
        Gaussians(
            labels.log_priors,
            means,
            axes,
            (1 - shrinkage) * np.maximum(spectra, 0)
            + max(shrinkage, LEAST_SHRINKAGE) * mean_variance,
        )
        for shrinkage in shrinkages
    ]
