"""Predictors that measure distances: kernel machines and neighbours, as operations."""

from functools import reduce
from operator import mul

import numpy as np

from surefit._export import graph as g
from surefit._export.graph import Node, lower
from surefit._export.predictors import probabilities
from surefit._models.kernel import kernels
from surefit._models.kernel import predictors as machines
from surefit._models.neighbours import predictors as local
from surefit._utils.arrays import Floats

# Exponents are held here, as `predict` holds them.
_FARTHEST = 100.0


def _decay(distances: Node, rate: float) -> Node:
    return g.exp(g.clip(distances * -rate, -_FARTHEST))


def _kernel_values(kernel: kernels.Kernel, x: Node, centres: Floats) -> Node:
    match kernel:
        case kernels.GaussianKernel():
            return _decay(g.distances(x, centres, "square"), kernel.gamma)
        case kernels.LaplaceKernel():
            return _decay(g.sqrt(g.distances(x, centres, "square")), kernel.gamma)
        case kernels.ManhattanKernel():
            return _decay(g.distances(x, centres, "abs"), kernel.gamma)
        case kernels.MaternKernel():
            t = g.clip(g.sqrt(g.distances(x, centres, "square")) * kernel._rate, high=_FARTHEST)
            return (1 + t if kernel.smoothness == 1.5 else 1 + t * (1 + t / 3)) * g.exp(-1 * t)
        case kernels.DotKernel():
            return _of_products(kernel, x @ centres.T)
        case kernels.ConstantKernel():
            return g.ZEROS + np.full(len(centres), kernel.value)
        case kernels.KernelSum() | kernels.KernelProduct():
            left, right = (_kernel_values(k, x, centres) for k in (kernel.left, kernel.right))
            return left + right if isinstance(kernel, kernels.KernelSum) else left * right
        case kernels.ColumnsKernel():
            return _kernel_values(kernel.inner, x[kernel.columns], centres[:, kernel.columns])
        case kernels.NormalisedKernel():
            own, factors = _diagonal(kernel.inner, x), kernel._factors(centres.astype(float))
            values = _kernel_values(kernel.inner, x, centres) * factors
            return values * g.where(own > 0, 1 / g.sqrt(g.clip(own, 0)), 0)
    return lower(kernel, x)


def _of_products(kernel: kernels.DotKernel, products: Node) -> Node:
    match kernel:
        case kernels.LinearKernel():
            return products
        case kernels.TanhKernel():
            return g.tanh(kernel.offset + kernel.gamma * products)
        case kernels.PolynomialKernel():
            return reduce(mul, [kernel.offset + kernel.gamma * products] * kernel.degree)
    return lower(kernel, products)


def _diagonal(kernel: kernels.Kernel, x: Node) -> Node:
    """Each row's value with itself."""
    match kernel:
        case kernels.DotKernel():
            return _of_products(kernel, g.sum_runs(x * x, 1))
        case kernels.KernelSum():
            return _diagonal(kernel.left, x) + _diagonal(kernel.right, x)
        case kernels.KernelProduct():
            return _diagonal(kernel.left, x) * _diagonal(kernel.right, x)
        case kernels.ColumnsKernel():
            return _diagonal(kernel.inner, x[kernel.columns])
        case kernels.NormalisedKernel():
            return g.where(_diagonal(kernel.inner, x) > 0, 1, 0)
    # The others depend on a distance, if on anything.
    return g.ZEROS + kernel.diagonal(np.zeros((1, x.width)))


@lower.register
def _space(space: machines.KernelSpace, x: Node) -> Node:
    x = 1.75 * g.tanh(0.85 * x) if space.ranks else x
    return x * space.stretch if space.stretch.ndim == 1 else x @ space.stretch


@lower.register
def _basis(basis: machines.KernelBasis, x: Node) -> Node:
    return _kernel_values(basis.space.kernel, lower(basis.space, x), basis.centres)


@lower.register
def _patches(basis: machines.PatchedBasis, x: Node) -> Node:
    home = g.smallest(g.distances(lower(basis.whole.space, x), basis.sites, "square"), 1)
    owners = np.repeat(np.arange(len(basis.members)), [len(each) for each in basis.members])
    return lower(basis.whole, x)[np.concatenate(basis.members)] * home[owners]


@lower.register
def _expansion(model: machines.KernelExpansion, x: Node) -> Node:
    scores = lower(model.basis, x) @ model.coefficients + model.intercept
    return scores if model.link is None else lower(model.link, scores)


@lower.register
def _softmax_link(link: machines.SoftmaxLink, x: Node) -> Node:
    return probabilities(x)


@lower.register
def _share_link(link: machines.ShareLink, x: Node) -> Node:
    x = x * [-1, 1] + [1, 0] if x.width == 1 else x
    steep = x / 0.02
    positive = 0.02 * (g.clip(steep, 0) + g.log(1 + g.exp(-1 * abs(steep)))) + 3e-3
    return probabilities(link.slopes[0] * x + link.slopes[1] * g.log(positive) + link.offsets)


@lower.register
def _neighbours(model: local.Neighbours, x: Node) -> Node:
    examples = model.examples
    if examples.distance == "hamming":
        rows = np.nan_to_num(examples.rows, nan=1e300)
        distances = g.distances(g.fill(x, 1e300), rows, "differs")
    elif examples.distance == "manhattan":
        distances = g.distances(x, examples.rows, "abs")
    else:
        distances = g.sqrt(g.distances(x, examples.rows, "square"))
    masses = g.smallest(distances, model.k)
    if model.by_distance:
        masses = masses / (g.clip(distances, high=local.FAR) + local.NEAR)
    sums = masses @ examples.weighted_outputs
    means = sums[:-1] / sums[-1]
    doubt = model.smoothing / (model.k + model.smoothing)
    return (1 - doubt) * means + doubt * examples.prior if examples.classes else means


@lower.register
def _nadaraya_watson(model: local.NadarayaWatson, x: Node) -> Node:
    examples = model.examples
    squares = g.distances(x, examples.rows, "square")
    least = -1 * g.row_max(-1 * squares)
    if model.window == "gaussian":
        weights = g.exp(g.clip((squares - least) * (-0.5 / model.bandwidth**2), -200))
    else:
        gaps, nearest = g.sqrt(squares), g.sqrt(least)
        weights = g.where(
            nearest >= model.bandwidth * (1 - local.EDGE),
            g.where(gaps <= nearest * (1 + local.EDGE), 1, 0),
            _window(model.window, gaps / model.bandwidth),
        )
        weights = weights / g.row_max(weights)
    sums = weights @ examples.weighted_outputs
    if examples.classes:
        return (sums[:-1] + model.smoothing * examples.prior) / (sums[-1] + model.smoothing)
    return sums[:-1] / sums[-1]


def _window(window: local.Window, t: Node) -> Node:
    if window == "box":
        return g.where(t <= 1 + local.EDGE, 1, 0)
    inside = g.clip(t, high=1)
    if window == "triangular":
        return 1 - inside
    rest = 1 - inside * inside * inside
    return rest * rest * rest
