"""`surefit.cluster`, `surefit.reduce` and `surefit.anomalies`."""

from typing import Any

from surefit._api.unsupervised_results import Anomalies, Clustering, Reduction
from surefit._options.fields import build_groups
from surefit._options.groups import ReadOptions
from surefit._options.unsupervised import ClusterOptions, ReduceOptions, TableOptions
from surefit._pipeline.unsupervised import (
    find_anomalies,
    find_clusters,
    find_projection,
    read_unlabelled,
)


def cluster(data: Any, k: int | None = None, **options: Any) -> Clustering:
    """Find the groups that a table's rows fall into, or that there are none.

    Parameters
    ----------
    data : table
        Any that `fit` takes.
    k : int, optional
        The number of clusters. Default: the most, up to 10, that are stable and apart on held-out
        rows, or else 1.
    **options
        ``method``: ``"kmeans"``, ``"mixture"``, ``"hierarchical"`` or ``"density"``, where all
        are tried by default. Also ``ignore``, ``types``, ``seed`` and the options of `read`.

    Examples
    --------
    >>> import surefit
    >>> sizes = [50 + i % 31 / 3 for i in range(60)] + [90 + i % 31 / 3 for i in range(40)]
    >>> found = surefit.cluster({"size": sizes}, method="kmeans")
    >>> found.k, found.predict({"size": [52, 95]}).tolist()
    (2, [0, 1])
    """
    reading, chosen = build_groups([ReadOptions, ClusterOptions], {"k": k, **options})
    table = read_unlabelled(data, reading, chosen)
    return Clustering(find_clusters(table, chosen), table.rows)


def reduce(data: Any, dimensions: int = 2, method: str | None = None, **options: Any) -> Reduction:
    """Give each row a few coordinates, and measure what they lose on held-out rows.

    Parameters
    ----------
    data : table
        Any that `fit` takes.
    dimensions : int
        ``"lda"`` gives at most one fewer than there are classes.
    method : str, optional
        ``"pca"``, ``"kernel_pca"``, ``"autoencoder"``, ``"tsne"`` or ``"lda"``. Default:
        ``"pca"``, or ``"lda"`` with a target.
    **options
        ``target``: classes for ``"lda"`` to pull apart, by which other methods only colour their
        map. Also ``ignore``, ``types``, ``seed`` and the options of `read`.

    Examples
    --------
    >>> import surefit
    >>> from sklearn.datasets import load_iris
    >>> flowers = load_iris(as_frame=True).data
    >>> plane = surefit.reduce(flowers)
    >>> plane.transform(flowers[:3]).shape, plane.reconstruction_error < 0.1
    ((3, 2), True)
    """
    given = {"dimensions": dimensions, "method": method, **options}
    reading, chosen = build_groups([ReadOptions, ReduceOptions], given)
    table = read_unlabelled(data, reading, chosen, chosen.target)
    return Reduction(find_projection(table, chosen), table.rows)


def anomalies(data: Any, **options: Any) -> Anomalies:
    """Learn what a table's rows are like, so as to tell how odd any row is.

    Parameters
    ----------
    data : table
        Any that `fit` takes.
    **options
        ``ignore``, ``types``, ``seed`` and the options of `read`.

    Examples
    --------
    >>> import surefit
    >>> from sklearn.datasets import load_iris
    >>> flowers = load_iris(as_frame=True).data
    >>> usual = surefit.anomalies(flowers)
    >>> odd = flowers[:1].assign(**{"sepal width (cm)": 35.0})
    >>> usual.p_value(odd).round(3).tolist(), usual.reasons(odd)["reason_1"].to_list()
    ([0.013], ['sepal width (cm)'])
    """
    reading, chosen = build_groups([ReadOptions, TableOptions], options)
    return Anomalies(find_anomalies(read_unlabelled(data, reading, chosen), chosen))
