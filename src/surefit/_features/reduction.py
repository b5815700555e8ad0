"""Fewer features: the most telling ones, or principal components."""

from collections.abc import Sequence

import numpy as np

from surefit._features.base import (
    Feature,
    FeatureStep,
    Supervision,
    require_positions,
    sample_of,
    whole_numbers,
)
from surefit._storage.codec import require, storable
from surefit._utils.arrays import Floats, Ints, Matrix

# Up to this size, on the shorter side, an exact decomposition is as quick as a random one.
MOST_EXACT = 500


@storable("select")
class Select(FeatureStep):
    kept: Ints

    def apply(self, x: Floats) -> Floats:
        return x.take(self.kept, axis=1)

    def describe(self, inputs: Sequence[Feature]) -> list[Feature]:
        return [inputs[position] for position in self.kept]

    def check(self) -> None:
        require_positions(self.kept)


@storable("components")
class Components(FeatureStep):
    """The `passed` features as they are, then principal components of the `mixed` ones."""

    passed: Ints
    mixed: Ints
    center: Floats
    axes: Floats

    def apply(self, x: Floats) -> Floats:
        centred = x.take(self.mixed, axis=1) - self.center
        centred[np.isnan(centred)] = 0.0
        return np.concatenate([x.take(self.passed, axis=1), centred @ self.axes], axis=1)

    def describe(self, inputs: Sequence[Feature]) -> list[Feature]:
        sources = tuple(sorted({source for j in self.mixed for source in inputs[j].sources}))
        names = [f"component {number + 1}" for number in range(self.axes.shape[1])]
        return [
            *(inputs[position] for position in self.passed),
            *(Feature(name, sources, linear=False) for name in names),
        ]

    def check(self) -> None:
        require_positions(self.passed)
        require_positions(self.mixed)
        is_matrix = self.axes.ndim == 2
        require(is_matrix and len(self.mixed) == len(self.center) == len(self.axes), "bad axes")


def rank_bins(x: Floats) -> Ints:
    """For (features, rows): each value's bin, of about equal counts. Gaps are alone in bin 0."""
    count = int(np.clip(np.sqrt(x.shape[1]) / 3, 3, 16))
    ordered = np.sort(x, axis=1)
    present = np.count_nonzero(x == x, axis=1)[:, np.newaxis]
    edges = np.take_along_axis(ordered, present * np.arange(count) // count, axis=1)
    bins: Ints = (x == x).astype(np.uint8)
    for edge in edges.T:
        bins += x > edge[:, np.newaxis]
    return bins


def binned_gain(bins: Ints, responses: Floats) -> Floats:
    """The squared error that each feature's bin means explain, less what chance would."""
    features, width = len(bins), int(bins.max(initial=0)) + 1
    cells = (bins + width * np.arange(features)[:, np.newaxis]).ravel()
    counts = np.bincount(cells, minlength=features * width)
    explained = np.zeros(features * width)
    for response in responses:
        explained += np.bincount(cells, np.tile(response, features), features * width) ** 2
    excess = explained / np.maximum(counts, 1) - (counts > 0) * responses.var(axis=1).sum()
    gains: Floats = excess.reshape(features, width).sum(axis=1) + responses.var(axis=1).sum()
    return gains


def additive_residuals(bins: Ints, responses: Floats) -> Floats:
    """What a sum of the features' bin means leaves unexplained."""
    left = responses.copy()
    for ids in [*bins] * 3:
        counts = np.bincount(ids) + 5.0
        for response in left:
            response -= (np.bincount(ids, response) / counts)[ids]
    return left


def relevance(x: Floats, target: Supervision) -> Floats:
    """For each feature, the squared error explained by a line or, where clearly more, by steps."""
    sample = sample_of(len(x), max(2000, 2_000_000 // max(1, x.shape[1])))
    x, target = x[sample], target.take(sample)
    gaps = np.isnan(x)
    filled = np.where(gaps, 0.0, x)
    centred = np.where(gaps, 0.0, x - filled.sum(axis=0) / np.maximum((~gaps).sum(axis=0), 1))
    products = ((target.responses * target.weights) @ centred) ** 2
    linear = products.sum(axis=0) / np.maximum(target.weights @ centred**2, 1e-300)
    bins = rank_bins(np.ascontiguousarray(x.T))
    # Bin means are the noisier measure: without a handicap, chance would favour them.
    handicap = target.responses.var(axis=1).sum() * np.sqrt(2.0 * bins.max(initial=0))
    scores: Floats = np.maximum(linear, binned_gain(bins, target.responses) - handicap)
    return scores


def fit_selection(x: Floats, target: Supervision, most: int) -> Select:
    return Select(np.sort(np.argsort(-relevance(x, target), kind="stable")[:most]))


def fit_components(x: Floats, passed: Sequence[int], most: int) -> Components:
    mixed = np.setdiff1d(np.arange(x.shape[1]), passed)
    x = x[sample_of(len(x), max(2000, 20 * most))].take(mixed, axis=1)
    gaps = np.isnan(x)
    center = np.where(gaps, 0.0, x).sum(axis=0) / np.maximum((~gaps).sum(axis=0), 1)
    axes = principal_axes(np.where(gaps, 0.0, x - center), most)
    return Components(whole_numbers(passed), mixed, center, axes)


def principal_axes(x: Matrix, most: int, passes: int = 4) -> Floats:
    """The leading right singular vectors, as columns; no more than the rank. `x` may be sparse.

    Large matrices take the random range finder of Halko, Martinsson and Tropp (2011).
    """
    if min(x.shape) <= max(MOST_EXACT, 2 * most):
        axes = _exact_axes(x)
    else:
        sketch = np.random.default_rng(0).standard_normal((x.shape[0], most + 10)).astype(x.dtype)
        for _ in range(passes):
            # The axes of a matrix's transpose are an orthonormal basis of its columns.
            sketch = _exact_axes((x @ (x.T @ sketch)).T).astype(x.dtype)
        axes = _exact_axes((x.T @ sketch).T)
    axes = axes[:, :most]
    largest = np.take_along_axis(axes, np.abs(axes).argmax(axis=0)[np.newaxis], axis=0)
    signed: Floats = axes * np.sign(largest)
    return signed


def _exact_axes(x: Matrix) -> Floats:
    x = x.astype(np.float64, copy=False)
    is_wide = x.shape[0] < x.shape[1]
    gram = x @ x.T if is_wide else x.T @ x
    squares, vectors = np.linalg.eigh(gram if isinstance(gram, np.ndarray) else gram.toarray())
    kept = np.flatnonzero(squares > 1e-13 * squares.max(initial=0.0))[::-1]
    axes: Floats = (
        x.T @ (vectors[:, kept] / np.sqrt(squares[kept])) if is_wide else vectors[:, kept]
    )
    return axes
