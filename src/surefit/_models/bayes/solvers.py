"""Estimates of each class's density, for Bayes' rule. Arrays in, predictors out.

Each passes over the rows once, and then serves every smoothing, bandwidth or shrinkage. A
covariance C shrinks to (1 - shrinkage) C + shrinkage v I, where v is the mean variance of the
features within the classes.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy

from surefit._models.bayes.predictors import (
    CategoricalLikelihood,
    Gaussians,
    KdeLikelihood,
    Likelihood,
    MultinomialLikelihood,
    NaiveBayes,
    NormalLikelihood,
    dense_columns,
)
from surefit._models.linear.predictors import Linear
from surefit._models.linear.solvers.newton import Solution, scatter
from surefit._utils.arrays import Floats, Ints, Matrix
from surefit._utils.privacy import rounded_outwards

# Stands in for a count of zero, so that its logarithm stays finite.
LEAST_COUNT = 1e-10
# The share of each density that is spread evenly, so that no single value can rule a class out.
BACKGROUND = 1e-6
# The least spread that a class is credited with, as a share of the spread of all classes.
LEAST_SPREAD = 0.05
# Keeps a singular covariance invertible.
LEAST_SHRINKAGE = 1e-10


class ClassLabels:
    """The class and the weight of each row."""

    def __init__(self, y: Ints, weight: Floats | None, classes: int) -> None:
        self.y, self.classes = y, classes
        self.weight: Floats = np.ones(len(y)) if weight is None else weight
        self.totals: Floats = np.bincount(y, self.weight, classes).astype(np.float64)
        self.log_priors: Floats = np.log(np.maximum(self.totals / self.totals.sum(), 1e-300))

    @cached_property
    def _by_class(self) -> Matrix:
        cells = (self.y, np.arange(len(self.y)))
        return scipy.sparse.csr_array((self.weight, cells), shape=(self.classes, len(self.y)))

    def sums(self, values: Matrix) -> Floats:
        """The weighted sum of each column within each class: (columns, classes)."""
        sums = self._by_class @ values
        return np.ascontiguousarray((sums if isinstance(sums, np.ndarray) else sums.toarray()).T)

    def bincount(self, slots: Ints, size: int, amounts: Floats) -> Floats:
        """The weighted sum of `amounts` in each slot and class: (size, classes)."""
        sums = np.bincount(
            slots * self.classes + self.y, amounts * self.weight, size * self.classes
        )
        return sums.astype(np.float64).reshape(size, self.classes)


def split_numbers(
    x: Matrix, columns: Sequence[int], labels: ClassLabels
) -> tuple[list[int], list[int]]:
    """The columns with two values, and those with more. One value alone is no evidence."""
    values = dense_columns(x, np.array(columns, dtype=int))[labels.weight > 0]
    is_present = np.isfinite(values)
    low = values.min(axis=0, where=is_present, initial=np.inf)
    high = values.max(axis=0, where=is_present, initial=-np.inf)
    has_more = ((values > low) & (values < high)).any(axis=0)
    positions = np.array(columns, dtype=int)
    return positions[(low < high) & ~has_more].tolist(), positions[has_more].tolist()


class Moments:
    """Means and variances of varying features. A class with no value gets the overall ones."""

    def __init__(self, x: Matrix, columns: Sequence[int], labels: ClassLabels) -> None:
        self.columns = np.array(columns, dtype=int)
        values = dense_columns(x, self.columns).astype(np.float64, copy=False)
        is_present = np.isfinite(values)
        values[~is_present] = 0
        self.counts = labels.sums(is_present)
        totals = self.counts.sum(axis=1)
        self.center = labels.weight @ values / totals
        values = (values - self.center) * is_present
        self.scale = np.maximum(np.sqrt(labels.weight @ values**2 / totals), 1e-300)
        values /= self.scale
        safe_counts = np.maximum(self.counts, 1e-300)
        self.means = labels.sums(values) / safe_counts
        squares = labels.sums(values**2) / safe_counts
        self.variances = np.where(self.counts > 0, np.maximum(squares - self.means**2, 0), 1.0)

    def likelihood(self, added_variance: float) -> NormalLikelihood:
        """`added_variance` is a share of each feature's variance over all classes."""
        variances = self.variances + max(added_variance, 1e-12)
        return NormalLikelihood(self.columns, self.center, self.scale, self.means, variances)


