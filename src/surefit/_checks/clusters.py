"""A first look at a table with no target: its rows on a plane, in the clusters that fit best."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from surefit._checks.statistics import by_column, is_kind
from surefit._schema.columns import TEXT_KINDS, Column, Rows
from surefit._utils.arrays import Bools, Floats, Ints

MOST_ROWS = 1500
LEAST_ROWS = 10
MOST_CLUSTERS = 8
MOST_COMPONENTS = 10
MOST_LEVELS = 10
MOST_TRAITS = 3
# In standard deviations: how far a cluster's mean must lie from that of all rows to be named.
LEAST_TRAIT = 0.3
# Further out than this, a single row would take a component or a cluster for itself.
FARTHEST = 4


@dataclass(frozen=True)
class Clustering:
    """`clusters` are numbered from 0, largest first; `traits` say what sets each apart."""

    points: Floats
    explained: tuple[float, float]
    clusters: Ints
    traits: tuple[tuple[str, ...], ...]
    silhouettes: dict[int, float]


def cluster_rows(columns: Sequence[Column], rows: Rows) -> Clustering | None:
    """k-means on the leading principal components. None where the rows do not span a plane."""
    from sklearn.cluster import KMeans
    from sklearn.decomposition import PCA
    from sklearn.metrics import pairwise_distances, silhouette_score

    matrix, phrases = _standardised(columns, rows)
    if len(rows) < LEAST_ROWS or matrix.shape[1] < 2:
        return None
    analysis = PCA(min(MOST_COMPONENTS, *matrix.shape), random_state=0)
    scores = analysis.fit_transform(matrix)
    most = min(MOST_CLUSTERS, len(np.unique(matrix, axis=0)) - 1, len(rows) // 4)
    if most < 2:
        return None
    distances = pairwise_distances(scores)
    tried = {k: KMeans(k, n_init=4, random_state=0).fit_predict(scores) for k in range(2, most + 1)}
    silhouettes = {
        k: float(silhouette_score(distances, labels, metric="precomputed"))
        for k, labels in tried.items()
    }
    best = tried[max(silhouettes, key=silhouettes.__getitem__)]
    clusters = np.argsort(np.argsort(-np.bincount(best), kind="stable"))[best]
    first, second = analysis.explained_variance_ratio_[:2].tolist()
    traits = tuple(_traits(matrix, clusters == k, phrases) for k in range(clusters.max() + 1))
    return Clustering(scores[:, :2], (first, second), clusters, traits, silhouettes)


def _standardised(columns: Sequence[Column], rows: Rows) -> tuple[Floats, list[tuple[str, str]]]:
    """Centred features, each with the words for a cluster that is low on it and high on it."""
    values = by_column(columns, rows, slice(None))
    features, phrases = [], []
    for index in np.flatnonzero(~is_kind(columns, *TEXT_KINDS)).tolist():
        column, own = columns[index], values[index]
        present = own[~np.isnan(own)]
        if not len(present) or present.min() == present.max():
            continue
        if column.kind == "category":
            codes, counts = np.unique(present[present >= 0], return_counts=True)
            for code in codes[np.argsort(-counts, kind="stable")[:MOST_LEVELS]]:
                features.append(own == code)
                phrases.append(("", f'{column.name} often "{column.levels[int(code)]}"'))
        else:
            scaled = np.where(np.isnan(own), np.median(present), own) / np.abs(present).max()
            features.append(np.clip((scaled - scaled.mean()) / scaled.std(), -FARTHEST, FARTHEST))
            low, high = ("early", "late") if column.kind == "date" else ("low", "high")
            phrases.append((f"{low} {column.name}", f"{high} {column.name}"))
    matrix = np.array(features, dtype=np.float64).reshape(len(features), len(rows)).T
    return matrix - matrix.mean(axis=0), phrases


def _traits(matrix: Floats, inside: Bools, phrases: Sequence[tuple[str, str]]) -> tuple[str, ...]:
    shifts = matrix[inside].mean(axis=0) / matrix.std(axis=0)
    order = np.argsort(-np.abs(shifts), kind="stable")
    words = (phrases[i][int(shifts[i] > 0)] for i in order if abs(shifts[i]) >= LEAST_TRAIT)
    return tuple(filter(None, words))[:MOST_TRAITS]
