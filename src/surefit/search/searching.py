"""Putting a search together: the objective, the strategy, the cost model and the scheduler."""

from collections.abc import Callable, Iterable

from surefit.errors import SurefitError
from surefit.execution.dataset import Dataset
from surefit.execution.executor import Executor
from surefit.execution.trial import Trial
from surefit.search.board import Board
from surefit.search.costs import CostModel
from surefit.search.plan import SearchPlan
from surefit.search.scheduler import Scheduler
from surefit.search.space import Arm
from surefit.search.strategies.context import SearchContext
from surefit.search.strategies.registry import STRATEGIES

USABLE_SHARE_OF_MEMORY = 0.8


def search(
    dataset: Dataset,
    arms: list[Arm],
    board: Board,
    plan: SearchPlan,
    executor: Executor,
    on_change: Callable[[], None],
    is_interrupted: Callable[[], bool],
    earlier: Iterable[Trial] = (),
) -> str:
    """Fills the board, and gives the reason for ending."""
    may_repeat = plan.blends and plan.repeats is None and plan.trials is None and not plan.latency
    context = SearchContext(
        arms, board, plan, dataset.shape, may_repeat and dataset.folds.repeatable
    )
    memory = USABLE_SHARE_OF_MEMORY * executor.memory_per_slot()
    costs = CostModel(dataset.shape, memory)
    wishes = STRATEGIES[plan.strategy](context)
    scheduler = Scheduler(dataset, executor, board, plan, costs, wishes, on_change, is_interrupted)
    ended = scheduler.run(earlier)
    _check_something_worked(board, arms)
    return ended


def _check_something_worked(board: Board, arms: list[Arm]) -> None:
    """The baseline must not pass for the methods that the user named, where all of them failed."""
    others = board.attempts[1:]
    if arms and arms[0].named and others and all(a.status.startswith("failed") for a in others):
        reasons = dict.fromkeys(f"{a.candidate.method} {a.status}" for a in others)
        raise SurefitError(f"{'; '.join(reasons)}. Try other methods or settings.")
