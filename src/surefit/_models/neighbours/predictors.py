"""Predictors that look up the nearest training rows, or weigh them by their distance."""

from collections.abc import Sequence
from functools import cached_property
from itertools import combinations_with_replacement
from math import comb
from typing import Literal

import numpy as np

from surefit._models.distances import DISTANCES, ROUNDING, Distance, NeighbourSearch, blocks
from surefit._models.predictors import Predictor
from surefit._storage.codec import require, storable
from surefit._utils.arrays import Floats, Ints, Matrix, Values
from surefit._utils.errors import SurefitError

# Added to a distance before it is inverted, so that equal rows share the vote.
NEAR = 1e-12
FAR = 1e200
Window = Literal["gaussian", "box", "triangular", "tricube"]
WINDOWS: tuple[Window, ...] = ("gaussian", "box", "triangular", "tricube")
# Rounding must not decide on which side of a window's edge a row falls.
EDGE = 10 * ROUNDING
# Keeps a local fit defined where its rows are too few or lie in a line.
LEAST_PENALTY = 1e-10
MOST_TERMS = 1000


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


class LocalPredictor(Predictor):
    examples: Examples

    @property
    def holds_rows(self) -> bool:
        return self.examples.of_rows


@storable("neighbours")
class Neighbours(LocalPredictor):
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
        masses = (
            np.ones(positions.shape) if examples.weights is None else examples.weights[positions]
        )
        if self.by_distance:
            masses /= np.minimum(distances, FAR) + NEAR
        ends, places = np.unique(counts, return_inverse=True)
        totals = self._running_totals(examples.targets[positions], masses, ends)
        means: Floats = totals / np.cumsum(masses, axis=1).T[ends - 1, :, np.newaxis]
        if examples.classes:
            doubt = (self.smoothing / (ends + self.smoothing))[:, np.newaxis, np.newaxis]
            means = (1 - doubt) * means + doubt * examples.prior
        return means[places]

    def _running_totals(self, targets: Values, masses: Floats, ends: Ints) -> Floats:
        classes = self.examples.classes
        if not classes:
            return np.cumsum(masses * targets, axis=1).T[ends - 1, :, np.newaxis]
        rows = len(targets)
        stage = np.searchsorted(ends, np.arange(ends[-1]), side="right")
        cells = (stage * rows + np.arange(rows)[:, np.newaxis]) * classes + targets[:, : ends[-1]]
        added = np.bincount(
            cells.ravel(), masses[:, : ends[-1]].ravel(), len(ends) * rows * classes
        )
        return np.cumsum(added.reshape(len(ends), rows, classes), axis=0, dtype=np.float64)

    def check(self) -> None:
        require(1 <= self.k <= len(self.examples.rows), "k is out of range")
        require(self.smoothing >= 0, "smoothing is negative")


def window_weights(window: Window, t: Floats) -> Floats:
    """For distances in units of the bandwidth, and a window that ends at 1."""
    if window == "box":
        return (t <= 1 + EDGE).astype(np.float64)
    inside = np.minimum(t, 1)
    if window == "triangular":
        return 1 - inside
    rest = 1 - inside * inside * inside
    return np.asarray(rest * rest * rest)


@storable("nadaraya_watson")
class NadarayaWatson(LocalPredictor):
    """The mean target under a window. Where that is empty, the nearest rows stand in.

    `smoothing` is the worth, in nearest rows, of one more vote that is split by the class shares.
    """

    examples: Examples
    bandwidth: float
    window: Window = "gaussian"
    smoothing: float = 0.0

    def predict(self, x: Matrix) -> Floats:
        result: Floats = self.at_bandwidths(x, [self.bandwidth])[0]
        return result

    def at_bandwidths(self, x: Floats, bandwidths: Sequence[float]) -> Floats:
        """(bandwidths, rows, outputs), from one pass over the distances."""
        examples = self.examples
        result = np.empty((len(bandwidths), len(x), max(examples.classes, 1)))
        for part in blocks(len(x), 4 * len(examples.rows)):
            squares = examples.search.reference.squares(x[part])
            nearest = squares.min(axis=1, keepdims=True)
            # Measured from the nearest row, Gaussian weights cannot all underflow.
            gaps = squares - nearest if self.window == "gaussian" else np.sqrt(squares)
            for place, bandwidth in enumerate(bandwidths):
                result[place, part] = self._mean(self._weights(gaps, np.sqrt(nearest), bandwidth))
        return result

    def _weights(self, gaps: Floats, nearest: Floats, bandwidth: float) -> Floats:
        if self.window == "gaussian":
            exponents = gaps * (-0.5 / bandwidth**2)
            return np.asarray(np.exp(np.maximum(exponents, -200, out=exponents), out=exponents))
        weights = window_weights(self.window, gaps / bandwidth)
        empty = nearest[:, 0] >= bandwidth * (1 - EDGE)
        weights[empty] = gaps[empty] <= nearest[empty] * (1 + EDGE)
        weights /= weights.max(axis=1, keepdims=True)
        return weights

    def _mean(self, weights: Floats) -> Floats:
        sums = weights @ self.examples.weighted_outputs
        totals, mass = sums[:, :-1], sums[:, -1:]
        if self.examples.classes:
            return (totals + self.smoothing * self.examples.prior) / (mass + self.smoothing)
        return totals / mass

    def check(self) -> None:
        require(self.window in WINDOWS, "unknown window")
        require(self.bandwidth > 0 and self.smoothing >= 0, "a bandwidth must be positive")
        require(self.examples.distance == "euclidean", "a window needs Euclidean distances")


