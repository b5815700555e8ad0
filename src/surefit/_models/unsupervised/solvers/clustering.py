"""The ways to cluster. Each gives a rule that assigns any row, and holds none."""

import warnings
from collections.abc import Callable

import numpy as np

from surefit._models.unsupervised.predictors import ClusterRule, Mixture, NearestCentre
from surefit._models.unsupervised.solvers.space import centres_of
from surefit._utils.arrays import Floats, Ints
from surefit._utils.privacy import FEWEST_SHARING

MOST_CENTRES = 500
# Keeps a Gaussian from collapsing on a level, or on a value that many rows share.
LEAST_VARIANCE = 0.01
# The least share of the rows that makes a dense cluster.
LEAST_DENSE_SHARE = 0.04


def _kmeans(x: Floats, k: int, seed: int) -> ClusterRule | None:
    from sklearn.cluster import KMeans

    return NearestCentre(
        KMeans(k, n_init=4, random_state=seed).fit(x).cluster_centers_, np.arange(k)
    )


def _mixture(x: Floats, k: int, seed: int) -> ClusterRule | None:
    from sklearn.cluster import KMeans
    from sklearn.mixture import GaussianMixture

    # With fewer rows to a component, its covariance would be all but the rows themselves.
    least = x.shape[1] + FEWEST_SHARING
    if len(x) < k * least:
        return None
    start = KMeans(k, n_init=4, random_state=seed).fit(x)
    found = GaussianMixture(
        k,
        reg_covar=LEAST_VARIANCE,
        max_iter=50,
        init_params="random",
        means_init=start.cluster_centers_,
        precisions_init=np.tile(np.eye(x.shape[1]), (k, 1, 1))
        / (start.inertia_ / x.size + LEAST_VARIANCE),
        random_state=seed,
    ).fit(x)
    if found.weights_.min() * len(x) < least:
        return None
    whiteners = found.precisions_cholesky_
    return Mixture(
        found.means_, whiteners, np.log(found.weights_) + np.linalg.slogdet(whiteners)[1]
    )


def _hierarchical(x: Floats, k: int, seed: int) -> ClusterRule | None:
    from sklearn.cluster import AgglomerativeClustering

    return _by_centres(x, AgglomerativeClustering(k, linkage="ward").fit_predict(x))


def _density(x: Floats, k: int, seed: int) -> ClusterRule | None:
    """It finds its own number of clusters. Rows that it calls noise go to the nearest."""
    from sklearn.cluster import HDBSCAN

    least = max(FEWEST_SHARING, int(LEAST_DENSE_SHARE * len(x)))
    labels = HDBSCAN(min_cluster_size=least, min_samples=min(least, 10), copy=True).fit_predict(x)
    return _by_centres(x[labels >= 0], labels[labels >= 0]) if labels.max() > 0 else None


def _by_centres(x: Floats, labels: Ints) -> ClusterRule | None:
    if np.bincount(labels).min() < FEWEST_SHARING:
        return None
    return NearestCentre(*centres_of(x, MOST_CENTRES, labels))


# Simplest first, which settles ties.
SOLVERS: dict[str, Callable[[Floats, int, int], ClusterRule | None]] = {
    "kmeans": _kmeans,
    "mixture": _mixture,
    "hierarchical": _hierarchical,
    "density": _density,
}


def fit_clusters(method: str, x: Floats, k: int, seed: int) -> ClusterRule | None:
    """None where the method cannot make such clusters of enough rows."""
    from sklearn.exceptions import ConvergenceWarning

    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return SOLVERS[method](x, k, seed)
