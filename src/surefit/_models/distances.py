"""Distances between rows, and the search for the nearest ones, in bounded memory."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any, Literal

import numpy as np
from numpy.typing import DTypeLike

from surefit._utils.arrays import Floats, Ints

Distance = Literal["euclidean", "manhattan", "hamming"]
DISTANCES: tuple[Distance, ...] = ("euclidean", "manhattan", "hamming")

# Entries of a rows-by-rows table that are held at once: few enough to stay in the cache.
BLOCK_ENTRIES = 1 << 18
# Far more than the relative rounding error of a distance, and far less than a real difference.
ROUNDING = 1e-10
# For each term of a squared distance, a bound on its relative error in single precision.
SINGLE_ROUNDING = 1e-6


def blocks(rows: int, entries_per_row: int, fewest: int = 8) -> Iterator[slice]:
    """Consecutive runs of rows, each needing about `BLOCK_ENTRIES` numbers."""
    step = max(fewest, BLOCK_ENTRIES // max(entries_per_row, 1))
    for start in range(0, rows, step):
        yield slice(start, min(start + step, rows))


def squared_norms(x: Floats) -> Floats:
    norms: Floats = np.einsum("ij,ij->i", x, x)
    return norms


class ReferenceRows:
    """Rows to measure Euclidean distances to, laid out so that one matrix product does it."""

    def __init__(self, rows: Floats, precision: DTypeLike | None = None) -> None:
        self.rows = rows
        # Far from the origin, |x|² - 2x'z + |z|² would cancel to noise.
        self._centre = np.median(rows[:: max(1, len(rows) // 255)], axis=0)
        centred = rows - self._centre
        ones = np.ones(len(rows), rows.dtype)
        self._right = np.vstack([-2 * centred.T, squared_norms(centred), ones], dtype=precision)

    def rough_squares(self, x: Floats) -> tuple[Floats, Floats]:
        """Squared distances, each in error by a few roundings of the second result, per row."""
        left = np.ones((len(x), x.shape[1] + 2), self._right.dtype)
        left[:, :-2] = x - self._centre
        left[:, -1] = squared_norms(left[:, :-2])
        return left @ self._right, left[:, -1]

    def exact_squares(self, x: Floats, which: Ints, positions: Ints) -> Floats:
        """Squared distances from `x[which]` to `rows[positions]`, the same in any batch."""
        squares = np.empty(len(which), self.rows.dtype)
        for part in blocks(len(which), x.shape[1]):
            gaps = self.rows.take(positions[part], axis=0) - x.take(which[part], axis=0)
            squares[part] = squared_norms(gaps)
        return squares

    def squares(self, x: Floats) -> Floats:
        """Squared distances, with the smallest redone so that their roots are accurate too."""
        squares, sizes = self.rough_squares(x)
        which, positions = np.divmod(
            np.flatnonzero(squares <= 1e-4 * sizes[:, np.newaxis]), len(self.rows)
        )
        if len(which):
            squares[which, positions] = self.exact_squares(x, which, positions)
        return squares


class NeighbourSearch:
    """Finds nearest rows. Of rows equally far, the earlier counts as nearer, in any batch."""

    def __init__(self, rows: Floats, distance: Distance = "euclidean") -> None:
        self._distance = distance
        self._rows = self._comparable(rows)

    def nearest(self, x: Floats, count: int) -> tuple[Ints, Floats]:
        """Positions and distances, (len(x), count), nearest first. Hamming counts differences."""
        x = self._comparable(x)
        positions = np.empty((len(x), count), np.intp)
        distances = np.empty((len(x), count))
        left: Ints = np.arange(len(x))
        with np.errstate(over="ignore", invalid="ignore"):
            if self._tree_pays(len(x), count):
                left = self._ask_tree(x, positions, distances)
            for part in blocks(len(left), len(self._rows) // 2):
                positions[left[part]], distances[left[part]] = self._scan(x[left[part]], count)
        return positions, distances

    def _comparable(self, x: Floats) -> Floats:
        x = np.asarray(x, dtype=np.float64)
        # Under the Hamming distance, a missing value is a value like any other.
        return np.where(np.isnan(x), np.inf, x) if self._distance == "hamming" else x

    @cached_property
    def reference(self) -> ReferenceRows:
        return ReferenceRows(self._rows)

    @cached_property
    def _sieve(self) -> ReferenceRows:
        """Single precision is enough to find the few rows worth measuring exactly."""
        return ReferenceRows(self._rows, np.float32)

    @cached_property
    def _tree(self) -> Any:
        from scipy.spatial import KDTree

        return KDTree(self._rows, leafsize=32, balanced_tree=False)

    def _tree_pays(self, queries: int, count: int) -> bool:
        rows, width = self._rows.shape
        selective = width <= 12 and rows > 400 * count * 1.8 ** max(width - 3, 0)
        return self._distance == "euclidean" and selective and queries * rows > 4e6

    def _ask_tree(self, x: Floats, positions: Ints, distances: Floats) -> Ints:
        """Fills in the results, and returns the queries whose last neighbour is tied."""
        count = positions.shape[1]
        reach, found = self._tree.query(x, count + 4)
        clear = reach[:, -1] > reach[:, count - 1] * (1 + ROUNDING)
        clear &= np.isfinite(reach[:, -1])
        which = np.repeat(np.arange(clear.sum()), count + 4)
        found = np.sort(found[clear], axis=1).ravel()
        exact = np.sqrt(self._sieve.exact_squares(x[clear], which, found))
        if len(found):
            positions[clear], distances[clear] = _first_of_each(which, found, exact, count)
        return np.flatnonzero(~clear)

    def _scan(self, x: Floats, count: int) -> tuple[Ints, Floats]:
        if self._distance == "euclidean":
            table, sizes = self._sieve.rough_squares(x)
            reach = _bound_on_smallest(table, count)
            reach += SINGLE_ROUNDING * (x.shape[1] + 4) * (sizes + np.abs(reach)) + 1e-35
        else:
            table = self._direct_distances(x)
            reach = _bound_on_smallest(table, count)
        # Written so that a distance that overflowed still counts as a candidate.
        near = np.flatnonzero(~(table > reach[:, np.newaxis]))
        which, found = np.divmod(near, len(self._rows))
        if self._distance == "euclidean":
            exact = np.sqrt(self._sieve.exact_squares(x, which, found))
        else:
            exact = table.ravel()[near]
        return _first_of_each(which, found, exact, count)

    def _direct_distances(self, x: Floats) -> Floats:
        from scipy.spatial.distance import cdist

        if self._distance == "hamming":
            table: Floats = np.rint(cdist(x, self._rows, "hamming") * x.shape[1])
        else:
            table = cdist(x, self._rows, "cityblock")
        return table


def _bound_on_smallest(table: Floats, count: int) -> Floats:
    """For each row, a value that at least `count` entries, and not many more, do not exceed."""
    groups = max(8 * count, 256)
    if table.shape[1] >= 3 * groups:
        whole = table.shape[1] // groups * groups
        table = table[:, :whole].reshape(len(table), -1, groups).min(axis=1)
    return np.partition(table, count - 1, axis=1)[:, count - 1]


def _first_of_each(which: Ints, found: Ints, distances: Floats, count: int) -> tuple[Ints, Floats]:
    """The nearest `count` of each query's candidates, which come sorted by query and position."""
    sizes = np.bincount(which)
    starts = np.cumsum(sizes) - sizes
    # NaN sorts last, even after a distance that overflowed.
    padded = np.full((len(sizes), sizes.max()), np.nan)
    padded[which, np.arange(len(which)) - starts[which]] = distances
    chosen = np.argsort(padded, axis=1, kind="stable")[:, :count] + starts[:, np.newaxis]
    return found[chosen], distances[chosen]


def typical_distance(rows: Floats, distance: Distance = "euclidean") -> float:
    """The median distance between distinct rows, from a few hundred of them; 1 if all are equal."""
    from scipy.spatial.distance import pdist

    name = "cityblock" if distance == "manhattan" else distance
    gaps = pdist(rows[:: -(-len(rows) // 200)], name)
    return float(np.median(gaps[gaps > 1e-100])) if (gaps > 1e-100).any() else 1.0
