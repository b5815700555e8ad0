"""Fewer dimensions, and how much of a held-out row they lose."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from threadpoolctl import threadpool_limits

from surefit._models.distances import NeighbourSearch, squared_norms, typical_distance
from surefit._models.unsupervised.predictors import (
    Interpolation,
    KernelProjection,
    Layers,
    Projection,
)
from surefit._models.unsupervised.solvers.space import centres_of
from surefit._utils.arrays import Floats, Ints
from surefit._utils.errors import SurefitError

KERNEL_CENTRES, TSNE_CENTRES = 500, 1000
HIDDEN_UNITS, AUTOENCODER_STEPS, BATCH_ROWS = 64, 4000, 64
REBUILDING_ROWS = 10

# From coordinates back to features.
Decoder = Callable[[Floats], Floats]
Fitted = tuple[Projection, Decoder]


@dataclass(frozen=True)
class Task:
    x: Floats
    dimensions: int
    seed: int
    classes: Ints | None = None


def _pca(task: Task) -> Fitted:
    from sklearn.decomposition import PCA

    found = PCA(task.dimensions, random_state=task.seed).fit(task.x)
    axes = found.components_.T
    return Layers((axes,), (-found.mean_ @ axes,)), found.inverse_transform


def _discriminant(task: Task) -> Fitted:
    from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
    from sklearn.linear_model import LinearRegression

    # A little shrinkage, since a category's indicators sum to one and make the scatter singular.
    found = LinearDiscriminantAnalysis(solver="eigen", shrinkage=1e-4)
    try:
        found.fit(task.x, task.classes)
    except np.linalg.LinAlgError:
        raise SurefitError(
            "No column varies within a class of the target, so lda has nothing to weigh. Use pca."
        ) from None
    axes = found.scalings_[:, : task.dimensions].copy()
    projection = Layers((axes,), (-task.x.mean(axis=0) @ axes,))
    return projection, LinearRegression().fit(projection.place(task.x), task.x).predict


def _autoencoder(task: Task) -> Fitted:
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.neural_network import MLPRegressor

    batch = min(BATCH_ROWS, len(task.x))
    network = MLPRegressor(
        hidden_layer_sizes=(HIDDEN_UNITS, task.dimensions, HIDDEN_UNITS),
        activation="tanh",
        alpha=0.01,
        batch_size=batch,
        learning_rate_init=0.005,
        max_iter=-(-AUTOENCODER_STEPS * batch // len(task.x)),
        n_iter_no_change=30,
        random_state=task.seed,
    )
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        network.fit(task.x, task.x)
    weights, biases = tuple(network.coefs_), tuple(network.intercepts_)
    decoder = Layers(weights[2:], biases[2:])
    return Layers(weights[:2], biases[:2]), lambda placed: decoder.place(np.tanh(placed))


def _kernel_pca(task: Task) -> Fitted:
    centres, _ = centres_of(task.x, KERNEL_CENTRES)
    projection = kernel_components(centres, 0.5 / typical_distance(task.x) ** 2, task.dimensions)
    return projection, _by_neighbours(projection, task.x)


def kernel_components(centres: Floats, gamma: float, dimensions: int) -> KernelProjection:
    from sklearn.decomposition import KernelPCA
    from sklearn.metrics.pairwise import rbf_kernel

    found = KernelPCA(dimensions, kernel="precomputed", eigen_solver="dense")
    found.fit(rbf_kernel(centres, gamma=gamma))
    # Centring and projecting a row's kernel is affine, so these rows give the whole map.
    bias = found.transform(np.zeros((1, len(centres))))[0]
    return KernelProjection(centres, gamma, found.transform(np.eye(len(centres))) - bias, bias)


def _tsne(task: Task) -> Fitted:
    from sklearn.manifold import TSNE

    centres, _ = centres_of(task.x, TSNE_CENTRES)
    perplexity = min(30, len(centres) / 4)
    tsne = TSNE(task.dimensions, perplexity=perplexity, max_iter=500, random_state=task.seed)
    # With more threads, the order of its sums and so its picture would vary from run to run.
    with threadpool_limits(1):
        projection = Interpolation(centres, tsne.fit_transform(centres).astype(np.float64))
    return projection, _by_neighbours(projection, task.x)


def _by_neighbours(projection: Projection, x: Floats) -> Decoder:
    """For a projection with no inverse: the mean of the training rows that are placed nearest."""
    search = NeighbourSearch(projection.place(x))
    return lambda placed: x[search.nearest(placed, REBUILDING_ROWS)[0]].mean(axis=1)


SOLVERS: dict[str, Callable[[Task], Fitted]] = {
    "pca": _pca,
    "kernel_pca": _kernel_pca,
    "autoencoder": _autoencoder,
    "tsne": _tsne,
    "lda": _discriminant,
}


def reconstruction_error(fitted: Fitted, mean: Floats, x: Floats) -> tuple[float, float, float]:
    """The squared error of rebuilding rows, as a share of that of `mean`, and its 95% interval.

    The interval is the bootstrap's, since a ratio of sums of squares is skewed.
    """
    projection, decode = fitted
    errors, totals = squared_norms(x - decode(projection.place(x))), squared_norms(x - mean)
    totals += 1e-300
    draws = np.random.default_rng(0).integers(len(x), size=(1000, len(x)))
    low, high = np.quantile(errors[draws].sum(axis=1) / totals[draws].sum(axis=1), [0.025, 0.975])
    return float(errors.sum() / totals.sum()), float(low), float(high)
