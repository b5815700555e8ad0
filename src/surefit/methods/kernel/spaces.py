"""From a kernel's name and width to a space whose scale suits the training rows."""

import numpy as np

from surefit.arrays import Floats
from surefit.estimators.kernel_machines.naming import named_kernel
from surefit.features.recipe import Recipe
from surefit.methods.settings import Choice, Range, Setting, Settings
from surefit.predictors.distances import typical_distance
from surefit.predictors.dot_kernels import PolynomialKernel, TanhKernel
from surefit.predictors.kernel_expansion import KernelSpace
from surefit.predictors.kernels import Kernel
from surefit.predictors.radial_kernels import (
    GaussianKernel,
    LaplaceKernel,
    ManhattanKernel,
    MaternKernel,
)

NUMBERS = Choice(
    ("robust", "ranks", "standard", "quantile"), "How number columns are put on one scale."
)
WIDTH = Range(
    1.0,
    0.2,
    5,
    "The kernel's reach, as a multiple of one that suits the median distance between rows.",
    log=True,
    least=1e-3,
    most=1e3,
)
DEGREE = Range(3, 2, 4, "Of the polynomial kernel.", whole=True, least=1, most=10, searched=False)
GAMMA = Range(
    None,
    1e-3,
    10,
    "The factor on distances or inner products, as in scikit-learn. It overrides the width.",
    least=1e-12,
    searched=False,
)
SPACE_SETTINGS: dict[str, Setting] = {
    "width": WIDTH,
    "numbers": NUMBERS,
    "gamma": GAMMA,
    "degree": DEGREE,
}

# For rows whose median distance is 1.
KERNELS: dict[str, Kernel] = {
    "gaussian": GaussianKernel(2.0),
    "laplace": LaplaceKernel(0.5),
    "manhattan": ManhattanKernel(0.7),
    "matern32": MaternKernel(1.0, 1.5),
    "matern52": MaternKernel(0.8, 2.5),
    "tanh": TanhKernel(0.5, -0.5),
}


def recipe_for(settings: Settings) -> Recipe:
    return Recipe(numbers="quantile" if settings["numbers"] == "ranks" else settings["numbers"])


def plain_space(settings: Settings, x: Floats) -> KernelSpace:
    """A space that treats all features alike."""
    name, gamma, ranks = settings["kernel"], settings.get("gamma"), settings["numbers"] == "ranks"
    ones = np.ones(x.shape[1])
    if gamma is not None or name == "linear":
        return KernelSpace(named_kernel(name, gamma or 1.0, settings["degree"]), ones, ranks)
    kernel = PolynomialKernel(settings["degree"]) if name == "polynomial" else KERNELS[name]
    return rescaled(KernelSpace(kernel, ones, ranks), x, settings["width"])


def rescaled(space: KernelSpace, x: Floats, width: float) -> KernelSpace:
    """The same shape of space, at the size where the median distance is 1 / `width`."""
    return KernelSpace(space.kernel, space.stretch * (width_of(space, x) / width), space.ranks)


def width_of(space: KernelSpace, x: Floats) -> float:
    is_manhattan = isinstance(space.kernel, ManhattanKernel)
    sample = space.place(x[:: -(-len(x) // 200)])
    return 1 / typical_distance(sample, "manhattan" if is_manhattan else "euclidean")