@storable("local_polynomial")
class LocalPolynomial(LocalPredictor):
    """LOESS: a polynomial fitted around each row, with tricube weights on the nearest `span`.

    `penalty` is a ridge on all but the constant, in units where the window's radius and its total
    weight are 1.
    """

    examples: Examples
    span: float
    degree: int = 2
    penalty: float = 0.0

    def predict(self, x: Matrix) -> Floats:
        result: Floats = predict_spans([self], x)[0]
        return result

    @cached_property
    def reach(self) -> float:
        """The weight that a window holds before its last row, which lies on its edge."""
        weights = self.examples.row_weights
        return float((self.span + EDGE) * weights.sum() - min(1.0, weights.min()))

    @cached_property
    def most_rows(self) -> int:
        lightest = np.cumsum(np.sort(self.examples.row_weights))
        return min(int(np.searchsorted(lightest, self.reach, "right")) + 1, len(lightest))

    def fit_around(self, x: Floats, positions: Ints, distances: Floats) -> Floats:
        """Each row's fitted value, given at least its `most_rows` nearest in order."""
        positions, distances = positions[:, : self.most_rows], distances[:, : self.most_rows]
        masses = self.examples.row_weights[positions]
        last = (np.cumsum(masses, axis=1)[:, :-1] <= self.reach).sum(axis=1, keepdims=True)
        radius = np.take_along_axis(distances, last, axis=1)
        unit = np.where(radius > 0, radius, 1.0)
        weights = window_weights("tricube", distances / unit)
        # A window with all its rows on the edge gives them equal weight.
        flat = distances[:, 0] >= radius[:, 0] * (1 - EDGE)
        weights[flat] = distances[flat] <= radius[flat] * (1 + EDGE)
        weights *= masses
        weights /= weights.sum(axis=1, keepdims=True)
        offsets = (self.examples.rows[positions] - x[:, np.newaxis]) / unit[:, :, np.newaxis]
        targets = self.examples.targets[positions]
        return self._constant_term(_terms(offsets, self.degree), targets, weights)

    def _constant_term(self, terms: Floats, targets: Floats, weights: Floats) -> Floats:
        level = (weights * targets).sum(axis=1, keepdims=True)
        middle = weights[:, np.newaxis] @ terms
        centred = terms - middle
        weighted = (centred * weights[:, :, np.newaxis]).transpose(0, 2, 1)
        moments = weighted @ centred + (self.penalty + LEAST_PENALTY) * np.eye(terms.shape[2])
        slopes = np.linalg.solve(moments, weighted @ (targets - level)[:, :, np.newaxis])
        value: Floats = level - (middle @ slopes)[:, 0]
        return value

    def check(self) -> None:
        require(0 < self.span <= 1 and self.penalty >= 0, "span or penalty out of range")
        require(self.degree in (0, 1, 2) and not self.examples.classes, "not a local polynomial")


def term_count(width: int, degree: int) -> int:
    return comb(width + degree, degree)


def require_few_terms(width: int, degree: int) -> None:
    if term_count(width, degree) > MOST_TERMS:
        raise SurefitError(
            f"A local polynomial of degree {degree} in {width:,} features has "
            f"{term_count(width, degree):,} terms, and the limit is {MOST_TERMS:,}. "
            "Lower the degree, or use fewer columns."
        )


def predict_spans(fits: Sequence[LocalPolynomial], x: Floats) -> Floats:
    """(fits, rows, 1) for fits to the same examples, from one search for neighbours."""
    most = max(fit.most_rows for fit in fits)
    terms = term_count(x.shape[1], fits[0].degree)
    result = np.empty((len(fits), len(x), 1))
    for part in blocks(len(x), max(most, terms) * (terms + x.shape[1]), fewest=1):
        found = fits[0].examples.search.nearest(x[part], most)
        for place, fit in enumerate(fits):
            result[place, part] = fit.fit_around(x[part], *found)
    return result


def _terms(offsets: Floats, degree: int) -> Floats:
    """All monomials but the constant."""
    if degree < 2:
        return offsets[:, :, : degree * offsets.shape[2]]
    first, second = np.array(list(combinations_with_replacement(range(offsets.shape[2]), 2))).T
    return np.concatenate([offsets, offsets[:, :, first] * offsets[:, :, second]], axis=2)
