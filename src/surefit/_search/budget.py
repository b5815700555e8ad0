"""The terms of one search: its folds, and the time to keep back for what follows it."""

import math
import time
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from surefit._execution.trial import Candidate
from surefit._models.base import ProblemShape
from surefit._options.groups import BLENDS, DEFAULT_FOLDS, PENALTIES
from surefit._search.attempt import Attempt
from surefit._search.board import Board
from surefit._search.costs import declared_seconds, makespan, on_share, seconds_in_turn
from surefit._search.ensembling import kept_count
from surefit._search.upgrades import UPGRADE_SHARE, upgrade_seconds, upgrades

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
    # Each is summarised for the record.
    columns: int = 0
    # Whether fits to all the training rows replace a blend's fold models, as far as time allows.
    upgrades: bool = False
    has_exposure: bool = False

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


def testing_seconds(attempt: Attempt, weight: float, plan: SearchPlan) -> float:
    models = 1 if plan.refits else kept_count(attempt.scored, weight)
    rows = models * plan.rows_to_test + plan.sibling_rows
    return (models + plan.siblings) * SECONDS_PER_MODEL + 1.2 * attempt.batch_seconds * rows


def refits_per_fold(plan: SearchPlan) -> float:
    """The time of a member's refits, one after another, in units of one fold's."""
    final = plan.growth_at_refit * (plan.protocol == "refit")
    return REFIT_GROWTH * (plan.refits + final) + plan.siblings / 2


def refit_seconds(members: Iterable[Attempt], plan: SearchPlan, slots: int) -> float:
    once = dict.fromkeys(members, 1)
    seeds = FINAL_SEEDS if plan.blends else 1
    final = dict.fromkeys(once, seeds) if plan.protocol == "refit" else {}
    on_training_rows = plan.refits * seconds_in_turn(once, slots)
    return REFIT_MARGIN * (on_training_rows + plan.growth_at_refit * seconds_in_turn(final, slots))


def reserve(board: Board, plan: SearchPlan, slots: int) -> float:
    """The seconds that the search must leave."""
    outputs = 1 if board.outputs is None else board.outputs.shape[1]
    cells = min(len(board.objective), 30_000) * (3 + outputs)
    choosing = cells * min(len(board.attempts), 50) * 1e-7
    if plan.keeps_paths:
        choosing = 0.5 + 5 * choosing
    if plan.fixed_list:
        choosing += BBC_SECONDS_PER_CELL * len(board.objective) * outputs
    weights = board.weights
    # While even the leader is short of time, the search has more use for it.
    can_spare = plan.upgrades and board.leader is not None and board.leader.is_whole
    upgraded = upgrades(weights, UPGRADE_SHARE * plan.budget, slots) if can_spare else {}
    training = refit_seconds(weights, plan, slots) + upgrade_seconds(upgraded, slots)
    return choosing + training + measuring_seconds(weights, plan, slots)


def measuring_seconds(weights: Mapping[Attempt, float], plan: SearchPlan, slots: int) -> float:
    """All that follows the making of the predictor."""
    testing = sum(testing_seconds(attempt, weight, plan) for attempt, weight in weights.items())
    intervals = 0.15 + 1.5e-5 * plan.rows_to_test + 6e-5 * plan.columns
    # Measuring importance takes up to 3% of the budget, and may run a little past its end.
    intervals += 0.0 if plan.trials else min(0.02 * plan.budget, 5.0)
    siblings = [attempt.fit_seconds for attempt in weights for _ in range(plan.siblings)]
    return testing + intervals + makespan(siblings, slots)
