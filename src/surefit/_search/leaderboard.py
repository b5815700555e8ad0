"""The board as plain data: a row for each candidate."""

from statistics import NormalDist
from typing import Any

import numpy as np

from surefit._models.base import ProblemShape
from surefit._record.run import LeaderboardEntry, SearchLog
from surefit._search.attempt import Attempt
from surefit._search.board import Board
from surefit._search.budget import SearchPlan
from surefit._search.costs import on_share
from surefit._search.scoring import Objective, mean_row_losses
from surefit._search.selection import Selection
from surefit.stats._best_set import could_be_best

MOST_COMPARED = 80
MUCH_SIMPLER = 10


def ranked(board: Board) -> list[Attempt]:
    """The usable candidates, best first, then those stopped early, then the rest."""
    usable = board.usable()
    others = [attempt for attempt in board.attempts if not attempt.usable]
    return usable + sorted(others, key=lambda attempt: attempt.partial_cv is None)


def not_shown_worse(board: Board, level: float, seed: int) -> set[Attempt]:
    usable, objective = board.usable(), board.objective
    firsts = {attempt.candidate.method: attempt for attempt in reversed(usable)}
    compared = [a for i, a in enumerate(usable) if i < MOST_COMPARED or a in firsts.values()]
    losses = np.column_stack([mean_row_losses(attempt.scored, objective) for attempt in compared])
    outcomes = objective.outcomes
    kept = could_be_best(losses, objective.weight, outcomes.group, outcomes.ordered, level, seed)
    # Under a metric with no per-row loss the test runs on another, whose leader may differ.
    return {usable[0], *(attempt for attempt, keep in zip(compared, kept, strict=True) if keep)}


def complexity(attempt: Attempt, shape: ProblemShape) -> float:
    shape = on_share(shape, attempt.share)
    return float(attempt.method.complexity(attempt.settings, attempt.scored.setting, shape))


def much_simpler(board: Board, plausible: set[Attempt], shape: ProblemShape) -> Attempt | None:
    leader, *others = (attempt for attempt in board.usable() if attempt in plausible)
    simplest = min(others, key=lambda attempt: complexity(attempt, shape), default=None)
    if simplest is None or simplest.method is leader.method:
        return None
    return (
        simplest if MUCH_SIMPLER * complexity(simplest, shape) < complexity(leader, shape) else None
    )


def shown_settings(attempt: Attempt) -> dict[str, Any]:
    settings = dict(attempt.candidate.settings)
    if (name := attempt.method.path_setting) and attempt.score is not None:
        value = attempt.score.setting
        settings[name] = int(value) if value.is_integer() else float(f"{value:.4g}")
    if attempt.share < 1:
        settings["share_of_rows"] = attempt.share
    return settings


def cv_with_interval(attempt: Attempt, objective: Objective, level: float) -> tuple[float, ...]:
    """The metric out of fold, and the ends of the interval that takes rows to be independent."""
    judged = [objective.judged(outputs) for outputs in attempt.scored.rounds]
    value = float(np.mean([objective.metric.value(outcomes) for outcomes in judged]))
    if not np.isfinite(value):
        return (value,) * 3
    margin = NormalDist().inv_cdf((1 + level) / 2) * objective.metric.linearised(judged[0]).error
    least, most = objective.metric.limits(judged[0])
    return value, max(least, value - margin), min(most, value + margin)


def log_search(
    board: Board,
    selection: Selection,
    shape: ProblemShape,
    plan: SearchPlan,
    level: float,
    ended: str,
    trace: list[tuple[float, float]],
) -> SearchLog:
    attempts = ranked(board)
    plausible = not_shown_worse(board, level, plan.seed)
    simpler = much_simpler(board, plausible, shape)

    def entry(attempt: Attempt) -> LeaderboardEntry:
        cv, low, high = attempt.partial_cv, None, None
        if attempt.score is not None:
            cv, low, high = cv_with_interval(attempt, board.objective, level)
        return LeaderboardEntry(
            method=attempt.candidate.method,
            settings=shown_settings(attempt),
            status=attempt.status,
            cv=cv,
            low=low,
            high=high,
            could_be_best=attempt in plausible,
            weight=selection.weights.get(attempt, 0.0),
            seconds=attempt.seconds,
            predict_seconds=attempt.predict_seconds if attempt.score else None,
            complexity=complexity(attempt, shape) if attempt.score else None,
            criterion=attempt.criterion,
        )

    links = [selection.last, *(attempt.scored.link for attempt in selection.weights)]
    return SearchLog(
        entries=tuple(map(entry, attempts)),
        choose=plan.choose,
        progress=tuple(trace),
        ended=ended,
        calibrated=bool(shape.classes) and any(links),
        simpler=attempts.index(simpler) if simpler and plan.choose != "simplest" else None,
    )
