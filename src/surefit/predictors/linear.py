"""Linear predictors, and their coefficients in the user's units."""

from collections.abc import Sequence
from typing import Any, Literal, get_args

import numpy as np

from surefit.arrays import Floats, Matrix
from surefit.codec import require, storable
from surefit.features.recipe import Feature
from surefit.predictors.base import Predictor
from surefit.predictors.links import probabilities
from surefit.tables.columns import Column, Label

Link = Literal["identity", "exp", "probabilities", "probit", "cloglog", "loglog"]

INTERCEPT = "(intercept)"
# The exponential of a score beyond this would overflow once squared.
LARGEST_EXPONENT = 200.0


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
