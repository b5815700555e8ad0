"""The time to keep back for what follows the search: choosing, refitting and testing."""

from collections.abc import Iterable

from surefit.search.attempt import Attempt
from surefit.search.board import Board
from surefit.search.plan import SearchPlan
from surefit.search.thinning import kept_count

# Parsing and trimming one fold model.
SECONDS_PER_MODEL = 0.004
BBC_SECONDS_PER_CELL = 7e-5
# A refit sees more rows than a fold, and its time is not known exactly.
REFIT_GROWTH = 1.5
# Once its folds have been timed, only this margin is needed.
REFIT_MARGIN = 1.3
# Fits of each member of a blend on all rows. Their mean makes up for the lost fold average.
FINAL_SEEDS = 2


def testing_seconds(attempt: Attempt, board: Board, plan: SearchPlan) -> float:
    """At the weight that it has in the blend of the moment."""
    models = 1 if plan.refits else kept_count(attempt.scored, board.weights.get(attempt, 0.0))
    return models * (SECONDS_PER_MODEL + 1.2 * attempt.batch_seconds * plan.rows_to_test)


def refits_per_fold(plan: SearchPlan) -> float:
    """The time of a member's refits, one after another, in units of one fold's."""
    final = plan.growth_at_refit * (plan.protocol == "refit")
    return REFIT_GROWTH * (plan.refits + final)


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
    return choosing + testing + intervals + refit_seconds(board.weights, plan, slots)
