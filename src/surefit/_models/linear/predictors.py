"""Linear predictors, and their coefficients in the user's units."""

from collections import Counter
from collections.abc import Sequence
from itertools import product
from typing import Any, Literal, get_args

import numpy as np

from surefit._features.base import Feature
from surefit._features.transform import Transform
from surefit._models.distances import blocks
from surefit._models.predictors import (
    Calibrate,
    Floor,
    PerExposure,
    Pipeline,
    Predictor,
    Reweigh,
    RowPredictor,
    StackingHead,
    probabilities,
    unchained,
)
from surefit._schema.columns import Column, Label
from surefit._storage.codec import require, storable
from surefit._utils.arrays import Floats, Ints, Matrix

Link = Literal["identity", "exp", "probabilities", "probit", "cloglog", "loglog"]
INTERCEPT = "(intercept)"
# The exponential of a score beyond this would overflow once squared.
LARGEST_EXPONENT = 200.0
# Pads the factors of a term of lower degree.
NO_FACTOR = -1
# Keeps the powers of an absurd input finite.
LARGEST_FACTOR = 1e6


def inverse_link(scores: Floats, link: Link) -> Floats:
    """Predicted values or class probabilities, from scores along the last axis."""
    if link == "identity":
        return scores
    if link == "probabilities":
        return probabilities(scores)
    if link == "probit":
        from scipy.special import ndtr

        return _never_zero(ndtr(-scores), ndtr(scores))
    if link == "loglog":
        # The complementary log-log link of the first class.
        return np.ascontiguousarray(inverse_link(-scores, "cloglog")[..., ::-1])
    rates: Floats = np.exp(np.clip(scores, -LARGEST_EXPONENT, LARGEST_EXPONENT))
    if link == "exp":
        return rates
    return _never_zero(np.exp(-rates), -np.expm1(-rates))


def _never_zero(first: Floats, second: Floats) -> Floats:
    """These links' tails underflow at ordinary scores, which would make a log loss infinite."""
    chances: Floats = np.maximum(np.concatenate([first, second], axis=-1), 1e-30)
    return chances


@storable("linear")
class Linear(Predictor):
    """`x @ weights + intercept`, passed through the inverse of a link.

    `weights` has a row per feature and a column per score. With two classes there is one score,
    which rises with the probability of the second class.
    """

    weights: Floats
    intercept: Floats
    link: Link = "identity"

    def scores(self, x: Matrix) -> Floats:
        scores: Floats = x @ self.weights + self.intercept
        return scores

    def predict(self, x: Matrix) -> Floats:
        return inverse_link(self.scores(x), self.link)

    def contributions(self, x: Matrix, reference: Floats) -> Floats:
        """Shares (rows, features, scores) of each score's departure from that of `reference`."""
        dense = x if isinstance(x, np.ndarray) else x.toarray()
        shares: Floats = (dense - reference)[:, :, np.newaxis] * self.weights
        return shares

    def then(self, after: "Linear") -> "Linear":
        """The one predictor that applies `after` to these scores."""
        return Linear(self.weights @ after.weights, after.scores(self.intercept), after.link)

    def check(self) -> None:
        require(self.link in get_args(Link), f"unknown link {self.link!r}")
        require(self.weights.ndim == 2, "linear weights must be a matrix")
        require(self.intercept.shape == self.weights.shape[1:], "one intercept per score is needed")


def coefficient_rows(
    linear: Linear,
    features: Sequence[Feature],
    classes: Sequence[Label],
    columns: Sequence[Column] = (),
    positive: int = 1,
) -> list[dict[str, Any]]:
    """A row per term (and per class, with more than two), undoing the scaling of the features.

    "column" names the table's columns behind the term, where `columns` is given. "class" is the one
    whose probability rises with the coefficient: of two, the `positive` one.
    """
    scales = np.array([feature.scale if feature.linear else 1.0 for feature in features])
    centers = np.array([feature.center if feature.linear else 0.0 for feature in features])
    slopes = linear.weights / scales[:, np.newaxis]
    coefficients = np.vstack([linear.intercept - centers @ slopes, slopes])
    terms = [(INTERCEPT, None), *((each.name, _column_names(each, columns)) for each in features)]
    if len(classes) == 2:
        # Subtracting leaves a zero without a sign.
        coefficients = coefficients if positive else 0.0 - coefficients
        classes = [classes[positive]]
    labels = [{"class": label} for label in classes] or [{}]
    return [
        {"term": term, "column": column, **label, "coefficient": coefficient}
        for label, values in zip(labels, coefficients.T.tolist(), strict=True)
        for (term, column), coefficient in zip(terms, values, strict=True)
    ]


def _column_names(feature: Feature, columns: Sequence[Column]) -> str | None:
    names = [columns[source].name for source in dict.fromkeys(feature.sources) if columns]
    return ", ".join(names) or None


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
        parts = blocks(max(len(x), 1), len(self.factors) // 4)
        return np.vstack([self.linear.predict(monomials(x[part], self.factors)) for part in parts])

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


def as_linear(predictor: RowPredictor) -> tuple[Transform, Linear] | None:
    first, links = _as_rate(predictor)
    if not (isinstance(first, Pipeline) and isinstance(first.core, Linear)):
        return None
    linear = _absorbing(first.core, links)
    return None if linear is None else (first.transform, linear)


def coefficients_of(
    predictor: RowPredictor, classes: Sequence[Label], columns: Sequence[Column], positive: int = 1
) -> list[dict[str, Any]] | None:
    """The terms of a linear or polynomial model, in the table's units."""
    first, links = _as_rate(predictor)
    if not (isinstance(first, Pipeline) and isinstance(first.core, Linear | Polynomial)):
        return None
    core, features = first.core, list(first.transform.features)
    core, features = core.expanded(features) if isinstance(core, Polynomial) else (core, features)
    linear = _absorbing(core, links)
    return (
        None if linear is None else coefficient_rows(linear, features, classes, columns, positive)
    )


def _as_rate(predictor: RowPredictor) -> tuple[RowPredictor, list[Predictor]]:
    """As `unchained`. With an exposure, the coefficients are those of the rate."""
    first, links = unchained(predictor)
    if isinstance(first, PerExposure):
        first, inner = unchained(first.rate)
        links = inner + links
    return first, links


def _absorbing(linear: Linear, links: list[Predictor]) -> Linear | None:
    """A logistic model stays one when its probabilities are reweighed or calibrated."""
    for link in links:
        if isinstance(link, Floor):
            continue
        if isinstance(link, StackingHead) and linear.link == "identity":
            linear = linear.then(Linear(link.weights[np.newaxis], link.offsets))
            continue
        if isinstance(link, Reweigh) and len(link.present) == len(link.factors):
            link = Calibrate(1.0, np.log(link.factors))
        if not isinstance(link, Calibrate) or linear.link != "probabilities":
            return None
        offsets = link.offsets if len(link.offsets) > 2 else np.diff(link.offsets)
        intercept = link.sharpness * linear.intercept + offsets
        linear = Linear(link.sharpness * linear.weights, intercept, linear.link)
    return linear
