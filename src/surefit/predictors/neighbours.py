"""Prediction by the vote or the mean of the nearest training rows."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from surefit.arrays import Floats, Ints, Matrix, Values
from surefit.codec import require, storable
from surefit.predictors.base import Predictor
from surefit.predictors.distances import DISTANCES, Distance, NeighbourSearch, blocks

# Added to a distance before it is inverted, so that equal rows share the vote.
NEAR = 1e-12
FAR = 1e200


@storable("examples")
class Examples:
    """Training rows that a local predictor looks up. `classes` is 0 for a regression."""

    rows: Floats
    targets: Values
    # Positive; None where all are 1.
    weights: Floats | None
    classes: int
    distance: Distance = "euclidean"
    # Whether they are the rows themselves, and not means of several.
    of_rows: bool = True

    @cached_property
    def search(self) -> NeighbourSearch:
        return NeighbourSearch(self.rows, self.distance)

    @cached_property
    def row_weights(self) -> Floats:
        return np.ones(len(self.rows)) if self.weights is None else self.weights

    @cached_property
    def weighted_outputs(self) -> Floats:
        """Each row's weight times: its target, one-hot if a class, and then 1."""
        targets = self.targets[:, np.newaxis]
        outputs = targets == np.arange(self.classes) if self.classes else targets
        return np.hstack([outputs, np.ones(targets.shape)]) * self.row_weights[:, np.newaxis]

    @cached_property
    def prior(self) -> Floats:
        """Class shares, none of them 0."""
        counts = np.bincount(self.targets, self.weights, self.classes) + 0.5
        shares: Floats = counts / counts.sum()
        return shares

    def check(self) -> None:
        require(self.rows.ndim == 2 and len(self.rows) > 0, "examples need rows")
        require(self.targets.shape == (len(self.rows),), "examples need a target per row")
        require(self.distance in DISTANCES, "unknown distance")
        if self.weights is not None:
            require(self.weights.shape == self.targets.shape, "examples need a weight per row")
        if self.classes:
            is_code = np.isin(self.targets, np.arange(self.classes)).all()
            require(self.targets.dtype.kind in "iu" and is_code, "class out of range")


@storable("neighbours")
class Neighbours(Predictor):
    """k nearest neighbours.

    `smoothing` is the worth, in neighbours, of one more vote that is split by the class shares.
    """

    examples: Examples
    k: int
    by_distance: bool = False
    smoothing: float = 0.0

    def predict(self, x: Matrix) -> Floats:
        result = np.empty((len(x), max(self.examples.classes, 1)))
        for part in blocks(len(x), self.k // 16):
            found = self.examples.search.nearest(x[part], self.k)
            result[part] = self.votes(*found, [self.k])[0]
        return result

    def votes(self, positions: Ints, distances: Floats, counts: Sequence[int]) -> Floats:
        """Predictions from the first so many of the neighbours found: (counts, rows, outputs)."""
        examples = self.examples
        says = np.ones(positions.shape) if examples.weights is None else examples.weights[positions]
        if self.by_distance:
            says /= np.minimum(distances, FAR) + NEAR
        ends, places = np.unique(counts, return_inverse=True)
        totals = self._running_totals(examples.targets[positions], says, ends)
        means: Floats = totals / np.cumsum(says, axis=1).T[ends - 1, :, np.newaxis]
        if examples.classes:
            doubt = (self.smoothing / (ends + self.smoothing))[:, np.newaxis, np.newaxis]
            means = (1 - doubt) * means + doubt * examples.prior
        return means[places]

    def _running_totals(self, targets: Values, says: Floats, ends: Ints) -> Floats:
        classes = self.examples.classes
        if not classes:
            return np.cumsum(says * targets, axis=1).T[ends - 1, :, np.newaxis]
        rows = len(targets)
        stage = np.searchsorted(ends, np.arange(ends[-1]), side="right")
        cells = (stage * rows + np.arange(rows)[:, np.newaxis]) * classes + targets[:, : ends[-1]]
        added = np.bincount(cells.ravel(), says[:, : ends[-1]].ravel(), len(ends) * rows * classes)
        return np.cumsum(added.reshape(len(ends), rows, classes), axis=0, dtype=np.float64)

    @property
    def holds_rows(self) -> bool:
        return self.examples.of_rows

    def check(self) -> None:
        require(1 <= self.k <= len(self.examples.rows), "k is out of range")
        require(self.smoothing >= 0, "smoothing is negative")
