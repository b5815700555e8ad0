"""Plain data that assigns, places or scores rows. A centre is a mean of five rows or more."""

from abc import ABC, abstractmethod
from functools import cached_property

import numpy as np

from surefit._features.categories import slots_of
from surefit._features.transform import Transform
from surefit._models.distances import NeighbourSearch, ReferenceRows, blocks, squared_norms
from surefit._schema.columns import Rows
from surefit._storage.codec import require, storable
from surefit._utils.arrays import Bools, Floats, Ints, is_array

# A row is placed by this many centres.
NEAREST_CENTRES = 3
LARGEST_HALF = float(np.finfo(np.float16).max)


class ClusterRule(ABC):
    @abstractmethod
    def assign(self, x: Floats) -> Ints:
        """Each row's cluster."""


@storable("nearest_centre")
class NearestCentre(ClusterRule):
    centres: Floats
    clusters: Ints

    def assign(self, x: Floats) -> Ints:
        return self.clusters[NeighbourSearch(self.centres).nearest(x, 1)[0][:, 0]]

    def check(self) -> None:
        require(is_array(self.clusters, "i", self.centres.shape[:1]), "a centre has no cluster")


@storable("gaussian_mixture")
class Mixture(ClusterRule):
    """Component j has the log density `offsets[j] - |(x - means[j]) @ whiteners[j]|² / 2`."""

    means: Floats
    whiteners: Floats
    offsets: Floats

    def assign(self, x: Floats) -> Ints:
        pairs = zip(self.means, self.whiteners, strict=True)
        squares = np.column_stack([squared_norms((x - mean) @ each) for mean, each in pairs])
        clusters: Ints = (self.offsets - squares / 2).argmax(axis=1)
        return clusters


class Projection(ABC):
    @abstractmethod
    def place(self, x: Floats) -> Floats:
        """Each row's coordinates."""


@storable("layered_projection")
class Layers(Projection):
    """Affine maps with tanh between them. A single one is a linear projection."""

    weights: tuple[Floats, ...]
    biases: tuple[Floats, ...]

    def place(self, x: Floats) -> Floats:
        for depth, (weights, bias) in enumerate(zip(self.weights, self.biases, strict=True)):
            x = (np.tanh(x) if depth else x) @ weights + bias
        return x


@storable("kernel_projection")
class KernelProjection(Projection):
    """An affine map of a row's Gaussian kernel with each centre."""

    centres: Floats
    gamma: float
    weights: Floats
    bias: Floats

    def place(self, x: Floats) -> Floats:
        reference, placed = ReferenceRows(self.centres), np.empty((len(x), len(self.bias)))
        for part in blocks(len(x), len(self.centres)):
            placed[part] = np.exp(-self.gamma * reference.squares(x[part])) @ self.weights
        return placed + self.bias


@storable("interpolated_projection")
class Interpolation(Projection):
    """A row lies among the `places` of its nearest centres, and mostly at the very nearest."""

    centres: Floats
    places: Floats

    def place(self, x: Floats) -> Floats:
        near, distances = NeighbourSearch(self.centres).nearest(x, NEAREST_CENTRES)
        weights = ((distances[:, :1] + 1e-12) / (distances + 1e-12)) ** 4
        weights /= weights.sum(axis=1, keepdims=True)
        placed: Floats = np.einsum("ij,ijk->ik", weights, self.places[near])
        return placed


@storable("oddness")
class Oddness:
    """How far a row lies from the nearest centre, and how rare its levels and gaps are.

    Distance is measured after `whiten`, so that a row that breaks a correlation is far.
    `surprises[starts[j] + slot]` is twice the log of how much rarer a value of column j is than
    the commonest; any number counts as the first level.
    """

    transform: Transform
    axes: Floats
    shrinkage: Floats
    noise: float
    centres: Floats
    is_category: Bools
    starts: Ints
    surprises: Floats

    def score(self, rows: Rows) -> Floats:
        scores = np.empty(len(rows))
        for part in blocks(len(rows), len(self.axes), fewest=1000):
            scores[part] = np.sqrt(self.by_column(rows.take(part)).sum(axis=1))
        return scores

    def by_column(self, rows: Rows) -> Floats:
        """(rows, columns): each column's part of the squared score."""
        x = whiten(self.transform.apply(rows), self.axes, self.shrinkage, self.noise)
        gaps = x - self.centres[self._search.nearest(x, 1)[0][:, 0]]
        places = kinds_of_value(rows, self.is_category) + self.starts
        parts: Floats = self.surprises[places].astype(float)
        for feature, squares in zip(self.transform.features, gaps.T**2, strict=True):
            parts[:, feature.sources] += squares[:, np.newaxis]
        return parts

    @cached_property
    def _search(self) -> NeighbourSearch:
        return NeighbourSearch(self.centres)

    def check(self) -> None:
        require(self.noise > 0, "the noise must be positive")
        require(is_array(self.centres, "f", (None, len(self.axes))), "centres do not fit")
        require(self.starts.shape == self.is_category.shape, "surprises do not fit")


def whiten(x: Floats, axes: Floats, shrinkage: Floats, noise: float) -> Floats:
    """With the spread along the leading axes brought down to that of the rest, which is 1."""
    whitened: Floats = (x - (x @ axes * shrinkage) @ axes.T) / noise
    return whitened


def kinds_of_value(rows: Rows, is_category: Bools) -> Ints:
    """The slot of each cell: missing, unseen, or its level."""
    return slots_of(np.where(is_category | np.isnan(rows.values), rows.values, 0))


@storable("novelty")
class Novelty:
    """`calibration` holds, in rising order, the scores of rows that did not shape `oddness`."""

    oddness: Oddness
    calibration: Floats

    def p_values(self, scores: Floats) -> Floats:
        """Split conformal (Bates, Candès, Lei, Romano and Sesia, 2023)."""
        count = len(self.calibration)
        return (1 + count - np.searchsorted(self.calibration, coarse(scores))) / (count + 1)

    def check(self) -> None:
        require(is_array(self.calibration, "f", (None,)), "novelty is not calibrated")
        require((np.diff(self.calibration) >= 0).all(), "scores are out of order")


def coarse(values: Floats) -> Floats:
    """To three digits, in two bytes."""
    return np.clip(values, -LARGEST_HALF, LARGEST_HALF).astype(np.float16)
