"""What a candidate is expected to cost, and how to fit it into the time and memory at hand."""

import dataclasses
import math
from collections import defaultdict
from statistics import median
from typing import Literal, NamedTuple

from surefit._execution.trial import Candidate
from surefit._models.base import ProblemShape
from surefit._models.registry import get_method
from surefit._search.attempt import Proposal

# A method that can stop early may start with less time than it wants: this many times less.
ANYTIME_STRETCH = 1.5
FEWEST_ROWS = 500


def on_share(shape: ProblemShape, share: float) -> ProblemShape:
    return dataclasses.replace(shape, rows=max(2, round(share * shape.rows)))


def declared_seconds(candidate: Candidate, shape: ProblemShape) -> float:
    """One fold: the method's own figure, and the features."""
    method = get_method(candidate.method)
    features = 0.003 + shape.rows * (1.5e-8 * shape.width + 4e-5 * shape.texts)
    return method.seconds(method.with_defaults(candidate.settings), shape) + features


class Refusal(NamedTuple):
    short_of: Literal["time", "memory"]
    reason: str


class CostModel:
    """The methods' own figures, corrected by how long their folds have taken in this run."""

    def __init__(self, shape: ProblemShape, memory: float) -> None:
        self._shape, self._memory = shape, memory
        self._ratios: dict[str, list[float]] = defaultdict(list)

    def observe(self, candidate: Candidate, share: float, seconds: float) -> None:
        declared = declared_seconds(candidate, on_share(self._shape, share))
        self._ratios[candidate.method].append(seconds / declared)

    def correction(self, method: str) -> float:
        if self._ratios.get(method):
            return median(self._ratios[method][-15:])
        # What other methods show of this machine counts for half, since their figures err too.
        others = [median(ratios) for ratios in self._ratios.values() if ratios]
        return math.sqrt(median(others)) if others else 1.0

    def seconds(self, candidate: Candidate, share: float) -> float:
        declared = declared_seconds(candidate, on_share(self._shape, share))
        return declared * self.correction(candidate.method)

    def fit_in(self, proposal: Proposal, seconds: float) -> tuple[Candidate, float] | Refusal:
        """A candidate and share of rows that take at most `seconds` a fold; or why none does."""
        candidate, share = proposal.candidate, proposal.share
        method = get_method(candidate.method)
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
            if not proposal.insisted:
                needed = self.seconds(cheap, share)
                return Refusal(
                    "time", f"a fold would take about {max(needed, 0.1):,.1f} s, too long"
                )
            if not self._can_halve(share):
                return cheap, share
            share /= 2

    def _can_halve(self, share: float) -> bool:
        return share / 2 * self._shape.rows >= FEWEST_ROWS

    def _bytes(self, candidate: Candidate, share: float) -> float:
        method = get_method(candidate.method)
        return method.memory(method.with_defaults(candidate.settings), on_share(self._shape, share))

    def _cheaper(
        self, candidate: Candidate, fixed: frozenset[str], share: float, seconds: float
    ) -> Candidate:
        expected = self.seconds(candidate, share)
        if expected <= seconds:
            return candidate
        method, shape = get_method(candidate.method), on_share(self._shape, share)
        settings = method.with_defaults(candidate.settings)
        wanted = method.seconds(settings, shape) * max(seconds, 1e-3) / expected
        changes = method.cheaper(settings, shape, wanted)
        allowed = {name: value for name, value in changes.items() if name not in fixed}
        return Candidate(candidate.method, {**candidate.settings, **allowed})
