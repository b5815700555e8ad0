"""Checking what the local and kernel estimators are given."""

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_array

from surefit.arrays import Floats, Values
from surefit.errors import SurefitError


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
