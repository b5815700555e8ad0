"""Kernel logistic regression as an estimator."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from surefit._models.kernel.kernels import Kernel, named_kernel
from surefit._models.kernel.predictors import KernelBasis, KernelExpansion, KernelSpace
from surefit._models.kernel.solvers.margins import NystromFeatures
from surefit._models.linear.solvers.losses import usual_loss
from surefit._models.predictors import probabilities
from surefit._models.validation import (
    require_positive,
    weighted_rows,
)
from surefit._utils.arrays import Floats, Values
from surefit._utils.errors import SurefitError

# As far as double precision goes.
TOLERANCE = 1e-17
MOST_STEPS = 2000


class KernelLogisticRegression(ClassifierMixin, BaseEstimator):
    """Minimises C * sum(log loss) + |f|² / 2 over a kernel's functions f and a free intercept.

    With more than two classes it is multinomial. Scale the columns first.

    Parameters
    ----------
    kernel : str or Kernel, default="gaussian"
        "gaussian", "laplace", "manhattan", "matern32", "matern52", "polynomial", "linear" or
        "tanh", whose negative part is left out; or any `Kernel`, such as a sum of two.
    C : float, default=1.0
    gamma : float, optional
        For a named kernel. By default, one over the number of columns.
    degree : int, default=3
        For the kernel named "polynomial".
    landmarks : int, default=2000
        With more rows than this, Nyström's approximation is built on so many, drawn at random.
    random_state : int, RandomState or None, default=0

    Attributes
    ----------
    classes_ : array
        The labels, sorted.
    centres_, dual_coef_, intercept_ : array
        The scores are ``kernel_(X, centres_) @ dual_coef_ + intercept_``.
    kernel_ : Kernel

    Examples
    --------
    >>> corners = [[0, 0], [1, 1], [0, 1], [1, 0]]
    >>> model = KernelLogisticRegression(C=100).fit(corners, ["same", "same", "differ", "differ"])
    >>> model.predict([[0.9, 0.1]]).tolist()
    ['differ']
    """

    def __init__(
        self,
        kernel: str | Kernel = "gaussian",
        C: float = 1.0,
        gamma: float | None = None,
        degree: int = 3,
        landmarks: int = 2000,
        random_state: Any = 0,
    ) -> None:
        self.kernel = kernel
        self.C = C
        self.gamma = gamma
        self.degree = degree
        self.landmarks = landmarks
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit the function. A weight multiplies the row's loss."""
        require_positive("C", self.C)
        require_positive("landmarks", self.landmarks, whole=True)
        rows, labels = validate_data(self, X, y, dtype=np.float64)
        check_classification_targets(labels)
        rows, labels, weights = weighted_rows(rows, labels, sample_weight)
        self.classes_, codes = np.unique(labels, return_inverse=True)
        if len(self.classes_) < 2:
            raise SurefitError("The rows that have weight hold one class; at least two are needed.")
        gamma = 1 / rows.shape[1] if self.gamma is None else self.gamma
        kernel = self.kernel
        self.kernel_ = (
            kernel if isinstance(kernel, Kernel) else named_kernel(kernel, gamma, self.degree)
        )
        self.centres_ = rows
        if len(rows) > self.landmarks:
            order = check_random_state(self.random_state).permutation(len(rows))
            self.centres_ = rows[order[: self.landmarks]]
        features = NystromFeatures(self.kernel_, rows, self.centres_)
        loss = usual_loss(codes, weights, len(self.classes_))
        fits = features.path(loss, [self.C * weights.sum()], TOLERANCE, MOST_STEPS)
        self.dual_coef_, self.intercept_ = next(fits)
        if len(self.classes_) > 2:
            # Logits are settled only up to a constant.
            self.intercept_ -= self.intercept_.mean()
        return self

    def decision_function(self, X: ArrayLike) -> Floats:
        """The log-odds of the second class or, with more than two, a logit for each."""
        scores = self._scores(X)
        return scores[:, 0] if scores.shape[1] == 1 else scores

    def predict_proba(self, X: ArrayLike) -> Floats:
        """The probability of each of `classes_`."""
        return probabilities(self._scores(X))

    def predict(self, X: ArrayLike) -> Values:
        """The likeliest class."""
        chosen = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[chosen])

    def _scores(self, X: ArrayLike) -> Floats:
        check_is_fitted(self, "dual_coef_")
        rows = validate_data(self, X, reset=False, dtype=np.float64)
        basis = KernelBasis(KernelSpace(self.kernel_, np.ones(rows.shape[1])), self.centres_)
        return KernelExpansion(basis, self.dual_coef_, self.intercept_).scores(rows)
