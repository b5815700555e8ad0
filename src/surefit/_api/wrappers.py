"""scikit-learn estimators around `fit`."""

import dataclasses
import inspect
from typing import Any, Self

import numpy as np
from scipy.sparse import issparse
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import (
    _check_sample_weight,
    check_array,
    check_is_fitted,
    column_or_1d,
    validate_data,
)

from surefit._api.fit import fit
from surefit._api.x_and_y import add_column, name_of_vector, named_columns
from surefit._io.frames import columns_of, is_pandas
from surefit._options.groups import (
    ComputeOptions,
    MediaOptions,
    ProblemOptions,
    SearchOptions,
    ValidationOptions,
)
from surefit._utils.arrays import Floats, Values
from surefit._utils.errors import SurefitError

_OPTIONS = {
    field.name: field.default
    for group in (ProblemOptions, ValidationOptions, SearchOptions, ComputeOptions, MediaOptions)
    for field in dataclasses.fields(group)
    if field.name != "task"
}


class _Auto(BaseEstimator):
    _task: str

    def __init__(self, **options: Any) -> None:
        for name in options.keys() - _OPTIONS.keys():
            raise TypeError(f"{type(self).__name__} has no option {name!r}")
        for name, value in (_OPTIONS | options).items():
            setattr(self, name, value)

    # scikit-learn finds an estimator's parameters in the signature of its constructor.
    __init__.__signature__ = inspect.Signature(  # type: ignore[attr-defined]
        [
            inspect.Parameter("self", inspect.Parameter.POSITIONAL_OR_KEYWORD),
            *(
                inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default)
                for name, default in _OPTIONS.items()
            ),
        ]
    )

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.sparse = True
        tags.non_deterministic = self.trials is None
        return tags

    def _fit(self, X: Any, y: Values, name: str | None, sample_weight: Any) -> Self:
        table = named_columns(self._checked(X, reset=True))
        self._column_names = list(table)
        options = {n: v for n, v in self.get_params().items() if v is not _OPTIONS[n]}
        target, counted = add_column(table, name or "target", y), y
        if sample_weight is not None:
            if self.weight is not None:
                raise SurefitError("Both sample_weight and weight are given. Leave one out.")
            weight = _check_sample_weight(sample_weight, y)
            options["weight"], counted = add_column(table, "weight", weight), y[weight > 0]
        if self._task == "classification" and len(set(counted)) == 1:
            raise SurefitError("y holds only one class, so there is nothing to learn. Add others.")
        self.model_ = fit(table, target, task=self._task, **options)
        return self

    def _rows(self, X: Any) -> Any:
        """Columns go by position here, as they do throughout scikit-learn."""
        check_is_fitted(self)
        X = self._checked(X, reset=False)
        if len(self._column_names) < self.n_features_in_:
            # A sparse matrix is one column of vectors.
            return X if issparse(X) else np.asarray(X)
        if hasattr(self, "feature_names_in_") and hasattr(X, "columns"):
            return X
        columns = columns_of(X.toarray() if issparse(X) else X, "X")[1]
        return dict(zip(self._column_names, columns, strict=True))

    def _checked(self, X: Any, reset: bool) -> Any:
        if hasattr(X, "reset_index") and hasattr(X, "columns"):
            # In scikit-learn an index is no feature.
            X = X.reset_index(drop=True)
        if not hasattr(X, "columns"):
            # Mixed rows given as lists would otherwise all become text.
            X = np.array(X, dtype=object) if isinstance(X, list | tuple) else X
            X = check_array(
                X,
                accept_sparse="csr",
                dtype=None,
                ensure_all_finite=False,
                ensure_min_samples=1 + reset,
                estimator=self,
            )
            X = X.toarray() if issparse(X) and X.shape[1] == 1 else X
        elif is_pandas(X, "DataFrame"):
            # To scikit-learn, an index is never a column.
            X = X.reset_index(drop=True)
        validate_data(self, X, reset=reset, skip_check_array=True)
        return X

    def _target(self, y: Any) -> Values:
        if y is None:
            raise SurefitError(
                f"{type(self).__name__} requires y to be passed, but the target y is None."
            )
        return np.asarray(column_or_1d(check_array(y, ensure_2d=False, dtype=None), warn=True))


class AutoClassifier(ClassifierMixin, _Auto):
    """`surefit.fit` for classes, as a scikit-learn estimator that takes the same options.

    Attributes
    ----------
    model_ : Model
        The fitted model, with its risk and leaderboard.
    classes_ : array
        The labels, sorted.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from surefit import AutoClassifier
    >>> X, y = load_iris(return_X_y=True)
    >>> AutoClassifier(trials=1, test=0.3).fit(X, y).predict(X[[0, 149]]).tolist()
    [0, 2]
    """

    _task = "classification"

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Search, choose and test, on an array, a frame or a sparse matrix."""
        labels = self._target(y)
        check_classification_targets(labels)
        self._fit(X, labels, name_of_vector(y), sample_weight)
        self.classes_ = np.array(self.model_.classes, dtype=labels.dtype)
        return self

    def predict(self, X: Any, *, allow_broken: bool = False) -> Values:
        """One label for each row."""
        rows = self._rows(X)
        return self.model_.predict(rows, allow_broken=allow_broken).astype(self.classes_.dtype)

    def predict_proba(self, X: Any, *, allow_broken: bool = False) -> Floats:
        """The probability of each of `classes_`, for each row."""
        rows = self._rows(X)
        return self.model_.predict_proba(rows, allow_broken=allow_broken)


class AutoRegressor(RegressorMixin, _Auto):
    """`surefit.fit` for numbers, as a scikit-learn estimator that takes the same options.

    Attributes
    ----------
    model_ : Model
        The fitted model, with its risk and leaderboard.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from surefit import AutoRegressor
    >>> X, y = load_diabetes(return_X_y=True)
    >>> AutoRegressor(trials=1).fit(X, y).score(X, y) > 0.4
    True
    """

    _task = "regression"

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Search, choose and test, on an array, a frame or a sparse matrix."""
        return self._fit(X, self._target(y).astype(float), name_of_vector(y), sample_weight)

    def predict(self, X: Any, *, allow_broken: bool = False) -> Floats:
        """One number for each row."""
        rows = self._rows(X)
        return self.model_.predict(rows, allow_broken=allow_broken)
