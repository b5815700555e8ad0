"""LOESS as an estimator."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from surefit.arrays import Floats
from surefit.errors import SurefitError
from surefit.estimators.local_inputs import weighted_rows
from surefit.predictors.kernels import require_positive
from surefit.predictors.neighbours import Examples
from surefit.predictors.smoothers import LocalPolynomial, require_few_terms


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
