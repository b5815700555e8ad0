"""Checks of what an estimator or a kernel is given. Loading a kernel imports no scikit-learn."""

import numbers
from typing import Any

import numpy as np

from surefit._utils.arrays import Floats, Ints, Values
from surefit._utils.errors import SurefitError


def require_positive(name: str, value: Any, *, or_zero: bool = False, whole: bool = False) -> None:
    is_number = isinstance(value, numbers.Integral if whole else numbers.Real)
    if not (is_number and 0 <= value < np.inf and (or_zero or value > 0)):
        wanted = f"a {'whole ' * whole}number, {'0 or more' if or_zero else 'above 0'}"
        raise SurefitError(f"{name} must be {wanted}, not {value!r}.")


def checked_weights(sample_weight: Any, rows: int) -> Floats:
    weight = np.ones(rows) if sample_weight is None else np.asarray(sample_weight, np.float64)
    if weight.shape != (rows,) or not (np.isfinite(weight) & (weight >= 0)).all():
        raise SurefitError(f"sample_weight needs {rows:,} numbers, one per row, none negative.")
    if not weight.any():
        raise SurefitError("Every sample weight is zero. Give at least one row a positive weight.")
    return weight


def weighted_rows(X: Floats, y: Values, sample_weight: Any) -> tuple[Floats, Values, Floats]:
    """Copies of the rows that have weight, with their targets and their weights."""
    weight = checked_weights(sample_weight, len(X))
    kept = weight > 0
    return X[kept], y[kept], weight[kept]


def classes_and_codes(y: Values) -> tuple[Values, Ints]:
    from sklearn.utils.multiclass import check_classification_targets

    check_classification_targets(y)
    classes, codes = np.unique(y, return_inverse=True)
    return classes, codes
