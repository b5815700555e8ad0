"""Trials outside the search, such as training the chosen candidates again on more rows."""

from collections.abc import Callable, Collection, Mapping

from surefit._execution.executor import Executor
from surefit._execution.trial import FoldResult, Trial
from surefit._search.attempt import Attempt
from surefit._search.costs import in_turn
from surefit._search.scheduler import GRACE, POLL
from surefit._splits import REFIT


def refit(
    counts: Mapping[Attempt, int],
    executor: Executor,
    seed: int,
    seconds: float,
    is_interrupted: Callable[[], bool],
) -> dict[Attempt, list[FoldResult]]:
    """So many fits of each member to all the rows: those that finish in time."""
    trials = [
        (each, Trial(each.candidate, (REFIT,), each.share, each.scored.point, seed + turn))
        for each, turn in in_turn(counts)
    ]
    finished = run_trials([trial for _, trial in trials], executor, seconds, is_interrupted)
    fits: dict[Attempt, list[FoldResult]] = {}
    for attempt, trial in trials:
        if trial.key in finished:
            fits.setdefault(attempt, []).append(finished[trial.key])
    return fits


def run_trials(
    trials: Collection[Trial],
    executor: Executor,
    seconds: float,
    is_interrupted: Callable[[], bool] = bool,
) -> dict[str, FoldResult]:
    """The trials of one fold each that finish in time, by key."""
    for trial in trials:
        executor.submit(trial, seconds=seconds, kill_after=seconds + GRACE)
    awaited = {trial.key for trial in trials}
    finished: dict[str, FoldResult] = {}
    while awaited and not is_interrupted():
        for result in executor.wait(POLL):
            is_whole = result.folds and not result.folds[0].cut_short
            if result.trial.key in awaited and is_whole:
                finished[result.trial.key] = result.folds[0]
            awaited.discard(result.trial.key)
    return finished
