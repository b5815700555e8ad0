"""Kernels that are functions of the inner product of two rows."""

from abc import abstractmethod

import numpy as np

from surefit.arrays import Floats
from surefit.codec import storable
from surefit.predictors.distances import squared_norms
from surefit.predictors.kernels import Kernel, Measure, require_positive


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
