"""Checks of the targets and weights given to an estimator."""

from typing import Any

import numpy as np
from sklearn.utils import check_array
from sklearn.utils.multiclass import check_classification_targets

from surefit.arrays import Floats, Ints, Values
from surefit.errors import SurefitError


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
