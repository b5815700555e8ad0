"""Naive Bayes over columns of mixed kinds, with normal or kernel densities for the numbers."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from scipy.special import log_softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from surefit._models.bayes.predictors import Likelihood
from surefit._models.bayes.solvers import (
    ClassHistograms,
    ClassLabels,
    DiscreteCounts,
    FeatureKinds,
    Moments,
)
from surefit._models.validation import (
    checked_weights,
    classes_and_codes,
    require_positive,
)
from surefit._utils.arrays import Floats, Values
from surefit._utils.errors import SurefitError, did_you_mean

_KNOTS = 2048
_CHECKS = {"dtype": np.float64, "ensure_all_finite": "allow-nan"}

Columns = Sequence[int | str] | None


class _NaiveBayes(ClassifierMixin, BaseEstimator, ABC):
    categories: Columns
    counts: Columns
    smoothing: float

    @abstractmethod
    def _densities(self, X: Floats, columns: Sequence[int], labels: ClassLabels) -> Likelihood: ...

    def _check_parameters(self) -> None:
        require_positive("smoothing", self.smoothing, or_zero=True)

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Estimate each column's density in each class. A weight of 2 counts a row twice."""
        self._check_parameters()
        X, y = validate_data(self, X, y, **_CHECKS)
        self.classes_, codes = classes_and_codes(y)
        labels = ClassLabels(codes, checked_weights(sample_weight, len(y)), len(self.classes_))
        discrete = DiscreteCounts(X, self._kinds(X), labels)
        densities = self._densities(X, discrete.continuous, labels) if discrete.continuous else None
        self.class_prior_ = np.exp(labels.log_priors)
        self._predictor = discrete.predictor(self.smoothing, densities)
        return self

    def predict_log_proba(self, X: Any) -> Floats:
        """The logarithm of the probability of each of `classes_`."""
        check_is_fitted(self)
        scores = self._predictor.scores(validate_data(self, X, reset=False, **_CHECKS))
        logs: Floats = log_softmax(scores, axis=1)
        return logs

    def predict_proba(self, X: Any) -> Floats:
        """The probability of each of `classes_`."""
        return np.exp(self.predict_log_proba(X))

    def predict(self, X: Any) -> Values:
        """The most probable class."""
        codes = self.predict_log_proba(X).argmax(axis=1)
        labels: Values = self.classes_[codes]
        return labels

    def _kinds(self, X: Floats) -> FeatureKinds:
        categories, counts = self._positions("categories"), self._positions("counts")
        if set(categories) & set(counts):
            raise SurefitError("A column is in both `categories` and `counts`; keep it in one.")
        if (X[:, counts] < 0).any():
            raise SurefitError(
                "A column in `counts` has a negative value; take it out of `counts`."
            )
        numbers = sorted(set(range(X.shape[1])) - {*categories, *counts})
        return FeatureKinds(numbers, categories, [counts] if counts else [])

    def _positions(self, parameter: str) -> list[int]:
        given = getattr(self, parameter)
        names = {name: j for j, name in enumerate(getattr(self, "feature_names_in_", ()))}
        known = {**names, **{j: j for j in range(self.n_features_in_)}}
        columns = [] if given is None else [given] if np.isscalar(given) else list(given)
        if len(columns) == self.n_features_in_ and np.asarray(columns).dtype == bool:
            return [j for j, is_chosen in enumerate(columns) if is_chosen]
        for column in columns:
            if column not in known or isinstance(column, bool | np.bool_):
                hint = did_you_mean(column, names or known)
                raise SurefitError(f'`{parameter}` has "{column!s}", which is not a column. {hint}')
        return sorted({known[column] for column in columns})

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


