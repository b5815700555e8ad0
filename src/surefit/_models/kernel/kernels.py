"""Kernels, and the algebra that builds new ones from them."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from surefit._models.distances import ReferenceRows, blocks, squared_norms
from surefit._models.validation import require_positive
from surefit._storage.codec import require, storable
from surefit._utils.arrays import Floats, Ints
from surefit._utils.errors import SurefitError, did_you_mean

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


@storable("columns_kernel")
class ColumnsKernel(Kernel):
    """A kernel that sees only some of the columns."""

    inner: Kernel
    columns: Ints

    def against(self, z: Floats) -> Measure:
        inner = self.inner.against(z[:, self.columns])
        return lambda x: inner(x[:, self.columns])

    def diagonal(self, x: Floats) -> Floats:
        return self.inner.diagonal(x[:, self.columns])

    def check(self) -> None:
        require(self.columns.ndim == 1 and (self.columns >= 0).all(), "feature out of range")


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


class DotKernel(Kernel):
    @abstractmethod
    def of_products(self, products: Floats) -> Floats: ...

    def against(self, z: Floats) -> Measure:
        return lambda x: self.of_products(x @ z.T)

    def diagonal(self, x: Floats) -> Floats:
        return self.of_products(squared_norms(x))


@storable("linear_kernel", eq=True)
class LinearKernel(DotKernel):
    """The inner product x'z.

    Examples
    --------
    >>> LinearKernel()([[1, 2]], [[3, 4]])
    array([[11.]])
    """

    def of_products(self, products: Floats) -> Floats:
        return products


@storable("polynomial_kernel", eq=True)
class PolynomialKernel(DotKernel):
    """(offset + gamma x'z) ** degree, for a whole `degree` and an `offset` of 0 or more.

    Examples
    --------
    >>> PolynomialKernel(degree=2)([[1, 2]], [[3, 4]])
    array([[144.]])
    """

    degree: int = 3
    gamma: float = 1.0
    offset: float = 1.0

    def __post_init__(self) -> None:
        require_positive("degree", self.degree, whole=True)
        require_positive("gamma", self.gamma)
        require_positive("offset", self.offset, or_zero=True)

    def of_products(self, products: Floats) -> Floats:
        base = self.offset + self.gamma * products
        # Many times quicker than NumPy's power, which is slow on negative numbers.
        values = base.copy()
        for _ in range(self.degree - 1):
            values *= base
        return values


@storable("tanh_kernel", eq=True)
class TanhKernel(DotKernel):
    """tanh(offset + gamma x'z). Unlike the others, it is in general not positive semidefinite.

    Examples
    --------
    >>> TanhKernel(gamma=0.1)([[1, 2]], [[3, 4]]).round(2)
    array([[0.8]])
    """

    gamma: float = 1.0
    offset: float = 0.0

    def __post_init__(self) -> None:
        require_positive("gamma", self.gamma)

    def of_products(self, products: Floats) -> Floats:
        return np.tanh(self.offset + self.gamma * products)


class RadialKernel(Kernel):
    """A function of the Euclidean distance r that is 1 at r = 0."""

    @abstractmethod
    def of_squares(self, squares: Floats) -> Floats:
        """The values at these squared distances, which it may overwrite."""

    @abstractmethod
    def steepness(self, squares: Floats, values: Floats) -> Floats:
        """-k'(r) / r. The gradient of k(x, z) in x is this times z - x."""

    def against(self, z: Floats) -> Measure:
        reference = ReferenceRows(z)
        return lambda x: self.of_squares(reference.squares(x))

    def diagonal(self, x: Floats) -> Floats:
        return np.ones(len(x), x.dtype)


@storable("gaussian_kernel", eq=True)
class GaussianKernel(RadialKernel):
    """exp(-gamma |x - z|²), for functions that are very smooth.

    Examples
    --------
    >>> GaussianKernel(gamma=0.5)([[0, 0]], [[0, 0], [1, 1]]).round(3)
    array([[1.   , 0.368]])
    """

    gamma: float = 1.0

    def __post_init__(self) -> None:
        require_positive("gamma", self.gamma)

    def of_squares(self, squares: Floats) -> Floats:
        return _decay(squares, self.gamma)

    def steepness(self, squares: Floats, values: Floats) -> Floats:
        return 2 * self.gamma * values


@storable("laplace_kernel", eq=True)
class LaplaceKernel(RadialKernel):
    """exp(-gamma |x - z|) with the Euclidean distance, for functions with kinks.

    Examples
    --------
    >>> LaplaceKernel(gamma=0.2)([[0, 0]], [[3, 4]]).round(3)
    array([[0.368]])
    """

    gamma: float = 1.0

    def __post_init__(self) -> None:
        require_positive("gamma", self.gamma)

    def of_squares(self, squares: Floats) -> Floats:
        return _decay(np.sqrt(squares, out=squares), self.gamma)

    def steepness(self, squares: Floats, values: Floats) -> Floats:
        # The peak itself has no gradient, and counts as flat.
        distances = np.sqrt(squares)
        distances[distances < 1e-6 / self.gamma] = np.inf
        return np.asarray(self.gamma * values / distances)


@storable("matern_kernel", eq=True)
class MaternKernel(RadialKernel):
    """Matérn's kernel, for functions with one (`smoothness` 1.5) or two (2.5) derivatives.

    Examples
    --------
    >>> MaternKernel(length_scale=2.0, smoothness=1.5)([[0.0]], [[1.0]]).round(3)
    array([[0.785]])
    """

    length_scale: float = 1.0
    smoothness: float = 1.5

    def __post_init__(self) -> None:
        require_positive("length_scale", self.length_scale)
        if self.smoothness not in (1.5, 2.5):
            raise SurefitError("smoothness must be 1.5 or 2.5. For 0.5, use LaplaceKernel.")

    def of_squares(self, squares: Floats) -> Floats:
        t = self._scaled(squares)
        factor = self._factor(t)
        factor *= _decay(t, 1.0)
        return factor

    def steepness(self, squares: Floats, values: Floats) -> Floats:
        t = self._scaled(squares.copy())
        result = values / self._factor(t)
        result *= self._rate**2 if self.smoothness == 1.5 else (1 + t) * (self._rate**2 / 3)
        return result

    @property
    def _rate(self) -> float:
        return math.sqrt(2 * self.smoothness) / self.length_scale

    def _scaled(self, squares: Floats) -> Floats:
        t = np.sqrt(squares, out=squares)
        t *= self._rate
        return np.minimum(t, _farthest(t), out=t)

    def _factor(self, t: Floats) -> Floats:
        return 1 + t if self.smoothness == 1.5 else 1 + t * (1 + t / 3)


@storable("manhattan_kernel", eq=True)
class ManhattanKernel(Kernel):
    """exp(-gamma sum |x_j - z_j|), for functions that, like trees, bend along each column apart.

    Examples
    --------
    >>> ManhattanKernel(gamma=0.1)([[0, 0]], [[3, 7]]).round(3)
    array([[0.368]])
    """

    gamma: float = 1.0

    def __post_init__(self) -> None:
        require_positive("gamma", self.gamma)

    def against(self, z: Floats) -> Measure:
        from scipy.spatial.distance import cdist

        rows = np.ascontiguousarray(z, np.float64)
        return lambda x: _decay(cdist(x, rows, "cityblock").astype(z.dtype, copy=False), self.gamma)

    def diagonal(self, x: Floats) -> Floats:
        return np.ones(len(x), x.dtype)


def _farthest(exponents: Floats) -> float:
    """Stops short of subnormal numbers, on which all later arithmetic would crawl."""
    return 25.0 if exponents.dtype == np.float32 else 100.0


def _decay(distances: Floats, rate: float) -> Floats:
    """exp(-rate * distances), in place."""
    distances *= -rate
    np.maximum(distances, -_farthest(distances), out=distances)
    return np.exp(distances, out=distances)


def named_kernel(name: str, gamma: float, degree: int) -> Kernel:
    require_positive("gamma", gamma)
    builders: dict[str, Callable[[], Kernel]] = {
        "gaussian": lambda: GaussianKernel(gamma),
        "laplace": lambda: LaplaceKernel(gamma),
        "manhattan": lambda: ManhattanKernel(gamma),
        "matern32": lambda: MaternKernel(1 / gamma, 1.5),
        "matern52": lambda: MaternKernel(1 / gamma, 2.5),
        "polynomial": lambda: PolynomialKernel(degree, gamma),
        "linear": LinearKernel,
        "tanh": lambda: TanhKernel(gamma),
    }
    if not isinstance(name, str) or name not in builders:
        raise SurefitError(f"No kernel {name!r}. {did_you_mean(name, builders)}")
    return builders[name]()
