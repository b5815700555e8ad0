"""The terms of one search, and how many folds its table and budget call for."""

import math
import time
from dataclasses import dataclass

from surefit.execution.trial import Candidate
from surefit.methods.shape import ProblemShape
from surefit.options.groups import BLENDS, DEFAULT_FOLDS, PENALTIES
from surefit.search.costs import declared_seconds, on_share

# From this many rows one validation split ranks candidates as well as five would.
PLENTIFUL_ROWS = 200_000
MOST_VALIDATION_ROWS = 50_000
SMALL_TABLE_ROWS = 3_000
# The share of all processor time that the folds of one ordinary booster may take.
AFFORDABLE = 0.3
NEGLIGIBLE = 0.04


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
