"""Free text as TF-IDF or counts, as a few dense scores, and as measures of its form."""

import re
from collections.abc import Sequence
from functools import cached_property
from typing import Literal

import numpy as np

from surefit.arrays import Floats, Ints, Matrix, Values
from surefit.codec import require, storable
from surefit.features.parts import FeatureSource
from surefit.features.recipe import Feature
from surefit.features.reduction import principal_axes
from surefit.features.sparse import from_entries, join_sparse
from surefit.features.supervision import INNER_FOLDS, Supervision, sample_of
from surefit.features.terms import BATCH, TermCounts, batches, count_terms, hash_terms, normalise
from surefit.tables.rows import Rows

Unit = Literal["words", "characters"]
UNITS: tuple[Unit, ...] = ("words", "characters")
# Of each unit. Topics keep a row of numbers for every term, and so fewer terms.
MOST_TERMS, MOST_TOPIC_TERMS = 15_000, 4_000
TOPICS = 24
TOPIC_ROWS = 3_000
# How many rows of the overall mean a term's own mean target is mixed with.
TERM_SMOOTHING = 10.0

_FORMS = ("log length", "log words", "share of digits", "share of capitals", "share of signs")
_MARKS = tuple(map(re.compile, (r"\d", r"[A-ZÀ-ÖØ-ÞΑ-ΩА-Я]", r"[^\w\s]")))


@storable("terms")
class BagOfWords(FeatureSource):
    """A CSR array: counts or, given `idf`, (1 + log count) * idf with rows of length 1."""

    column: int
    name: str
    unit: Unit
    # UTF-8, with a line break after each term.
    vocabulary: bytes
    idf: Floats | None

    def apply(self, rows: Rows) -> Matrix:
        from scipy.sparse import vstack

        lines = normalise(rows.texts[self.name], self.unit)
        blocks = [self.weigh(count_terms(batch, self.unit), len(batch)) for batch in batches(lines)]
        return blocks[0] if len(blocks) == 1 else vstack(blocks, format="csr")

    def weigh(self, found: TermCounts, lines: int) -> Matrix:
        hashes, terms = self._index
        places = hashes.searchsorted(found.hashes)
        is_known = hashes.take(places, mode="clip") == found.hashes
        columns, rows = terms[places[is_known]], found.lines[is_known]
        values = found.counts[is_known].astype(np.float64)
        if self.idf is not None:
            values = (1 + np.log(values)) * self.idf[columns]
            values /= np.sqrt(np.bincount(rows, values**2))[rows]
        return from_entries(values, rows, columns, (lines, len(terms)))

    @cached_property
    def _index(self) -> tuple[Values, Ints]:
        hashes = hash_terms(self._joined)
        order = np.argsort(hashes)
        return hashes[order], order

    @property
    def _joined(self) -> str:
        return self.vocabulary.decode("utf-8", "surrogatepass")

    @property
    def width(self) -> int:
        return self.vocabulary.count(b"\n")

    def describe(self, names: Sequence[str]) -> list[Feature]:
        start = f'{self.name}: {"word" if self.unit == "words" else "letters"} "'
        sources = (self.column,)
        kind: Literal["count", "number"] = "count" if self.idf is None else "number"
        return [Feature(f'{start}{term}"', sources, kind) for term in self._joined.split("\n")[:-1]]

    def check(self) -> None:
        require(self.unit in UNITS and self.column >= 0 and self.width > 0, "bad vocabulary")
        require(self.idf is None or self.idf.shape == (self.width,), "a term needs a weight")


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


