"""Free text as a few dense scores, for the methods that take no sparse matrix."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from surefit._features.base import (
    INNER_FOLDS,
    Feature,
    FeatureSource,
    Supervision,
    join_sparse,
    sample_of,
)
from surefit._features.reduction import principal_axes
from surefit._features.text import BagOfWords
from surefit._schema.columns import Rows
from surefit._storage.codec import require, storable
from surefit._utils.arrays import Floats, Matrix

# Of each unit: a row of numbers is kept for every term.
MOST_TERMS = 4_000
TOPICS = 24
TOPIC_ROWS = 3_000
# How many rows of the overall mean a term's own mean target is mixed with.
TERM_SMOOTHING = 10.0
RIDGE_PENALTY = 2.0
RIDGE_STEPS = 10


@storable("topics")
class Topics(FeatureSource):
    """TF-IDF times `loadings`: its leading singular directions, then `scores` of the target."""

    terms: tuple[BagOfWords, ...]
    loadings: Floats
    scores: int

    def apply(self, rows: Rows) -> Floats:
        x: Floats = sum(  # type: ignore[assignment]
            part.apply(rows) @ loadings
            for part, loadings in zip(self.terms, self._loadings, strict=True)
        )
        return x

    @cached_property
    def _loadings(self) -> list[Floats]:
        edges = np.cumsum([part.width for part in self.terms])[:-1]
        return np.split(self.loadings.astype(np.float64), edges)

    def describe(self, names: Sequence[str]) -> list[Feature]:
        name, sources = self.terms[0].name, (self.terms[0].column,)
        counts = {"topic": self.loadings.shape[1] - self.scores, "target score": self.scores}
        return [
            Feature(f"{name}: {label} {number + 1}", sources, linear=False)
            for label, count in counts.items()
            for number in range(count)
        ]

    def check(self) -> None:
        width = sum(part.width for part in self.terms)
        require(self.loadings.ndim == 2 and len(self.loadings) == width > 0, "bad loadings")
        require(0 <= self.scores <= self.loadings.shape[1], "bad loadings")


def fit_topics(
    bags: Iterable[tuple[BagOfWords, Matrix]], target: Supervision
) -> tuple[Topics, Floats] | None:
    """Also the training rows' features, whose scores are made without each one's inner fold."""
    fitted = [_commonest(*bag) for bag in bags]
    if not fitted:
        return None
    rows = len(target.y)
    x = join_sparse(np.empty((rows, 0), np.float32), [matrix for _, matrix in fitted])
    axes = principal_axes(x[sample_of(rows, TOPIC_ROWS)], TOPICS, passes=2)
    # A column for each inner fold and output, with no weight on that fold's rows.
    outside = (target.folds[:, np.newaxis] != np.arange(INNER_FOLDS)) * target.weights[:, None]
    weights = outside.repeat(len(target.responses), axis=1).astype(np.float32)
    weighted = weights * np.tile(target.responses.T, INNER_FOLDS).astype(np.float32)
    # One score of a term is the smoothed mean target of the rows that hold it, as for a category.
    holds = x.sign().T
    means = (holds @ weighted) / (holds @ weights + TERM_SMOOTHING)
    kinds = means, _ridge(x, weights, weighted)
    by_fold = np.concatenate([k.reshape(x.shape[1], INNER_FOLDS, -1) for k in kinds], axis=2)
    crossed = (x @ by_fold.reshape(x.shape[1], -1)).reshape(rows, INNER_FOLDS, -1)
    loadings = np.hstack([axes, by_fold.mean(axis=1)]).astype(np.float32)
    topics = Topics(tuple(terms for terms, _ in fitted), loadings, by_fold.shape[2])
    own = crossed[np.arange(rows), target.folds]
    return topics, np.hstack([x @ loadings[:, : axes.shape[1]], own]).astype(np.float64)


def _commonest(terms: BagOfWords, x: Matrix) -> tuple[BagOfWords, Matrix]:
    """The same with fewer terms, and so with rows that are brought to length 1 again."""
    assert terms.idf is not None
    if terms.width <= MOST_TERMS:
        return terms, x
    kept = np.sort(np.argsort(terms.idf, kind="stable")[:MOST_TERMS])
    listed = terms.vocabulary.split(b"\n")
    vocabulary = b"".join(listed[term] + b"\n" for term in kept.tolist())
    x = x[:, kept]
    x.data /= np.sqrt((x * x).sum(axis=1)).repeat(np.diff(x.indptr))
    return replace(terms, vocabulary=vocabulary, idf=terms.idf[kept]), x


def _ridge(x: Matrix, weights: Floats, weighted: Floats) -> Floats:
    """A ridge regression for each column of row weights and weighted targets, all at once.

    A few steps of conjugate gradients are enough, as stopping early only shrinks a little more.
    """
    residual = x.T @ weighted
    direction, solution = residual.copy(), np.zeros_like(residual)
    squares = np.square(residual).sum(axis=0)
    for _ in range(RIDGE_STEPS):
        moved = x.T @ (weights * (x @ direction)) + RIDGE_PENALTY * direction
        step = squares / np.maximum((direction * moved).sum(axis=0), 1e-20)
        solution += step * direction
        residual -= step * moved
        squares, before = np.square(residual).sum(axis=0), squares
        direction = residual + squares / np.maximum(before, 1e-20) * direction
    return np.asarray(solution)
