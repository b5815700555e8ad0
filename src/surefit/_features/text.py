"""Free text as TF-IDF or counts, and as measures of its form."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Literal

import numpy as np

from surefit._features.base import (
    Feature,
    FeatureSource,
    from_entries,
    sample_of,
)
from surefit._schema.columns import Rows
from surefit._storage.codec import require, storable
from surefit._utils.arrays import Floats, Ints, Matrix, Values

# Only the start of a long text is read: so many characters for words, and for sequences.
MOST_READ = {"words": 20_000, "single words": 20_000, "characters": 1_000}
SEQUENCE_LENGTHS = (2, 3, 4)
# Characters in one batch. A term's number within the batch must fit in `_PLACE_BITS`.
BATCH = 2_000_000
_PLACE_BITS = np.uint64(23)
_BASE = 0x9E3779B97F4A7C15
_INVERSE = pow(_BASE, -1, 2**64)
_MIX = np.uint64(0xD6E8FEB86659FD93)
# Any run of what is not a word, except a lone space: replacing those would take most of the time.
_NOT_WORD = re.compile(r"[^\w\n](?:[^\w\n]+|(?<! ))")
_DIGIT = re.compile(r"\d")
_BREAK, _SPACE = ord("\n"), ord(" ")
Unit = Literal["words", "single words", "characters"]
SINGLE_WORDS: Unit = "single words"
UNITS: tuple[Unit, ...] = ("words", "characters")
# Of each unit.
MOST_TERMS = 15_000
MOST_SPECTRUM_TERMS = 2_000
_FORMS = ("log length", "log words", "share of digits", "share of capitals", "share of signs")
_MARKS = tuple(map(re.compile, (r"\d", r"[A-ZÀ-ÖØ-ÞΑ-ΩА-Я]", r"[^\w\s]")))


# Counting the words and character sequences of many texts without a Python loop over terms.
#
# The texts are joined into one array of code points. Each term is a span of it, whose hash is a
# difference of two prefix sums; one sort then groups equal terms. Hashes are never stored.


def normalise(texts: Values, unit: str) -> list[str]:
    """Lower case, with single spaces and no line break. Missing text is empty."""
    most = MOST_READ[unit]
    return [" ".join(text[:most].lower().split()) if text else "" for text in texts.tolist()]


def mean_length(texts: Values) -> int:
    """Of the part that is read, in a sample."""
    some = texts[sample_of(len(texts), 1000)].tolist()
    return sum(min(len(text or ""), MOST_READ["words"]) for text in some) // max(len(some), 1)


def batches(lines: Sequence[str]) -> list[Sequence[str]]:
    if sum(map(len, lines)) + 3 * len(lines) <= BATCH:
        return [lines]
    numbers = np.cumsum([len(line) + 3 for line in lines]) // BATCH
    edges = [0, *(np.flatnonzero(np.diff(numbers)) + 1), len(lines)]
    return [lines[start:end] for start, end in pairwise(edges)]


@dataclass(frozen=True)
class TermCounts:
    """An entry for each term in each line, sorted by the term's hash and then by line."""

    hashes: Values
    lines: Ints
    counts: Ints
    # The joined text, every span of it, and the span at which each entry first occurs.
    text: str
    starts: Ints
    ends: Ints
    spans: Ints

    def terms(self, entries: Ints) -> list[str]:
        spans = self.spans[entries]
        pairs = zip(self.starts[spans].tolist(), self.ends[spans].tolist(), strict=True)
        return [self.text[start:end] for start, end in pairs]


def count_terms(lines: Sequence[str], unit: str) -> TermCounts:
    """Words, with or without their pairs; or sequences of characters, with every digit as 0."""
    text = "".join([f" {line} \n" if line else "\n" for line in lines])
    text = _DIGIT.sub("0", text) if unit == "characters" else _NOT_WORD.sub(" ", text)
    points = _code_points(text)
    line_of = np.concatenate([[0], np.cumsum(points == _BREAK)])
    starts, ends = _sequence_spans(len(points)) if unit == "characters" else _word_spans(points)
    if unit == "words":
        starts, ends = starts.repeat(2)[:-1], ends.repeat(2)[1:]
    within_line = line_of[starts] == line_of[ends]
    starts, ends = starts[within_line], ends[within_line]
    keys = _span_hashes(points, starts, ends) << _PLACE_BITS
    keys |= np.arange(len(keys), dtype=np.uint64)
    keys.sort()
    hashes = keys >> _PLACE_BITS
    spans = (keys - (hashes << _PLACE_BITS)).view(np.int64)
    lines_met = line_of[starts][spans]
    is_edge = np.ones(len(keys) + 1, dtype=bool)
    is_edge[1:-1] = (hashes[1:] != hashes[:-1]) | (lines_met[1:] != lines_met[:-1])
    edges = np.flatnonzero(is_edge)
    first = edges[:-1]
    return TermCounts(
        hashes[first], lines_met[first], edges[1:] - first, text, starts, ends, spans[first]
    )


def hash_terms(joined: str) -> Values:
    """The hash that `count_terms` gives each term of a text in which a line break ends every
    term.
    """
    points = _code_points(joined)
    ends = np.flatnonzero(points == _BREAK)
    return _span_hashes(points, np.concatenate([[0], ends + 1])[:-1], ends)


def _code_points(text: str) -> Values:
    return np.frombuffer(text.encode("utf-32-le", "surrogatepass"), dtype="<u4")


def _word_spans(points: Values) -> tuple[Ints, Ints]:
    in_word = points > _SPACE
    edges = np.flatnonzero(in_word[1:] != in_word[:-1]) + 1
    return edges[0::2], edges[1::2]


def _sequence_spans(length: int) -> tuple[Ints, Ints]:
    starts = np.arange(length)[:, np.newaxis]
    ends = np.minimum(starts + SEQUENCE_LENGTHS, length)
    return starts.repeat(len(SEQUENCE_LENGTHS)), ends.ravel()


def _span_hashes(points: Values, starts: Ints, ends: Ints) -> Values:
    powers = np.full(len(points), _BASE, dtype=np.uint64).cumprod()
    inverses = np.full(len(points), _INVERSE, dtype=np.uint64).cumprod()
    prefixes = np.zeros(len(points) + 1, dtype=np.uint64)
    np.cumsum(powers * (points + np.uint64(1)), out=prefixes[1:])
    hashes: Values = (prefixes[ends] - prefixes[starts]) * inverses[starts]
    hashes ^= hashes >> np.uint64(29)
    hashes *= _MIX
    return hashes >> _PLACE_BITS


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
        start = f'{self.name}: {"letters" if self.unit == "characters" else "word"} "'
        sources = (self.column,)
        kind: Literal["count", "number"] = "count" if self.idf is None else "number"
        return [Feature(f'{start}{term}"', sources, kind) for term in self._joined.split("\n")[:-1]]

    def check(self) -> None:
        require(self.unit in MOST_READ and self.column >= 0 and self.width > 0, "bad vocabulary")
        require(self.idf is None or self.idf.shape == (self.width,), "a term needs a weight")


@storable("spectrum")
class Spectrum(FeatureSource):
    """Dense counts of character sequences, in rows of length 1: the string kernel's features."""

    sequences: BagOfWords

    def apply(self, rows: Rows) -> Floats:
        counts = self.sequences.apply(rows).toarray()
        return np.asarray(counts / np.maximum(np.linalg.norm(counts, axis=1, keepdims=True), 1))

    def describe(self, names: Sequence[str]) -> list[Feature]:
        return self.sequences.describe(names)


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
