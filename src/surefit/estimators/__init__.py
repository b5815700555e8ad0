"""Estimators that scikit-learn lacks, with its interface, and the kernels that they take.

Each is imported on first use, so that the solvers in this package load without scikit-learn.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from surefit.estimators.bayes_classifiers import KernelNaiveBayes, MixedNaiveBayes
    from surefit.estimators.binary_glm import BinaryGLM
    from surefit.estimators.kernel_logistic import KernelLogisticRegression
    from surefit.estimators.loess import Loess
    from surefit.estimators.nadaraya_watson import NadarayaWatsonClassifier, NadarayaWatsonRegressor
    from surefit.estimators.subset_regressor import SubsetRegressor
    from surefit.predictors.dot_kernels import LinearKernel, PolynomialKernel, TanhKernel
    from surefit.predictors.kernels import Kernel, is_positive_semidefinite
    from surefit.predictors.radial_kernels import (
        GaussianKernel,
        LaplaceKernel,
        ManhattanKernel,
        MaternKernel,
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
    "BinaryGLM": "estimators.binary_glm",
    "GaussianKernel": "predictors.radial_kernels",
    "Kernel": "predictors.kernels",
    "KernelLogisticRegression": "estimators.kernel_logistic",
    "KernelNaiveBayes": "estimators.bayes_classifiers",
    "LaplaceKernel": "predictors.radial_kernels",
    "LinearKernel": "predictors.dot_kernels",
    "Loess": "estimators.loess",
    "ManhattanKernel": "predictors.radial_kernels",
    "MaternKernel": "predictors.radial_kernels",
    "MixedNaiveBayes": "estimators.bayes_classifiers",
    "NadarayaWatsonClassifier": "estimators.nadaraya_watson",
    "NadarayaWatsonRegressor": "estimators.nadaraya_watson",
    "PolynomialKernel": "predictors.dot_kernels",
    "SubsetRegressor": "estimators.subset_regressor",
    "TanhKernel": "predictors.dot_kernels",
    "is_positive_semidefinite": "predictors.kernels",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"surefit.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return list(__all__)