class MixedNaiveBayes(_NaiveBayes):
    """Naive Bayes with a density of the right kind for each column.

    A column that is not named below is Bernoulli if it has two values, and normal otherwise. A
    missing value (NaN), or a level that training never saw, is left out of the product.

    Parameters
    ----------
    categories : sequence of int or str, optional
        Positions or names of the columns that hold numeric codes of categories.
    counts : sequence of int or str, optional
        The columns that hold counts of words, which share one multinomial distribution.
    smoothing : float, default 1.0
        Count added to each level and each word in each class.
    added_variance : float, default 1e-9
        Share of a normal column's variance that is added to its variance in each class.

    Attributes
    ----------
    classes_, class_prior_ : ndarray of shape (n_classes,)

    Examples
    --------
    >>> from surefit.estimators import MixedNaiveBayes
    >>> weight_and_colour = [[3.1, 0], [2.7, 0], [3.5, 1], [8.0, 2], [9.2, 2], [7.1, 1]]
    >>> kind = ["cat", "cat", "cat", "dog", "dog", "dog"]
    >>> model = MixedNaiveBayes(categories=[1]).fit(weight_and_colour, kind)
    >>> model.predict_proba([[float("nan"), 2]])
    array([[0.25, 0.75]])
    """

    def __init__(
        self,
        *,
        categories: Columns = None,
        counts: Columns = None,
        smoothing: float = 1.0,
        added_variance: float = 1e-9,
    ) -> None:
        self.categories = categories
        self.counts = counts
        self.smoothing = smoothing
        self.added_variance = added_variance

    def _check_parameters(self) -> None:
        super()._check_parameters()
        require_positive("added_variance", self.added_variance, or_zero=True)

    def _densities(self, X: Floats, columns: Sequence[int], labels: ClassLabels) -> Likelihood:
        return Moments(X, columns, labels).likelihood(self.added_variance)


class KernelNaiveBayes(_NaiveBayes):
    """Naive Bayes with a Gaussian kernel density estimate of each number in each class.

    The densities are kept on a grid of 2,048 points over the training values, so predicting does
    not slow down with the number of rows. A value beyond the grid counts as its nearer end. Other
    columns and missing values are treated as in `MixedNaiveBayes`.

    Parameters
    ----------
    bandwidth : float, optional
        The kernel's standard deviation, in the units of `X`. By default, Silverman's rule gives
        one for each column and class.
    bandwidth_factor : float, default 1.0
        Multiplies every bandwidth.
    categories, counts, smoothing
        As in `MixedNaiveBayes`.

    Attributes
    ----------
    classes_, class_prior_ : ndarray of shape (n_classes,)

    Examples
    --------
    >>> from surefit.estimators import KernelNaiveBayes
    >>> hour = [[7], [8], [9], [17], [18], [19], [11], [12], [13], [14], [15]]
    >>> traffic = ["heavy"] * 6 + ["light"] * 5
    >>> KernelNaiveBayes(bandwidth=1).fit(hour, traffic).predict([[8.5], [13], [17.5]]).tolist()
    ['heavy', 'light', 'heavy']
    """

    def __init__(
        self,
        bandwidth: float | None = None,
        *,
        bandwidth_factor: float = 1.0,
        categories: Columns = None,
        counts: Columns = None,
        smoothing: float = 1.0,
    ) -> None:
        self.bandwidth = bandwidth
        self.bandwidth_factor = bandwidth_factor
        self.categories = categories
        self.counts = counts
        self.smoothing = smoothing

    def _check_parameters(self) -> None:
        super()._check_parameters()
        require_positive("bandwidth_factor", self.bandwidth_factor)
        if self.bandwidth is not None:
            require_positive("bandwidth", self.bandwidth)

    def _densities(self, X: Floats, columns: Sequence[int], labels: ClassLabels) -> Likelihood:
        histograms = ClassHistograms(X, columns, labels, _KNOTS)
        bandwidths = histograms.usual_bandwidths()
        if self.bandwidth is not None:
            bandwidths = np.full_like(bandwidths, self.bandwidth)
        return histograms.likelihood(self.bandwidth_factor * bandwidths)
