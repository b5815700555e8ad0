"""Kernels by name, with scikit-learn's meaning of gamma."""

from collections.abc import Callable

from surefit.errors import SurefitError, did_you_mean
from surefit.predictors.dot_kernels import LinearKernel, PolynomialKernel, TanhKernel
from surefit.predictors.kernels import Kernel, require_positive
from surefit.predictors.radial_kernels import (
    GaussianKernel,
    LaplaceKernel,
    ManhattanKernel,
    MaternKernel,
)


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
