"""Checks of the rows, targets and weights that an estimator is given."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array

from surefit._utils.arrays import Floats, Ints, Values
from surefit._utils.errors import SurefitError

# Checks of the targets and weights given to an estimator.


def checked_weights(sample_weight: Any, rows: int) -> Floats:
    if sample_weight is None:
        return np.ones(rows)
    weight: Floats = check_array(
        sample_weight, ensure_2d=False, dtype=np.float64, input_name="sample_weight"
    )
    if weight.shape != (rows,):
        raise SurefitError(f"sample_weight has the shape {weight.shape}; give one number per row.")
    if (weight < 0).any():
        raise SurefitError("sample_weight has negative values; give weights of zero or more.")
    if not weight.any():
        raise SurefitError("Every sample weight is zero; give at least one positive weight.")
    return weight


def classes_and_codes(y: Values) -> tuple[Values, Ints]:
    check_classification_targets(y)
    classes, codes = np.unique(y, return_inverse=True)
    return classes, codes


def require_number(name: str, value: Any, *, positive: bool = False) -> None:
    is_number = isinstance(value, int | float | np.number) and np.isfinite(value)
    if not is_number or value < 0 or (positive and value == 0):
        wanted = "a positive number" if positive else "a number, zero or more"
        raise SurefitError(f"{name} is {value!r}; give {wanted}.")


# Checking what the local and kernel estimators are given.


def weighted_rows(
    X: Floats, y: Values, sample_weight: ArrayLike | None
) -> tuple[Floats, Values, Floats]:
    """Copies of the rows that have weight, with their targets and their weights."""
    weights = np.ones(len(X))
    if sample_weight is not None:
        weights = check_array(sample_weight, ensure_2d=False, dtype=np.float64)
    if weights.shape != (len(X),) or (weights < 0).any():
        raise SurefitError(f"sample_weight needs {len(X):,} numbers, one a row, none negative.")
    kept = weights > 0
    if not kept.any():
        raise SurefitError("Every sample weight is zero. Give at least one row a positive weight.")
    return X[kept], y[kept], weights[kept]
