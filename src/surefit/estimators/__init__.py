"""Estimators that scikit-learn lacks, with its interface, and the kernels that they take."""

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
