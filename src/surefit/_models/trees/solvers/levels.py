"""Lets a library that only cuts numbers split categories into sets of levels."""

import numpy as np

from surefit._models.base import FoldData
from surefit._models.trees.predictors import LevelScores, dense_columns
from surefit._utils.arrays import Bools, Floats, Ints

# Up to this many levels, each can also be split off alone.
FEW_LEVELS = 8


def level_scores(data: FoldData) -> tuple[LevelScores, ...]:
    """Scores for the levels of every category feature.

    With levels ranked by their mean target, the best of all splits into two sets is one cut, for
    a number or two classes. For more classes they are ranked along the direction in which their
    class shares differ most. Deeper in the tree that ranking may not be the best one.
    """
    found = []
    for position, feature in enumerate(data.features):
        if feature.kind != "category" or not feature.levels:
            continue
        count = len(feature.levels)
        codes = dense_columns(data.x, np.array([position]))[:, 0]
        known = ~np.isnan(codes)
        ranks = _ranks(codes[known].astype(np.intp), count, known, data)
        found.append(LevelScores(position, ranks))
        if count <= FEW_LEVELS:
            inner = np.flatnonzero((ranks > 0) & (ranks < count - 1))
            found.extend(LevelScores(position, np.eye(count, dtype=np.float32)[i]) for i in inner)
    return tuple(found)


def _ranks(codes: Ints, count: int, known: Bools, data: FoldData) -> Floats:
    y = data.y[known]
    weight = np.ones(len(y)) if data.weight is None else data.weight[known]
    if data.classes:
        totals = np.bincount(codes * data.classes + y, weight, count * data.classes)
    else:
        totals = np.bincount(codes, weight * y, count)
    sums, sizes = totals.reshape(count, -1), np.bincount(codes, weight, count)[:, np.newaxis]
    overall = sums.sum(axis=0) / max(sizes.sum(), 1e-12)
    departures = (sums - sizes * overall) / np.maximum(sizes, 1e-12)
    direction = np.linalg.eigh(departures.T @ (sizes * departures))[1][:, -1]
    direction *= np.sign(direction[np.abs(direction) > 1e-6][-1])
    order = np.argsort(departures @ direction, kind="stable")
    return np.argsort(order).astype(np.float32)
