"""Local smoothers with scikit-learn's interface."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from surefit._models.neighbours.predictors import (
    WINDOWS,
    Examples,
    LocalPolynomial,
    NadarayaWatson,
    Window,
    require_few_terms,
)
from surefit._models.validation import (
    classes_and_codes,
    require_positive,
    weighted_rows,
)
from surefit._utils.arrays import Floats, Values
from surefit._utils.errors import SurefitError, did_you_mean


class _NadarayaWatson(BaseEstimator):
    def __init__(self, bandwidth: float = 1.0, kernel: Window = "gaussian") -> None:
        self.bandwidth = bandwidth
        self.kernel = kernel

    def _keep(self, X: Floats, y: Values, sample_weight: ArrayLike | None, classes: int) -> Self:
        require_positive("bandwidth", self.bandwidth)
        if self.kernel not in WINDOWS:
            raise SurefitError(f"No kernel {self.kernel!r}. {did_you_mean(self.kernel, WINDOWS)}")
        examples = Examples(*weighted_rows(X, y, sample_weight), classes)
        self._predictor = NadarayaWatson(examples, self.bandwidth, self.kernel)
        return self

    def _outputs(self, X: ArrayLike) -> Floats:
        check_is_fitted(self, "_predictor")
        return self._predictor.predict(validate_data(self, X, reset=False, dtype=np.float64))


class NadarayaWatsonRegressor(RegressorMixin, _NadarayaWatson):
    """The mean of the training targets, each weighted by K(distance / bandwidth).

    Where the window holds no row, the nearest rows stand in. Scale the columns first.

    Parameters
    ----------
    bandwidth : float, default=1.0
        In the units of `X`.
    kernel : {"gaussian", "box", "triangular", "tricube"}, default="gaussian"
        K(t) is exp(-t²/2); or, up to t = 1, it is 1, 1 - t or (1 - t³)³.

    Examples
    --------
    >>> smoother = NadarayaWatsonRegressor(bandwidth=1.0, kernel="box")
    >>> smoother.fit([[0], [1], [2], [9]], [10, 20, 60, 0]).predict([[1]])
    array([30.])
    """

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Keep the rows. A weight multiplies the row's K."""
        rows, targets = validate_data(self, X, y, dtype=np.float64, y_numeric=True)
        return self._keep(rows, targets.astype(np.float64), sample_weight, 0)

    def predict(self, X: ArrayLike) -> Floats:
        """The local mean at each row."""
        return self._outputs(X)[:, 0]


class NadarayaWatsonClassifier(ClassifierMixin, _NadarayaWatson):
    """Each class's share of the training rows, each weighted by K(distance / bandwidth).

    Where the window holds no row, the nearest rows stand in. Scale the columns first.

    Parameters
    ----------
    bandwidth : float, default=1.0
        In the units of `X`.
    kernel : {"gaussian", "box", "triangular", "tricube"}, default="gaussian"
        K(t) is exp(-t²/2); or, up to t = 1, it is 1, 1 - t or (1 - t³)³.

    Attributes
    ----------
    classes_ : array
        The labels, sorted.

    Examples
    --------
    >>> voter = NadarayaWatsonClassifier(bandwidth=2.0, kernel="triangular")
    >>> voter.fit([[0], [1], [2]], ["a", "b", "b"]).predict_proba([[1]])
    array([[0.25, 0.75]])
    """

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Keep the rows. A weight multiplies the row's K."""
        rows, labels = validate_data(self, X, y, dtype=np.float64)
        self.classes_, codes = classes_and_codes(labels)
        return self._keep(rows, codes, sample_weight, len(self.classes_))

    def predict_proba(self, X: ArrayLike) -> Floats:
        """The local share of each of `classes_` at each row."""
        return self._outputs(X)

    def predict(self, X: ArrayLike) -> Values:
        """The class with the largest local share."""
        chosen = self._outputs(X).argmax(axis=1)
        return np.asarray(self.classes_[chosen])


class Loess(RegressorMixin, BaseEstimator):
    """Local regression: a polynomial fitted around each row, with tricube weights.

    Every prediction is a fit of its own, with no interpolation. Scale the columns first.

    Parameters
    ----------
    span : float, default=0.75
        The share of the training rows in each neighbourhood, at most 1.
    degree : {0, 1, 2}, default=2
    penalty : float, default=0.0
        A ridge on all terms but the constant, in units where a neighbourhood's radius and its
        total weight are 1. Try 1e-4 where neighbourhoods are small for the number of terms.

    Examples
    --------
    >>> x = np.linspace(0, np.pi, 50)[:, np.newaxis]
    >>> Loess(span=0.3).fit(x, np.sin(x[:, 0])).predict([[np.pi / 6]]).round(3)
    array([0.5])
    """

    def __init__(self, span: float = 0.75, degree: int = 2, penalty: float = 0.0) -> None:
        self.span = span
        self.degree = degree
        self.penalty = penalty

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Keep the rows. One of weight 2 counts as two rows, towards the span as well."""
        require_positive("span", self.span)
        require_positive("penalty", self.penalty, or_zero=True)
        if self.span > 1:
            raise SurefitError(f"span is a share of the rows, so at most 1, not {self.span!r}.")
        if self.degree not in (0, 1, 2):
            raise SurefitError(f"degree must be 0, 1 or 2, not {self.degree!r}.")
        rows, targets = validate_data(self, X, y, dtype=np.float64, y_numeric=True)
        require_few_terms(rows.shape[1], int(self.degree))
        examples = Examples(*weighted_rows(rows, targets.astype(np.float64), sample_weight), 0)
        self._predictor = LocalPolynomial(examples, self.span, int(self.degree), self.penalty)
        return self

    def predict(self, X: ArrayLike) -> Floats:
        """The value of each row's own polynomial at that row."""
        check_is_fitted(self, "_predictor")
        return self._predictor.predict(validate_data(self, X, reset=False, dtype=np.float64))[:, 0]
