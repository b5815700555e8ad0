"""Polynomial and spline bases, with which a linear method can bend."""

from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from itertools import combinations_with_replacement
from math import comb

import numpy as np

from surefit._features.base import (
    Feature,
    FeatureStep,
    Supervision,
    require_aligned,
    require_positions,
    sample_of,
    whole_numbers,
)
from surefit._features.numbers import LARGEST_RAW, clip_in_place
from surefit._features.reduction import relevance
from surefit._storage.codec import require, storable
from surefit._utils.arrays import Floats, Ints
from surefit._utils.privacy import rounded_marks

# Beyond this many new features, only the most relevant inputs are expanded.
MOST_TERMS = 1000
KNOTS = 6


@storable("products")
class PolynomialBasis(FeatureStep):
    """Adds products of features, each less `center` and over `scale`.

    A row of `factors` lists one product's features, padded with -1.
    """

    factors: Ints
    center: Floats
    scale: Floats

    def apply(self, x: Floats) -> Floats:
        return np.concatenate([x, (_multiply(x, self.factors) - self.center) / self.scale], axis=1)

    def describe(self, inputs: Sequence[Feature]) -> list[Feature]:
        features = list(inputs)
        parts = (self.factors.tolist(), self.center.tolist(), self.scale.tolist())
        for term, center, scale in zip(*parts, strict=True):
            powers = [(inputs[j], power) for j, power in Counter(term).items() if j >= 0]
            product = Feature(
                " * ".join(f.name + f"^{power}" * (power > 1) for f, power in powers),
                tuple(sorted({source for f, _ in powers for source in f.sources})),
                linear=all(f.linear and (f.center, f.scale) == (0, 1) for f, _ in powers),
                center=center,
                scale=scale,
                degree=sum(power for _, power in powers),
            )
            features.append(product)
        return features

    def check(self) -> None:
        require(self.factors.ndim == 2, "products need a table of factors")
        require_positions(self.factors + 1)
        require_aligned(self.factors[:, 0], self.center, self.scale)


def _multiply(x: Floats, factors: Ints) -> Floats:
    padded = np.concatenate([x, np.ones((len(x), 1))], axis=1)
    products = padded.take(factors[:, 0], axis=1)
    for factor in factors.T[1:]:
        products *= padded.take(factor, axis=1)
        clip_in_place(products, LARGEST_RAW)
    return products


@storable("splines")
class SplineBasis(FeatureStep):
    """Adds B-splines of some features, level beyond the training range. `knots` has a row each."""

    inputs: Ints
    knots: Floats
    degree: int

    def apply(self, x: Floats) -> Floats:
        knots = self._extended
        held = np.clip(x.take(self.inputs, axis=1), self.knots[:, 0], self.knots[:, -1])
        ahead = held[:, :, np.newaxis] - knots
        # The recursion of Cox and de Boor, for all features at once.
        basis = ((ahead[:, :, :-1] >= 0) & (ahead[:, :, 1:] < 0)).astype(np.float64)
        for order in range(1, self.degree + 1):
            share = ahead[:, :, :-order] / (knots[:, order:] - knots[:, :-order])
            basis = share[:, :, :-1] * basis[:, :, :-1] + (1 - share[:, :, 1:]) * basis[:, :, 1:]
        return np.concatenate([x, basis.reshape(len(x), len(knots) * basis.shape[2])], axis=1)

    @cached_property
    def _extended(self) -> Floats:
        knots, steps = self.knots, np.arange(1, self.degree + 1)
        before = knots[:, :1] - (knots[:, 1:2] - knots[:, :1]) * steps[::-1]
        after = knots[:, -1:] + (knots[:, -1:] - knots[:, -2:-1]) * steps
        return np.hstack([before, knots, after])

    def describe(self, inputs: Sequence[Feature]) -> list[Feature]:
        splines = [
            Feature(f"{inputs[j].name}: spline {number}", inputs[j].sources, linear=False)
            for j in self.inputs
            for number in range(1, self.knots.shape[1] + self.degree)
        ]
        return [*inputs, *splines]

    def check(self) -> None:
        require_positions(self.inputs)
        require(self.knots.ndim == 2 and len(self.knots) == len(self.inputs), "bad knots")
        require(1 <= self.degree <= 20 and (np.diff(self.knots) > 0).all(), "bad knots")


def fit_products(
    x: Floats,
    features: Sequence[Feature],
    free: Ints,
    degree: int,
    target: Supervision,
    *,
    scaled: bool,
) -> PolynomialBasis | None:
    """Products of up to `degree` of the `free` features, lowest degree first.

    Where they would be too many, each degree takes fewer inputs than the one below: the best.
    """
    if comb(len(free) + degree, degree) - len(free) > MOST_TERMS:
        free = free[np.argsort(-relevance(x[:, free], target), kind="stable")]
    x = x[sample_of(len(x), 5000)]
    values = 1 + (np.diff(np.sort(x, axis=0), axis=0) > 0).sum(axis=0)
    terms: list[tuple[int, ...]] = []
    for order in range(2, degree + 1):
        room = MOST_TERMS - len(terms)
        if comb(len(free) + degree, degree) - len(free) > MOST_TERMS:
            room //= min(2, degree + 1 - order)
        count = sum(comb(n + order - 1, order) <= room for n in range(1, len(free) + 1))
        terms += [
            term + (-1,) * (degree - order)
            for term in combinations_with_replacement(sorted(free[:count].tolist()), order)
            # The square of a feature with two values is a line in it, and so on.
            if all(term.count(j) < values[j] for j in term)
        ]
    if not terms:
        return None
    factors = whole_numbers(terms)
    products = np.nan_to_num(_multiply(x, factors))
    center, spread = products.mean(axis=0), products.std(axis=0)
    kept = spread > 1e-12 * np.abs(center)
    if not scaled:
        center, spread = np.zeros_like(center), np.ones_like(spread)
    # A product of rare indicators stays as small as they are.
    plain_terms = np.append([f.kind == "binary" for f in features], True)[factors].all(axis=1)
    center[plain_terms], spread[plain_terms] = 0.0, 1.0
    return PolynomialBasis(factors[kept], center[kept], spread[kept]) if kept.any() else None


def _distinct(values: Floats) -> Floats:
    """But for rounding, which makes a weekly wave differ a little from week to week."""
    ordered = np.unique(values)
    spread = np.ptp(np.quantile(ordered, [0.25, 0.75]))
    kept: Floats = ordered[np.append(True, np.diff(ordered) > 1e-8 * spread)]
    return kept


def fit_splines(x: Floats, free: Ints, degree: int, target: Supervision) -> SplineBasis | None:
    ordered = np.sort(x[:, free], axis=0)
    free = free[(np.diff(ordered, axis=0) > 0).sum(axis=0) >= 2]
    most = MOST_TERMS // (KNOTS + degree - 1)
    if len(free) > most:
        free = np.sort(free[np.argsort(-relevance(x[:, free], target), kind="stable")[:most]])
    if not len(free):
        return None
    # Quantiles of the distinct values never coincide, as those of the rows can.
    distinct = [_distinct(x[~np.isnan(x[:, j]), j]) for j in free]
    knots = np.array([np.quantile(values, np.linspace(0, 1, KNOTS)) for values in distinct])
    knots = knots if target.fewest == 1 else rounded_marks(knots)
    apart = (np.diff(knots) > 0).all(axis=1)
    return SplineBasis(free[apart], knots[apart], max(1, degree)) if apart.any() else None
