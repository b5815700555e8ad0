"""The kinds of array that pass between packages."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.floating[Any]]
Ints: TypeAlias = NDArray[np.integer[Any]]
Bools: TypeAlias = NDArray[np.bool_]
# Class codes or numbers, by task; or an object array of strings.
Values: TypeAlias = NDArray[Any]
# A two-dimensional NumPy array or a SciPy CSR array. SciPy ships no types.
Matrix: TypeAlias = Any

LARGEST_SINGLE = float(np.finfo(np.float32).max)


def single_precision(x: Matrix) -> Floats:
    """The matrix as tree libraries see it, with no value made infinite by the cast."""
    if x.dtype == np.float32:
        return np.asarray(x)
    return np.asarray(np.minimum(np.maximum(x, -LARGEST_SINGLE), LARGEST_SINGLE), dtype=np.float32)


def is_array(value: object, kinds: str, shape: tuple[int | None, ...]) -> bool:
    """For `check` methods. `kinds` are NumPy's letters; None in `shape` matches any length."""
    return (
        isinstance(value, np.ndarray)
        and value.dtype.kind in kinds
        and value.ndim == len(shape)
        and all(due in (None, length) for due, length in zip(shape, value.shape, strict=True))
    )