@storable("text_form")
class TextForm(FeatureSource):
    """How a text is written, which lower-cased terms do not show. Missing text is NaN."""

    column: int
    name: str

    def apply(self, rows: Rows) -> Floats:
        counts = [_count_marks(text) for text in rows.texts[self.name].tolist()]
        x = np.array(counts, dtype=np.float64).reshape(len(rows), len(_FORMS))
        x[:, 2:] /= np.clip(x[:, :1], 1, 1000)
        x[:, :2] = np.log1p(x[:, :2])
        return x

    def describe(self, names: Sequence[str]) -> list[Feature]:
        return [Feature(f"{self.name}: {form}", (self.column,)) for form in _FORMS]


def _count_marks(text: str | None) -> Sequence[float]:
    if text is None:
        return (np.nan,) * len(_FORMS)
    return len(text), len(text.split()), *(len(mark.findall(text, 0, 1000)) for mark in _MARKS)


def fit_terms(
    rows: Rows, column: int, name: str, unit: Unit, most: int, fewest: int, *, counts: bool = False
) -> tuple[BagOfWords, Matrix] | None:
    """The commonest terms that occur in `fewest` rows, two at least, and the matrix of `rows`."""
    lines = normalise(rows.texts[name], unit)
    size = sum(map(len, lines)) + 3 * len(lines)
    sampled = np.arange(len(lines))[sample_of(len(lines), len(lines) * BATCH // max(size, 1))]
    sample = batches([lines[position] for position in sampled])[0]
    found = count_terms(sample, unit)
    is_first = np.ones(len(found.hashes), dtype=bool)
    is_first[1:] = found.hashes[1:] != found.hashes[:-1]
    first = np.flatnonzero(is_first)
    holders = np.diff(first, append=len(is_first))
    commonest = np.argsort(-holders, kind="stable")[:most]
    kept = np.sort(commonest[holders[commonest] >= max(2, fewest)])
    if not len(kept):
        return None
    vocabulary = "\n".join([*found.terms(first[kept]), ""]).encode("utf-8", "surrogatepass")
    idf = (1 + np.log((1 + len(sample)) / (1 + holders[kept]))).astype(np.float32)
    terms = BagOfWords(column, name, unit, vocabulary, None if counts else idf)
    return terms, terms.weigh(found, len(lines)) if len(sample) == len(lines) else terms.apply(rows)


def fit_topics(
    rows: Rows, column: int, name: str, target: Supervision
) -> tuple[Topics, Floats] | None:
    """Also the training rows' features, whose scores are made without each one's inner fold."""
    found = (fit_terms(rows, column, name, unit, MOST_TOPIC_TERMS, target.fewest) for unit in UNITS)
    fitted = list(filter(None, found))
    if not fitted:
        return None
    x = join_sparse(np.empty((len(rows), 0)), [matrix for _, matrix in fitted])
    axes = principal_axes(x[sample_of(len(rows), TOPIC_ROWS)].astype(np.float32), TOPICS, passes=2)
    outputs = len(target.responses)
    # A term's score is the smoothed mean target of the rows that hold it, as for a category.
    holds = x.sign().T
    in_fold = (target.folds == np.arange(INNER_FOLDS)[:, np.newaxis]) * target.weights
    mass = (holds @ in_fold.T)[:, :, np.newaxis]
    weighted = (in_fold[:, np.newaxis] * target.responses).reshape(-1, len(rows))
    sums = (holds @ weighted.T).reshape(-1, INNER_FOLDS, outputs)
    all_mass, all_sums = mass.sum(axis=1, keepdims=True), sums.sum(axis=1, keepdims=True)
    others = (all_sums - sums) / (all_mass - mass + TERM_SMOOTHING)
    crossed = (x @ others.reshape(len(others), -1)).reshape(len(rows), INNER_FOLDS, outputs)
    means = (all_sums / (all_mass + TERM_SMOOTHING))[:, 0]
    loadings = np.hstack([axes, means]).astype(np.float32)
    topics = Topics(tuple(terms for terms, _ in fitted), loadings, outputs)
    own = crossed[np.arange(len(rows)), target.folds]
    return topics, np.hstack([x @ loadings[:, : axes.shape[1]], own])
