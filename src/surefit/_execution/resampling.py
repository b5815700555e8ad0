"""Changing the class balance of one training fold. Its effect on probabilities is undone later."""

from collections.abc import Sequence

import numpy as np

from surefit._features.base import Feature
from surefit._utils.arrays import Floats, Ints, Matrix

SMOTE_NEIGHBOURS = 5
SMOTE_POOL = 5_000
# "auto" thins a class only where it is this large, and this many times the size of the next.
AUTO_FLOOR = 100_000
AUTO_RATIO = 20


def undersample(y: Ints, how: str, rng: np.random.Generator) -> Ints:
    """The positions to keep."""
    counts = np.bincount(y)
    present = np.sort(counts[counts > 0])
    if how == "under":
        most = present[0]
    elif how == "auto" and len(present) > 1:
        most = max(AUTO_FLOOR, AUTO_RATIO * present[-2])
    else:
        return np.arange(len(y))
    keep = np.ones(len(y), dtype=bool)
    for label in np.flatnonzero(counts > most):
        keep[rng.permutation(np.flatnonzero(y == label))[most:]] = False
    return np.flatnonzero(keep)


def oversample(
    x: Matrix, y: Ints, features: Sequence[Feature], smote: bool, rng: np.random.Generator
) -> tuple[Matrix, Ints]:
    """A matrix with equal classes, and the row of `x` that each of its rows stems from."""
    counts = np.bincount(y)
    origins: list[Ints] = [np.arange(len(y))]
    partners = list(origins)
    continuous = np.array([feature.kind in ("number", "count") for feature in features])
    for label in np.flatnonzero(counts < counts.max()):
        members = np.flatnonzero(y == label)
        drawn = rng.choice(members, counts.max() - len(members))
        origins.append(drawn)
        partners.append(_neighbours(x, continuous, members, drawn, rng) if smote else drawn)
    origin, partner = np.concatenate(origins), np.concatenate(partners)
    if not smote:
        return x[origin], origin
    fraction = rng.random((len(origin), 1))
    step = x[partner] - x[origin]
    if isinstance(x, np.ndarray):
        # A category has no halfway point, and neither has a missing value.
        return (x[origin] + np.nan_to_num(step) * fraction * continuous).astype(x.dtype), origin
    return (x[origin] + step.multiply(fraction).multiply(continuous)).tocsr(), origin


def _neighbours(
    x: Matrix, continuous: Floats, members: Ints, drawn: Ints, rng: np.random.Generator
) -> Ints:
    """For each drawn row, one of its nearest rows in the same class."""
    from sklearn.neighbors import NearestNeighbors

    if len(members) < 2 or not continuous.any():
        return drawn
    points = x[members][:, np.flatnonzero(continuous)]
    if isinstance(points, np.ndarray):
        points = np.ma.masked_invalid(points)
        points = ((points - points.mean(axis=0)) / points.std(axis=0)).filled(0.0)
    pool = rng.permutation(len(members))[:SMOTE_POOL]
    count = min(SMOTE_NEIGHBOURS + 1, len(pool))
    nearest = NearestNeighbors(n_neighbors=count).fit(points[pool]).kneighbors(points)[1]
    # The nearest of all is the row itself.
    picked = nearest[np.searchsorted(members, drawn), rng.integers(1, count, len(drawn))]
    return np.asarray(members[pool[picked]])
