"""Kernels that fall with the distance between two rows."""

import math
from abc import abstractmethod

import numpy as np

from surefit.arrays import Floats
from surefit.codec import storable
from surefit.errors import SurefitError
from surefit.predictors.distances import ReferenceRows
from surefit.predictors.kernels import Kernel, Measure, require_positive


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
