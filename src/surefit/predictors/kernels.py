"""Kernels, and the algebra that builds new ones from them."""

import numbers
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from surefit.arrays import Floats
from surefit.codec import storable
from surefit.errors import SurefitError
from surefit.predictors.distances import blocks

# From rows to their kernel values with some fixed rows, in the precision of those.
Measure = Callable[[Floats], Floats]


class Kernel(ABC):
    """A similarity between rows. Call it for the Gram matrix; combine it with ``+`` and ``*``.

    Sums, products, positive multiples and `normalised` all keep a kernel positive semidefinite.

    Examples
    --------
    >>> from surefit.estimators import GaussianKernel, LinearKernel
    >>> kernel = 2 * GaussianKernel(gamma=0.5) + LinearKernel()
    >>> kernel([[0.0], [2.0]]).round(2)
    array([[2.  , 0.27],
           [0.27, 6.  ]])
    >>> kernel.normalised()([[0.0], [2.0]], [[2.0]]).round(2)
    array([[0.08],
           [1.  ]])
    """

    @abstractmethod
    def against(self, z: Floats) -> Measure:
        """The function from rows to their values with the rows of `z`."""

    @abstractmethod
    def diagonal(self, x: Floats) -> Floats:
        """Each row's value with itself."""

    def __call__(self, X: ArrayLike, Z: ArrayLike | None = None) -> Floats:
        """The values between each row of `X` and each row of `Z`, which defaults to `X`."""
        x = _as_matrix(X)
        z = x if Z is None else _as_matrix(Z)
        if x.shape[1] != z.shape[1]:
            raise SurefitError(
                f"X has {x.shape[1]} columns and Z has {z.shape[1]}: make them agree."
            )
        return self.matrix(x, z)

    def matrix(self, x: Floats, z: Floats) -> Floats:
        """As calling it, for arrays known to be sound, and in their own precision."""
        measure = self.against(z)
        values = np.empty((len(x), len(z)), z.dtype)
        for part in blocks(len(x), len(z)):
            values[part] = measure(x[part])
        return values

    def normalised(self) -> "Kernel":
        """k(x, z) / sqrt(k(x, x) k(z, z)), and 0 where a row's own value is not positive."""
        return NormalisedKernel(self)

    def __add__(self, other: "Kernel | float") -> "Kernel":
        return KernelSum(self, _as_kernel(other))

    def __mul__(self, other: "Kernel | float") -> "Kernel":
        return KernelProduct(self, _as_kernel(other))

    __radd__ = __add__
    __rmul__ = __mul__


@storable("constant_kernel", eq=True)
class ConstantKernel(Kernel):
    value: float

    def against(self, z: Floats) -> Measure:
        return lambda x: np.full((len(x), len(z)), self.value, z.dtype)

    def diagonal(self, x: Floats) -> Floats:
        return np.full(len(x), self.value, x.dtype)


@storable("kernel_sum", eq=True)
class KernelSum(Kernel):
    left: Kernel
    right: Kernel

    def against(self, z: Floats) -> Measure:
        left, right = self.left.against(z), self.right.against(z)
        return lambda x: left(x) + right(x)

    def diagonal(self, x: Floats) -> Floats:
        return self.left.diagonal(x) + self.right.diagonal(x)


@storable("kernel_product", eq=True)
class KernelProduct(Kernel):
    left: Kernel
    right: Kernel

    def against(self, z: Floats) -> Measure:
        left, right = self.left.against(z), self.right.against(z)
        return lambda x: left(x) * right(x)

    def diagonal(self, x: Floats) -> Floats:
        return self.left.diagonal(x) * self.right.diagonal(x)


@storable("normalised_kernel", eq=True)
class NormalisedKernel(Kernel):
    inner: Kernel

    def against(self, z: Floats) -> Measure:
        inner, factors = self.inner.against(z), self._factors(z)
        return lambda x: inner(x) * self._factors(x)[:, np.newaxis] * factors

    def diagonal(self, x: Floats) -> Floats:
        return (self.inner.diagonal(x) > 0).astype(x.dtype)

    def _factors(self, x: Floats) -> Floats:
        own = self.inner.diagonal(x)
        return 1 / np.sqrt(np.where(own > 0, own, np.inf))


def is_positive_semidefinite(gram: ArrayLike, *, tolerance: float = 1e-9) -> bool:
    """Whether a matrix is symmetric with no negative eigenvalue, as a kernel's must be.

    Parameters
    ----------
    gram : array of shape (rows, rows)
    tolerance : float
        Rounding error to forgive, relative to the largest eigenvalue in size.

    Examples
    --------
    >>> from surefit.estimators import GaussianKernel, TanhKernel
    >>> rows = [[1.0], [2.0], [3.0]]
    >>> is_positive_semidefinite(GaussianKernel()(rows))
    True
    >>> is_positive_semidefinite(TanhKernel()(rows))
    False
    """
    matrix = _as_matrix(gram)
    if matrix.shape[0] != matrix.shape[1]:
        raise SurefitError(f"A Gram matrix is square, and this one has the shape {matrix.shape}.")
    values = np.linalg.eigvalsh((matrix + matrix.T) / 2)
    slack = tolerance * np.abs(values).max()
    return bool(values[0] >= -slack and np.abs(matrix - matrix.T).max() <= slack)


def require_positive(name: str, value: Any, *, or_zero: bool = False, whole: bool = False) -> None:
    is_number = isinstance(value, numbers.Integral if whole else numbers.Real)
    if not (is_number and 0 <= value < np.inf and (or_zero or value > 0)):
        wanted = f"a {'whole ' * whole}number, {'0 or more' if or_zero else 'above 0'}"
        raise SurefitError(f"{name} must be {wanted}, not {value!r}.")


def _as_kernel(other: Kernel | float) -> Kernel:
    if isinstance(other, Kernel):
        return other
    require_positive("What is combined with a kernel", other, or_zero=True)
    return ConstantKernel(float(other))


def _as_matrix(rows: ArrayLike) -> Floats:
    problem = "Give a two-dimensional array of finite numbers, with at least one row and column."
    try:
        matrix = np.asarray(rows, dtype=np.float64)
    except (TypeError, ValueError):
        raise SurefitError(problem) from None
    if matrix.ndim != 2 or not matrix.size or not np.isfinite(matrix).all():
        raise SurefitError(problem)
    return matrix
