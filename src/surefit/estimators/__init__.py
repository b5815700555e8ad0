"""Estimators that scikit-learn lacks, with its interface, and the kernels that they take.

Each lies with its family in `surefit._models`, and is imported on first use.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from surefit._models.bayes.estimators import KernelNaiveBayes, MixedNaiveBayes
    from surefit._models.kernel.estimators import KernelLogisticRegression
    from surefit._models.kernel.kernels import (
        GaussianKernel,
        Kernel,
        LaplaceKernel,
        LinearKernel,
        ManhattanKernel,
        MaternKernel,
        PolynomialKernel,
        TanhKernel,
        is_positive_semidefinite,
    )
    from surefit._models.linear.estimators import BinaryGLM, SubsetRegressor
    from surefit._models.neighbours.estimators import (
        Loess,
        NadarayaWatsonClassifier,
        NadarayaWatsonRegressor,
    )

__all__ = [
    "BinaryGLM",
    "GaussianKernel",
    "Kernel",
    "KernelLogisticRegression",
    "KernelNaiveBayes",
    "LaplaceKernel",
    "LinearKernel",
    "Loess",
    "ManhattanKernel",
    "MaternKernel",
    "MixedNaiveBayes",
    "NadarayaWatsonClassifier",
    "NadarayaWatsonRegressor",
    "PolynomialKernel",
    "SubsetRegressor",
    "TanhKernel",
    "is_positive_semidefinite",
]

_MODULES = {
    "BinaryGLM": "_models.linear.estimators",
    "GaussianKernel": "_models.kernel.kernels",
    "Kernel": "_models.kernel.kernels",
    "KernelLogisticRegression": "_models.kernel.estimators",
    "KernelNaiveBayes": "_models.bayes.estimators",
    "LaplaceKernel": "_models.kernel.kernels",
    "LinearKernel": "_models.kernel.kernels",
    "Loess": "_models.neighbours.estimators",
    "ManhattanKernel": "_models.kernel.kernels",
    "MaternKernel": "_models.kernel.kernels",
    "MixedNaiveBayes": "_models.bayes.estimators",
    "NadarayaWatsonClassifier": "_models.neighbours.estimators",
    "NadarayaWatsonRegressor": "_models.neighbours.estimators",
    "PolynomialKernel": "_models.kernel.kernels",
    "SubsetRegressor": "_models.linear.estimators",
    "TanhKernel": "_models.kernel.kernels",
    "is_positive_semidefinite": "_models.kernel.kernels",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"surefit.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return list(__all__)
