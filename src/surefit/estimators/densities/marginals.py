"""The density of one feature at a time within each class, for naive Bayes.

Each class here tallies the rows once, and then gives its evidence under any smoothing.
"""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from scipy import sparse

from surefit.arrays import Floats, Ints, Matrix
from surefit.predictors.naive_bayes import (
    CategoricalLikelihood,
    MultinomialLikelihood,
    NormalLikelihood,
    dense_columns,
)

# Stands in for a count of zero, so that its logarithm stays finite.
LEAST_COUNT = 1e-10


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
        return sparse.csr_array((self.weight, cells), shape=(self.classes, len(self.y)))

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

    def evidence(self, added_variance: float) -> NormalLikelihood:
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

    def evidence(self, smoothing: float) -> CategoricalLikelihood:
        counts = self.counts + max(smoothing, LEAST_COUNT)
        totals = np.repeat(np.add.reduceat(counts, self.ends - self.sizes), self.sizes, axis=0)
        return CategoricalLikelihood(self.columns, self.ends, self.levels, np.log(counts / totals))


class WordCounts:
    def __init__(self, x: Matrix, columns: Sequence[int], labels: ClassLabels) -> None:
        self.columns = np.array(columns, dtype=int)
        words = x[:, self.columns]
        self.counts = labels.sums(np.nan_to_num(words) if isinstance(x, np.ndarray) else words)

    def evidence(self, smoothing: float) -> MultinomialLikelihood:
        counts = self.counts + max(smoothing, LEAST_COUNT)
        return MultinomialLikelihood(self.columns, np.log(counts / counts.sum(axis=0)))