class LevelCounts:
    """How often each value of a category or a two-valued feature occurs in each class."""

    def __init__(self, x: Matrix, columns: Sequence[int], labels: ClassLabels) -> None:
        self.columns = np.array(columns, dtype=int)
        levels, counts = [], []
        for values in dense_columns(x, self.columns).T:
            is_seen = np.isfinite(values) & (labels.weight > 0)
            seen = np.unique(values[is_seen]) if is_seen.any() else np.zeros(1)
            slots = np.where(is_seen, np.searchsorted(seen, values), 0)
            levels.append(seen)
            counts.append(labels.bincount(slots, len(seen), is_seen.astype(float)))
        self.sizes = np.array([len(seen) for seen in levels])
        self.ends = np.cumsum(self.sizes)
        self.levels, self.counts = np.concatenate(levels, dtype=np.float64), np.vstack(counts)

    def likelihood(self, smoothing: float) -> CategoricalLikelihood:
        counts = self.counts + max(smoothing, LEAST_COUNT)
        totals = np.repeat(np.add.reduceat(counts, self.ends - self.sizes), self.sizes, axis=0)
        return CategoricalLikelihood(self.columns, self.ends, self.levels, np.log(counts / totals))


class WordCounts:
    def __init__(self, x: Matrix, columns: Sequence[int], labels: ClassLabels) -> None:
        self.columns = np.array(columns, dtype=int)
        words = x[:, self.columns]
        self.counts = labels.sums(np.nan_to_num(words) if isinstance(x, np.ndarray) else words)

    def likelihood(self, smoothing: float) -> MultinomialLikelihood:
        counts = self.counts + max(smoothing, LEAST_COUNT)
        return MultinomialLikelihood(self.columns, np.log(counts / counts.sum(axis=0)))


@dataclass(frozen=True)
class FeatureKinds:
    """Positions of features. Each group of `words` is drawn from a distribution of its own."""

    numbers: Sequence[int]
    categories: Sequence[int] = ()
    words: Sequence[Sequence[int]] = ()


class DiscreteCounts:
    """Counts all but the `continuous` features, whose densities the caller supplies."""

    def __init__(self, x: Matrix, kinds: FeatureKinds, labels: ClassLabels) -> None:
        two_valued, self.continuous = split_numbers(x, kinds.numbers, labels)
        levels = sorted([*kinds.categories, *two_valued])
        self.log_priors = labels.log_priors
        self.counts: list[LevelCounts | WordCounts] = [
            WordCounts(x, group, labels) for group in kinds.words
        ]
        if levels:
            self.counts.append(LevelCounts(x, levels, labels))

    def predictor(self, smoothing: float, of_numbers: Likelihood | None) -> NaiveBayes:
        discrete = tuple(each.likelihood(smoothing) for each in self.counts)
        return NaiveBayes(self.log_priors, (*discrete, of_numbers) if of_numbers else discrete)


class ClassHistograms:
    """For Gaussian kernel density estimates of each feature within each class, on a grid.

    Each value is shared between its two nearest knots; smoothing is then a convolution.
    """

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
        scales = np.minimum(np.sqrt(variances), np.where(middle_half > 1, middle_half, np.inf))
        scales = np.maximum(scales, LEAST_SPREAD * overall) * self.spacings[:, np.newaxis]
        bandwidths: Floats = 0.9 * scales * np.maximum(self.counts, 1) ** -0.2
        return bandwidths

    def likelihood(self, bandwidths: Floats) -> KdeLikelihood:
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
