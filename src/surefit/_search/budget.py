"""The terms of one search: what candidates cost, and the time to keep back."""

import dataclasses
import math
import time
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from statistics import median
from typing import Literal, NamedTuple

from surefit._execution.trial import Candidate
from surefit._models.base import ProblemShape
from surefit._models.registry import get_method
from surefit._options.groups import BLENDS, DEFAULT_FOLDS, PENALTIES
from surefit._search.attempt import Attempt, Proposal
from surefit._search.board import Board
from surefit._search.ensembling import kept_count

# A method that can stop early may start with less time than it wants: this many times less.
ANYTIME_STRETCH = 1.5
FEWEST_ROWS = 500
# From this many rows one validation split ranks candidates as well as five would.
PLENTIFUL_ROWS = 200_000
MOST_VALIDATION_ROWS = 50_000
SMALL_TABLE_ROWS = 3_000
# The share of all processor time that the folds of one ordinary booster may take.
AFFORDABLE = 0.3
NEGLIGIBLE = 0.04
# Parsing and trimming one fold model.
SECONDS_PER_MODEL = 0.004
BBC_SECONDS_PER_CELL = 7e-5
# A refit sees more rows than a fold, and its time is not known exactly.
REFIT_GROWTH = 1.5
# Once its folds have been timed, only this margin is needed.
REFIT_MARGIN = 1.3
# Fits of each member of a blend on all rows. Their mean makes up for the lost fold average.
FINAL_SEEDS = 2


# What a candidate is expected to cost, and how to fit it into the time and memory at hand.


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


# The terms of one search, and how many folds its table and budget call for.


@dataclass(frozen=True)
class SearchPlan:
    choose: str
    protocol: str
    strategy: str
    seed: int
    # Times are on `time.monotonic`. Under `trials` the budget is infinite.
    started: float
    budget: float
    trials: int | None
    # None leaves the number to the search.
    repeats: int | None
    latency: float | None
    ordered: bool
    # Rows that the chosen predictor must still predict, and all rows over the training rows.
    rows_to_test: int
    growth_at_refit: float
    # Further fits of each chosen candidate, to measure other uses, and the rows they must predict.
    siblings: int = 0
    sibling_rows: int = 0

    @property
    def blends(self) -> bool:
        return self.choose in BLENDS

    @property
    def by_penalty(self) -> bool:
        return self.choose in PENALTIES

    @property
    def fixed_list(self) -> bool:
        """Whether no score may steer what is tried, or for how long."""
        return self.protocol == "bbc"

    @property
    def races(self) -> bool:
        return not (self.fixed_list or self.by_penalty)

    @property
    def keeps_paths(self) -> bool:
        return self.fixed_list or self.choose not in (*BLENDS, "best")

    @property
    def refits(self) -> bool:
        """Whether the chosen candidates are trained again on all the training rows."""
        return (self.ordered or not self.blends) and not self.by_penalty

    def elapsed(self) -> float:
        return time.monotonic() - self.started

    def left(self) -> float:
        return self.budget - self.elapsed()


def fold_counts(whole: ProblemShape, processor_seconds: float) -> tuple[int, int]:
    """How many folds to make and how many of them to run, where the user has not said."""
    if whole.rows >= PLENTIFUL_ROWS:
        return max(10, round(whole.rows / MOST_VALIDATION_ROWS)), 1
    if math.isinf(processor_seconds):
        return DEFAULT_FOLDS, DEFAULT_FOLDS
    share = declared_seconds(Candidate("lightgbm"), on_share(whole, 0.8)) / processor_seconds
    if whole.rows <= SMALL_TABLE_ROWS:
        # Each of more folds trains on more of the few rows there are.
        count = 2 * DEFAULT_FOLDS if 2 * DEFAULT_FOLDS * share < NEGLIGIBLE else DEFAULT_FOLDS
        return count, count
    if DEFAULT_FOLDS * share <= AFFORDABLE:
        return DEFAULT_FOLDS, DEFAULT_FOLDS
    # A few well-trained models beat five starved ones.
    return 10, 2 if 2 * share <= 2 * AFFORDABLE or whole.rows < 20_000 else 1


# The time to keep back for what follows the search: choosing, refitting and testing.


def testing_seconds(attempt: Attempt, board: Board, plan: SearchPlan) -> float:
    """At the weight that it has in the blend of the moment."""
    models = 1 if plan.refits else kept_count(attempt.scored, board.weights.get(attempt, 0.0))
    rows = models * plan.rows_to_test + plan.sibling_rows
    return (models + plan.siblings) * SECONDS_PER_MODEL + 1.2 * attempt.batch_seconds * rows


def refits_per_fold(plan: SearchPlan) -> float:
    """The time of a member's refits, one after another, in units of one fold's."""
    final = plan.growth_at_refit * (plan.protocol == "refit")
    return REFIT_GROWTH * (plan.refits + final) + plan.siblings / 2


def refit_seconds(members: Iterable[Attempt], plan: SearchPlan, slots: int) -> float:
    fits = sorted((REFIT_MARGIN * attempt.refit_seconds for attempt in members), reverse=True)
    final = fits * (FINAL_SEEDS if plan.blends else 1) if plan.protocol == "refit" else []
    return plan.refits * _makespan(fits, slots) + plan.growth_at_refit * _makespan(final, slots)


def _makespan(fits: list[float], slots: int) -> float:
    """When the last fit ends, if each in turn goes to the first free worker."""
    ends = [0.0] * slots
    for seconds in fits:
        ends[ends.index(min(ends))] += seconds
    return max(ends)


def reserve(board: Board, plan: SearchPlan, slots: int) -> float:
    outputs = 1 if board.outputs is None else board.outputs.shape[1]
    cells = min(len(board.objective), 30_000) * (3 + outputs)
    choosing = cells * min(len(board.attempts), 50) * 1e-7
    if plan.keeps_paths:
        choosing = 0.5 + 5 * choosing
    if plan.fixed_list:
        choosing += BBC_SECONDS_PER_CELL * len(board.objective) * outputs
    testing = sum(testing_seconds(attempt, board, plan) for attempt in board.weights)
    intervals = 0.15 + 1.5e-5 * plan.rows_to_test
    # Measuring importance takes up to 3% of the budget, and may run a little past its end.
    intervals += 0.0 if plan.trials else min(0.02 * plan.budget, 5.0)
    siblings = [attempt.fit_seconds for attempt in board.weights for _ in range(plan.siblings)]
    training = refit_seconds(board.weights, plan, slots) + _makespan(siblings, slots)
    return choosing + testing + intervals + training
