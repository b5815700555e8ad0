"""Linear models with scikit-learn's interface."""

import warnings
from collections.abc import Iterator
from itertools import islice
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted, validate_data

from surefit._models.linear.predictors import Linear
from surefit._models.linear.solvers.losses import Cloglog, Logistic, Loss, Probit, Squared
from surefit._models.linear.solvers.newton import SEPARATED, standardised
from surefit._models.linear.solvers.ridge import ridge_path
from surefit._models.linear.solvers.subset import subset_path
from surefit._models.validation import (
    classes_and_codes,
    require_positive,
    weighted_rows,
)
from surefit._utils.arrays import Floats, Values
from surefit._utils.errors import SurefitError, did_you_mean, warn

_LOSSES: dict[str, type[Loss]] = {"logit": Logistic, "probit": Probit, "cloglog": Cloglog}


class BinaryGLM(ClassifierMixin, BaseEstimator):
    """A generalised linear model of the probability of the second of two classes.

    Parameters
    ----------
    link : {"logit", "probit", "cloglog"}, default "logit"
        The probability is 1 / (1 + exp(-t)), the normal distribution function of t, or
        1 - exp(-exp(t)), where t is the linear score.
    penalty : float, default 0.0
        Weight of the sum of squared coefficients of the standardised features, beside the mean
        log loss. 0 gives maximum likelihood.

    Attributes
    ----------
    classes_ : ndarray of shape (2,)
    coef_ : ndarray of shape (1, n_features)
        In the units of `X`.
    intercept_ : ndarray of shape (1,)

    Examples
    --------
    >>> from surefit.estimators import BinaryGLM
    >>> dose, died = [[1], [2], [3], [4], [5], [6]], [0, 0, 1, 0, 1, 1]
    >>> BinaryGLM(link="probit").fit(dose, died).predict_proba([[3.5], [6]]).round(2)
    array([[0.5 , 0.5 ],
           [0.03, 0.97]])
    """

    def __init__(self, link: str = "logit", *, penalty: float = 0.0) -> None:
        self.link = link
        self.penalty = penalty

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the coefficients. A weight of 2 counts a row twice."""
        if not isinstance(self.link, str) or self.link not in _LOSSES:
            raise SurefitError(
                f'There is no link "{self.link}". {did_you_mean(self.link, _LOSSES)}'
            )
        require_positive("penalty", self.penalty, or_zero=True)
        X, y = validate_data(self, X, y, dtype=np.float64)
        self.classes_, codes = classes_and_codes(y)
        X, codes, weight = weighted_rows(X, codes, sample_weight)
        if len(self.classes_) > 2:
            raise SurefitError("Only binary classification is supported. Give y two classes.")
        if len(np.unique(codes)) < 2:
            raise SurefitError("y has only one class with any weight; two classes are needed.")
        loss = _LOSSES[self.link](codes, weight)
        features, to_unscaled = standardised(X, loss.shares)
        fit = next(ridge_path(features, loss, [self.penalty]))
        if not fit.converged:
            warnings.warn("The fit did not converge; raise `penalty`.", ConvergenceWarning, 2)
        elif not self.penalty and loss.evaluate(fit.linear.scores(features).T)[0] < SEPARATED:
            warn("The features separate the classes, so no best fit exists. Set `penalty`.")
        linear = to_unscaled(fit.linear)
        self.coef_, self.intercept_ = linear.weights.T, linear.intercept
        return self

    def predict_proba(self, X: Any) -> Floats:
        """The probability of each of `classes_`."""
        check_is_fitted(self)
        linear = Linear(self.coef_.T, self.intercept_, _LOSSES[self.link].link)
        return linear.predict(validate_data(self, X, dtype=np.float64, reset=False))

    def predict(self, X: Any) -> Values:
        """The more probable class."""
        codes = self.predict_proba(X).argmax(axis=1)
        labels: Values = self.classes_[codes]
        return labels

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags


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
        X, y, weight = weighted_rows(X, y, sample_weight)
        loss = Squared(y.astype(np.float64), weight)
        features, to_unscaled = standardised(X, loss.shares)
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
        if self.size is not None:
            require_positive("size", self.size, or_zero=True, whole=True)
        if self.penalty is not None:
            require_positive("penalty", self.penalty, or_zero=True)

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
