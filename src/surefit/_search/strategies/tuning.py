"""Spending spare time: methods are the arms, and each gets time in step with its worth."""

import itertools

from surefit._models.base import Choice, Settings
from surefit._search.attempt import Attempt, Proposal, Repeat
from surefit._search.board import Board
from surefit._search.space import Arm, draw, position_of, value_at
from surefit._search.strategies.base import SearchContext, Wishes

# Of every so many steps, one repeats a member's folds, and one tries a method not yet tried.
REPEAT_EVERY = 3
NEWCOMER_EVERY = 5
MOST_MODELS_PER_MEMBER = 20
MOST_REDRAWS = 30
STEP = 0.25
# The search has converged when the later half of it, and at least so many candidates, gained less.
PATIENCE = 40
WORTHWHILE_GAIN = 1e-3


def tune(context: SearchContext) -> Wishes:
    board, arms = context.board, list(context.arms)
    tried = {attempt.candidate.method for attempt in board.attempts}
    newcomers = [arm for arm in arms if arm.method.name not in tried]
    for step in itertools.count(1):
        if context.plan.trials is None and has_converged(board):
            return "converged"
        if context.may_repeat and step % REPEAT_EVERY == 0 and (repeat := _repeat(board)):
            yield repeat
            continue
        known = [arm for arm in arms if arm not in newcomers]
        if newcomers and (step % NEWCOMER_EVERY == 0 or not known):
            arm = newcomers.pop(0)
            yield arm.propose(next(arm.openings()), budget_share=0.03)
            continue
        if not known:
            break
        arm = _next_arm(context, known)
        proposal = _variation(context, arm)
        if proposal is None:
            arms.remove(arm)
        else:
            yield proposal
    return "exhausted"


def has_converged(board: Board) -> bool:
    finished = sum(attempt.status != "running" for attempt in board.attempts)
    since = finished - max(PATIENCE, finished // 2)
    earlier = [loss for count, loss in board.history if count <= since]
    return bool(earlier) and board.history[-1][1] >= (1 - WORTHWHILE_GAIN) * min(earlier)


def _attempts(board: Board, arm: Arm) -> list[Attempt]:
    return [attempt for attempt in board.by_proposal.values() if attempt.method is arm.method]


def _next_arm(context: SearchContext, arms: list[Arm]) -> Arm:
    board = context.board
    if arms[0].named and context.plan.trials:
        return min(arms, key=lambda arm: len(_attempts(board, arm)))
    usable = board.usable()
    best, typical = usable[0].scored.guide, sum(a.effort for a in board.attempts) / len(usable)

    def promise(arm: Arm) -> float:
        attempts = _attempts(board, arm)
        weight = sum(board.weights.get(attempt, 0.0) for attempt in attempts)
        own_best = min((a.scored.guide for a in attempts if a.usable), default=float("inf"))
        closeness = min(1.0, (best + 1e-300) / (own_best + 1e-300)) ** 20
        # Each try counts for something, or a nearly free method would be tried without end.
        spent = sum(max(attempt.effort, 0.3 * typical) for attempt in attempts) + typical
        return (weight + 0.15 * closeness + 0.003) / spent

    return max(arms, key=promise)


def _variation(context: SearchContext, arm: Arm) -> Proposal | None:
    """New settings near those of one of the method's best candidates."""
    board, rng = context.board, context.rng
    ranked = [attempt for attempt in board.usable() if attempt.method is arm.method]
    parents = [attempt for attempt in ranked if attempt in board.weights] + ranked[:2]
    for opening in arm.openings():
        if context.is_new(arm.propose(opening)) and rng.random() < 0.3:
            return arm.propose(opening, budget_share=0.2)
    for _ in range(MOST_REDRAWS if arm.free else 0):
        start = parents[rng.integers(len(parents))].candidate.settings if parents else {}
        proposal = arm.propose(_mutated(context, arm, start), budget_share=0.2)
        if context.is_new(proposal):
            return proposal
    return None


def _mutated(context: SearchContext, arm: Arm, start: Settings) -> Settings:
    rng, free, settings = context.rng, arm.free, dict(start)
    for name in rng.permutation(list(free))[: rng.integers(1, 4) + len(free) // 4].tolist():
        setting = free[name]
        if isinstance(setting, Choice):
            settings[name] = draw(setting, rng)
        else:
            position = position_of(setting, settings.get(name, setting.default))
            settings[name] = value_at(setting, position + STEP * rng.standard_normal())
    return settings


def _repeat(board: Board) -> Repeat | None:
    """The member whose score, if it rested on more rounds of folds, would steady the blend most."""
    idle = [
        attempt
        for attempt in board.weights
        if attempt.method.reads_columns
        and attempt.repeats == len(attempt.scored.rounds)
        and len(attempt.scored.predictors) < MOST_MODELS_PER_MEMBER
        and board.weights[attempt] / attempt.repeats >= 0.12
    ]
    return Repeat(max(idle, key=lambda a: board.weights[a] / a.repeats)) if idle else None
