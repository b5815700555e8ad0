"""What a candidate is expected to cost, and how to fit it into the time and memory at hand."""

import dataclasses
import math
from collections import defaultdict
from collections.abc import Mapping
from statistics import median
from typing import Literal, NamedTuple

from surefit._execution.trial import Candidate
from surefit._features.text import MOST_READ
from surefit._models.base import ProblemShape, adjusted
from surefit._models.registry import method_of
from surefit._search.attempt import Attempt, Proposal

# A method that can stop early may start with less time than it wants: this many times less.
ANYTIME_STRETCH = 1.5
FEWEST_ROWS = 500
# The ways of coding text that count sequences of characters.
WITH_CHARACTERS = ("sparse", "reduced")
# As if this much work had met no wait, lest one short trial pass for a busy machine.
LOAD_PRIOR_SECONDS = 0.05


def on_share(shape: ProblemShape, share: float) -> ProblemShape:
    return dataclasses.replace(shape, rows=max(2, round(share * shape.rows)))


def row_seconds(candidate: Candidate, shape: ProblemShape) -> float:
    """Making the features of one row, whether to train on it or to predict it."""
    method, seconds = method_of(candidate.method), 1.5e-8 * shape.width
    if not (shape.texts and method.reads_columns):
        return seconds
    seconds += 2e-5 * shape.texts + 1e-7 * shape.text_length
    settings = method.with_defaults(candidate.settings)
    if adjusted(method.recipe(settings, shape), settings, method.settings).text in WITH_CHARACTERS:
        seconds += 6e-7 * min(shape.text_length, MOST_READ["characters"] * shape.texts)
    return seconds


def declared_seconds(candidate: Candidate, shape: ProblemShape) -> float:
    """One fit: the method's own figure, and the features."""
    method = method_of(candidate.method)
    features = 0.003 + 1.5e-5 * shape.width + shape.rows * row_seconds(candidate, shape)
    return method.seconds(method.with_defaults(candidate.settings), shape) + features


def in_turn(counts: Mapping[Attempt, int]) -> list[tuple[Attempt, int]]:
    """Each member's first refit comes before any second, and the slowest first."""
    turns = [(attempt, turn) for attempt, count in counts.items() for turn in range(count)]
    return sorted(turns, key=lambda each: (each[1], -each[0].refit_seconds))


def seconds_in_turn(counts: Mapping[Attempt, int], slots: int) -> float:
    """When the last of these refits is expected to end."""
    return makespan([attempt.refit_seconds for attempt, _ in in_turn(counts)], slots)


def makespan(fits: list[float], slots: int) -> float:
    """When the last fit ends, if each in turn goes to the first free worker."""
    ends = [0.0] * slots
    for seconds in fits:
        ends[ends.index(min(ends))] += seconds
    return max(ends)


class Refusal(NamedTuple):
    short_of: Literal["time", "memory"]
    reason: str


def too_slow(seconds: float) -> Refusal:
    return Refusal("time", f"a fold would take about {max(seconds, 0.1):,.1f} s, too long")


class CostModel:
    """The methods' own figures, corrected by how long their folds have taken in this run."""

    def __init__(self, shape: ProblemShape, memory: float, validation_rows: int = 0) -> None:
        self._shape, self._memory, self._validation_rows = shape, memory, validation_rows
        self._ratios: dict[str, list[float]] = defaultdict(list)
        self._elapsed = self._worked = LOAD_PRIOR_SECONDS

    def observe(
        self, candidate: Candidate, share: float, seconds: float, *, finished: bool = True
    ) -> None:
        """A fold's time. One that did not finish shows only that a whole one takes longer still."""
        if finished or seconds > self.seconds(candidate, share):
            self._ratios[candidate.method].append(seconds / self._declared(candidate, share))

    def observe_load(self, seconds: float, processor_seconds: float) -> None:
        self._elapsed += seconds
        self._worked += processor_seconds

    def correction(self, method: str) -> float:
        if self._ratios.get(method):
            return median(self._ratios[method][-15:])
        # Waiting for a core slows every method alike. The rest of what other methods show of this
        # machine counts for half, since their figures err too.
        load = max(1.0, self._elapsed / self._worked)
        others = [median(ratios) for ratios in self._ratios.values() if ratios]
        return math.sqrt(load * median(others)) if others else load

    def seconds(self, candidate: Candidate, share: float) -> float:
        """One fold."""
        return self._declared(candidate, share) * self.correction(candidate.method)

    def reading_seconds(self, candidate: Candidate, rows: int) -> float:
        """The least that predicting so many rows will take: their features."""
        return rows * row_seconds(candidate, self._shape) * self.correction(candidate.method)

    def fit_in(self, proposal: Proposal, seconds: float) -> tuple[Candidate, float] | Refusal:
        """A candidate and share of rows that take at most `seconds` a fold; or why none does."""
        candidate, share = proposal.candidate, proposal.share
        method = method_of(candidate.method)
        while self._bytes(candidate, share) > self._memory:
            if not self._can_halve(share):
                needed = self._bytes(candidate, proposal.share) / 1e9
                free = self._memory / 1e9
                return Refusal("memory", f"it needs about {needed:.2g} GB, and has {free:.2g} GB")
            share /= 2
        limit = seconds * (ANYTIME_STRETCH if method.anytime else 1.0)
        while True:
            cheap = self._cheaper(candidate, proposal.fixed, share, seconds)
            if self.seconds(cheap, share) <= limit:
                return cheap, share
            if not proposal.insisted or share / 2 < proposal.least_share:
                return too_slow(self.seconds(cheap, share))
            if not self._can_halve(share):
                return cheap, share
            share /= 2

    def _declared(self, candidate: Candidate, share: float) -> float:
        # A sample of the training rows leaves as many to validate on.
        validating = self._validation_rows * row_seconds(candidate, self._shape)
        return declared_seconds(candidate, on_share(self._shape, share)) + validating

    def _can_halve(self, share: float) -> bool:
        return share / 2 * self._shape.rows >= FEWEST_ROWS

    def _bytes(self, candidate: Candidate, share: float) -> float:
        method = method_of(candidate.method)
        return method.memory(method.with_defaults(candidate.settings), on_share(self._shape, share))

    def _cheaper(
        self, candidate: Candidate, fixed: frozenset[str], share: float, seconds: float
    ) -> Candidate:
        expected = self.seconds(candidate, share)
        if expected <= seconds:
            return candidate
        method, shape = method_of(candidate.method), on_share(self._shape, share)
        settings = method.with_defaults(candidate.settings)
        wanted = method.seconds(settings, shape) * max(seconds, 1e-3) / expected
        changes = method.cheaper(settings, shape, wanted)
        allowed = {name: value for name, value in changes.items() if name not in fixed}
        return Candidate(candidate.method, {**candidate.settings, **allowed})
