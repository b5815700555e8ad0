"""Counting the words and character sequences of many texts without a Python loop over terms.

The texts are joined into one array of code points. Each term is a span of it, whose hash is a
difference of two prefix sums; one sort then groups equal terms. Hashes are never stored.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from surefit.arrays import Ints, Values

# Only the start of a long text is read: so many characters for words, and for sequences.
MOST_READ = {"words": 20_000, "characters": 1_000}
SEQUENCE_LENGTHS = (2, 3, 4)
# Characters in one batch. A term's number within the batch must fit in `_PLACE_BITS`.
BATCH = 2_000_000
_PLACE_BITS = np.uint64(23)
_BASE = 0x9E3779B97F4A7C15
_INVERSE = pow(_BASE, -1, 2**64)
_MIX = np.uint64(0xD6E8FEB86659FD93)
_NOT_WORD = re.compile(r"[^\w\n]+")
_DIGIT = re.compile(r"\d")
_BREAK, _SPACE = ord("\n"), ord(" ")


def normalise(texts: Values, unit: str) -> list[str]:
    """Lower case, with single spaces and no line break. Missing text is empty."""
    most = MOST_READ[unit]
    return [" ".join(text[:most].lower().split()) if text else "" for text in texts.tolist()]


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
    """Words and pairs of words; or sequences of characters, in which every digit reads as 0."""
    text = "".join([f" {line} \n" if line else "\n" for line in lines])
    text = _NOT_WORD.sub(" ", text) if unit == "words" else _DIGIT.sub("0", text)
    points = _code_points(text)
    line_of = np.concatenate([[0], np.cumsum(points == _BREAK)])
    starts, ends = _word_spans(points) if unit == "words" else _sequence_spans(len(points))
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
    starts, ends = edges[0::2], edges[1::2]
    return starts.repeat(2)[:-1], ends.repeat(2)[1:]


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
