"""A linear predictor of features and their products."""

from collections import Counter
from collections.abc import Sequence
from itertools import product

import numpy as np

from surefit.arrays import Floats, Ints, Matrix
from surefit.codec import require, storable
from surefit.features.recipe import Feature
from surefit.predictors.base import Predictor
from surefit.predictors.linear import Linear

# Pads the factors of a term of lower degree.
NO_FACTOR = -1
# Terms times rows that are expanded at once.
BLOCK_CELLS = 1 << 20
# Keeps the powers of an absurd input finite.
LARGEST_FACTOR = 1e6


def monomials(x: Floats, factors: Ints) -> Floats:
    """A column per row of `factors`: the product of the features at those positions."""
    padded = np.ones((x.shape[1] + 1, len(x)))
    np.clip(x.T, -LARGEST_FACTOR, LARGEST_FACTOR, out=padded[:-1])
    terms = padded[factors[:, 0]]
    for positions in factors.T[1:]:
        terms *= padded[positions]
    return terms.T


@storable("polynomial")
class Polynomial(Predictor):
    """`linear` applied to `monomials(x, factors)`. Every divisor of a term is a term too."""

    factors: Ints
    linear: Linear

    def predict(self, x: Matrix) -> Floats:
        step = max(BLOCK_CELLS // len(self.factors), 1)
        if len(x) <= step:
            return self.linear.predict(monomials(x, self.factors))
        return np.vstack(
            [self.predict(x[start : start + step]) for start in range(0, len(x), step)]
        )

    def expanded(self, features: Sequence[Feature]) -> tuple[Linear, list[Feature]]:
        """The same function as a `Linear` of products of the unscaled quantities, with names."""
        terms = [tuple(sorted(int(j) for j in row if j != NO_FACTOR)) for row in self.factors]
        totals = {term: np.zeros_like(self.linear.intercept) for term in terms}
        totals[()] = self.linear.intercept.copy()
        for term, weight in zip(terms, self.linear.weights, strict=True):
            for divisor, multiple in _multiply_out(term, features).items():
                totals[divisor] += multiple * weight
        linear = Linear(np.array([totals[term] for term in terms]), totals[()], self.linear.link)
        return linear, [_product_feature(term, features) for term in terms]

    def check(self) -> None:
        require(self.factors.ndim == 2 and self.factors.size, "a polynomial needs terms")
        require(self.factors.dtype.kind == "i", "factors must be positions")
        require(self.factors.min() >= NO_FACTOR, "factor out of range")
        require(len(self.factors) == len(self.linear.weights), "one weight per term is needed")


def _multiply_out(
    term: tuple[int, ...], features: Sequence[Feature]
) -> dict[tuple[int, ...], float]:
    """The product of (x - center) / scale over the term, as multiples of products of the x."""
    multiples: dict[tuple[int, ...], float] = {(): 1.0}
    for position in term:
        feature = features[position]
        center, scale = (feature.center, feature.scale) if feature.linear else (0.0, 1.0)
        choices = [((position,), 1 / scale), ((), -center / scale)]
        grown: dict[tuple[int, ...], float] = {}
        for (divisor, multiple), (factor, times) in product(multiples.items(), choices):
            grown[divisor + factor] = grown.get(divisor + factor, 0.0) + multiple * times
        multiples = grown
    return multiples


def _product_feature(term: tuple[int, ...], features: Sequence[Feature]) -> Feature:
    names = [
        features[position].name + (f"^{power}" if power > 1 else "")
        for position, power in Counter(term).items()
    ]
    sources = dict.fromkeys(source for position in term for source in features[position].sources)
    return Feature(" * ".join(names), tuple(sources))
