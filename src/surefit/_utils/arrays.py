"""Names for the kinds of array that pass between packages."""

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
