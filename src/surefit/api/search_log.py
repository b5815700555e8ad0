"""From the search's working state to the record's account of it."""

from surefit.methods.shape import ProblemShape
from surefit.record.search_log import LeaderboardEntry, SearchLog
from surefit.search import leaderboard
from surefit.search.attempt import Attempt
from surefit.search.board import Board
from surefit.search.choosing import Selection
from surefit.search.plan import SearchPlan


def log_search(
    board: Board,
    selection: Selection,
    shape: ProblemShape,
    plan: SearchPlan,
    level: float,
    ended: str,
    trace: list[tuple[float, float]],
) -> SearchLog:
    attempts = leaderboard.ranked(board)
    plausible = leaderboard.not_shown_worse(board, level, plan.seed)
    simpler = leaderboard.much_simpler(board, plausible, shape)

    def entry(attempt: Attempt) -> LeaderboardEntry:
        cv, low, high = attempt.partial_cv, None, None
        if attempt.score is not None:
            cv, low, high = leaderboard.cv_with_interval(attempt, board.objective, level)
        return LeaderboardEntry(
            method=attempt.candidate.method,
            settings=leaderboard.shown_settings(attempt),
            status=attempt.status,
            cv=cv,
            low=low,
            high=high,
            could_be_best=attempt in plausible,
            weight=selection.weights.get(attempt, 0.0),
            seconds=attempt.seconds,
            predict_seconds=attempt.predict_seconds if attempt.score else None,
            complexity=leaderboard.complexity(attempt, shape) if attempt.score else None,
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
