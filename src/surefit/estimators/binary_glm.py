"""Binary regression with a choice of link."""

import warnings
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted, validate_data

from surefit.arrays import Floats, Values
from surefit.errors import SurefitError, did_you_mean, warn
from surefit.estimators.fit_inputs import checked_weights, classes_and_codes, require_number
from surefit.estimators.glm.descent import SEPARATED
from surefit.estimators.glm.design import standardised
from surefit.estimators.glm.losses import Cloglog, Logistic, Loss, Probit
from surefit.estimators.glm.ridge import ridge_path
from surefit.predictors.linear import Linear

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
        require_number("penalty", self.penalty)
        X, y = validate_data(self, X, y, dtype=np.float64)
        self.classes_, codes = classes_and_codes(y)
        weight = checked_weights(sample_weight, len(y))
        if len(self.classes_) > 2:
            raise SurefitError("Only binary classification is supported. Give y two classes.")
        counted = weight > 0
        if len(np.unique(codes[counted])) < 2:
            raise SurefitError("y has only one class with any weight; two classes are needed.")
        loss = _LOSSES[self.link](codes[counted], weight[counted])
        features, to_unscaled = standardised(X[counted], loss.shares)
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
