"""Gaussian kernel density estimates of each feature within each class, on a grid."""

from collections.abc import Sequence

import numpy as np

from surefit.arrays import Floats, Matrix
from surefit.estimators.coarse import rounded_outwards
from surefit.estimators.densities.marginals import ClassLabels
from surefit.predictors.naive_bayes import KdeLikelihood, dense_columns

# The share of each density that is spread evenly, so that no single value can rule a class out.
BACKGROUND = 1e-6
# The least spread that a class is credited with, as a share of the spread of all classes.
LEAST_SPREAD = 0.05


class ClassHistograms:
    """Each value is shared between its two nearest knots; smoothing is then a convolution."""

    def __init__(self, x: Matrix, columns: Sequence[int], labels: ClassLabels, knots: int) -> None:
        self.columns = np.array(columns, dtype=int)
        self.first_knots, self.spacings = np.empty((2, len(columns)))
        masses = np.empty((len(columns), knots, labels.classes))
        for j, values in enumerate(dense_columns(x, self.columns).T):
            is_present = np.isfinite(values) & (labels.weight > 0)
            low, high = _span(values[is_present], labels.weight[is_present])
            self.first_knots[j], self.spacings[j] = low, (high - low) / (knots - 1)
            places = np.clip(np.where(is_present, values - low, 0) / self.spacings[j], 0, knots - 1)
            below = np.minimum(places.astype(np.intp), knots - 2)
            masses[j] = labels.bincount(below, knots, is_present - (places - below))
            masses[j] += labels.bincount(below + 1, knots, places - below)
        self.counts = masses.sum(axis=1)
        # A class that has no value of a feature borrows those of the other classes.
        masses = np.where(self.counts[:, np.newaxis] > 0, masses, masses.sum(axis=2, keepdims=True))
        self.masses = masses / masses.sum(axis=1, keepdims=True)
        self._transformed = np.fft.rfft(self.masses, 2 * knots, axis=1)

    def usual_bandwidths(self) -> Floats:
        """Silverman's rule, for each feature and class."""
        knots = np.arange(self.masses.shape[1], dtype=float)
        means = knots @ self.masses
        variances = np.maximum(knots**2 @ self.masses - means**2, 0)
        shares = self.counts / self.counts.sum(axis=1, keepdims=True)
        offsets = means - (shares * means).sum(axis=1, keepdims=True)
        overall = np.sqrt((shares * (variances + offsets**2)).sum(axis=1, keepdims=True))
        reached = self.masses.cumsum(axis=1)
        middle_half = ((reached >= 0.25 - 1e-9) & (reached < 0.75 - 1e-9)).sum(axis=1) / 1.34
        # Where most values are tied, the quartiles say nothing of the spread.
        spreads = np.minimum(np.sqrt(variances), np.where(middle_half > 1, middle_half, np.inf))
        spreads = np.maximum(spreads, LEAST_SPREAD * overall) * self.spacings[:, np.newaxis]
        bandwidths: Floats = 0.9 * spreads * np.maximum(self.counts, 1) ** -0.2
        return bandwidths

    def evidence(self, bandwidths: Floats) -> KdeLikelihood:
        """`bandwidths` (features, classes) are the kernels' standard deviations."""
        knots = self.masses.shape[1]
        # A kernel narrower than the grid would fall between the knots.
        widths = np.maximum(bandwidths / self.spacings[:, np.newaxis], 0.6)[:, np.newaxis]
        distances = np.fft.fftfreq(2 * knots, 1 / (2 * knots))[:, np.newaxis]
        kernels = np.exp(-((distances / widths) ** 2) / 2) / (widths * np.sqrt(2 * np.pi))
        smoothed = np.fft.irfft(self._transformed * np.fft.rfft(kernels, axis=1), axis=1)[:, :knots]
        logs = np.log(np.maximum(smoothed, 0) + BACKGROUND / knots)
        return KdeLikelihood(self.columns, self.first_knots, self.spacings, logs.astype(np.float32))


def _span(values: Floats, weight: Floats) -> tuple[float, float]:
    """The range of the values, less any far outliers, which would leave the rest a few knots."""
    low, high = np.quantile(values, [0.01, 0.99], weights=weight, method="inverted_cdf")
    reach = (high - low) / 2 or np.inf
    ends = rounded_outwards(max(values.min(), low - reach), min(values.max(), high + reach))
    return float(ends[0]), float(ends[1])
