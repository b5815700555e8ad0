"""Least squares on the best subset of the features."""

from collections.abc import Iterator
from itertools import islice
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from surefit.arrays import Floats
from surefit.errors import SurefitError
from surefit.estimators.fit_inputs import checked_weights, require_number
from surefit.estimators.glm.design import standardised
from surefit.estimators.glm.losses import Squared
from surefit.estimators.glm.subsets import subset_path
from surefit.predictors.linear import Linear


class SubsetRegressor(RegressorMixin, BaseEstimator):
    """Least squares with an L0 penalty: exact for up to 20 features, forward stepwise beyond.

    Parameters
    ----------
    size : int, optional
        The number of features to keep, or as many as there are.
    penalty : float, optional
        Instead of `size`: the price of each feature, beside the mean squared error. With neither,
        the Bayesian information criterion chooses, among sizes up to half the number of rows.

    Attributes
    ----------
    support_ : Boolean ndarray of shape (n_features,)
        Which features are kept.
    coef_ : ndarray of shape (n_features,)
        In the units of `X`; zero for the features that are left out.
    intercept_ : float

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from surefit.estimators import SubsetRegressor
    >>> X, y = load_diabetes(return_X_y=True)
    >>> SubsetRegressor(size=2).fit(X, y).support_.nonzero()[0]
    array([2, 8])
    """

    def __init__(self, size: int | None = None, *, penalty: float | None = None) -> None:
        self.size = size
        self.penalty = penalty

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Choose the features and fit them. A weight of 2 counts a row twice."""
        self._check_parameters()
        X, y = validate_data(self, X, y, dtype=np.float64, y_numeric=True)
        weight = checked_weights(sample_weight, len(y))
        counted = weight > 0
        loss = Squared(y[counted].astype(np.float64), weight[counted])
        features, to_unscaled = standardised(X[counted], loss.shares)
        # Weights that sum to less than the rows are shares, and cannot be counts.
        rows = max(float(weight.sum()), len(features))
        linear = to_unscaled(self._choose(features, loss, rows))
        self.coef_, self.intercept_ = linear.weights[:, 0], float(linear.intercept[0])
        self.support_ = self.coef_ != 0
        return self

    def predict(self, X: Any) -> Floats:
        """The fitted value of each row."""
        check_is_fitted(self)
        values: Floats = validate_data(self, X, dtype=np.float64, reset=False) @ self.coef_
        return values + self.intercept_

    def _check_parameters(self) -> None:
        if self.size is not None and self.penalty is not None:
            raise SurefitError("Give `size` or `penalty`, not both.")
        if self.size is not None and not (
            isinstance(self.size, int | np.integer) and self.size >= 0
        ):
            raise SurefitError(f"size is {self.size!r}; give a whole number, zero or more.")
        if self.penalty is not None:
            require_number("penalty", self.penalty)

    def _choose(self, features: Floats, loss: Squared, rows: float) -> Linear:
        linears: Iterator[Linear] = (fit.linear for fit in subset_path(features, loss))
        if self.size is not None:
            return list(islice(linears, self.size + 1))[-1]
        if self.penalty is None:
            linears = islice(linears, int(rows) // 2 + 1)
        candidates = list(linears)
        errors = np.array([loss.evaluate(each.scores(features).T)[0] for each in candidates])
        sizes = np.arange(len(candidates))
        if self.penalty is not None:
            return candidates[int(np.argmin(errors + self.penalty * sizes))]
        # Beyond a perfect fit, rounding error alone would decide.
        logs = np.log(errors + 1e-20 * errors[0] + 1e-300)
        return candidates[int(np.argmin(rows * logs + np.log(rows) * sizes))]
