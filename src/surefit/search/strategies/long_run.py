"""What changes once a search has outlasted the span that the portfolio was learnt for.

Its candidates were picked for being quick. From then on it pays more to train the blend's members
harder than to go on down the list with a method that has had its chance.
"""

import dataclasses

from surefit.search.attempt import Proposal
from surefit.search.board import Board
from surefit.search.strategies.context import SearchContext, Wishes

# Of processor time.
PORTFOLIO_SECONDS = 60
LEAST_WEIGHT = 0.15
BUDGET_SHARE = 0.35
# A method has had its chance when it has taken this share of the time so far.
FAIR_CHANCE = 0.25


def is_long(context: SearchContext) -> bool:
    if context.plan.trials or context.plan.fixed_list:
        return False
    return sum(attempt.seconds for attempt in context.board.attempts) > PORTFOLIO_SECONDS


def has_lost(board: Board, method: str) -> bool:
    """Whether the method has had its chance, and has no part in the blend."""
    own = [attempt for attempt in board.attempts if attempt.candidate.method == method]
    if any(attempt in board.weights for attempt in own):
        return False
    spent = sum(attempt.seconds for attempt in own if attempt.status != "running")
    return spent > FAIR_CHANCE * sum(attempt.seconds for attempt in board.attempts)


def with_harder_training(context: SearchContext, wishes: Wishes) -> Wishes:
    """`wishes`, taking turns with costlier versions of the blend's members."""
    while True:
        if is_long(context) and (proposal := _costlier_member(context)):
            yield proposal
        try:
            wish = next(wishes)
        except StopIteration as stop:
            ended: str | None = stop.value
            return ended
        yield wish


def _costlier_member(context: SearchContext) -> Proposal | None:
    weights = context.board.weights
    arms = {arm.method.name: arm for arm in context.arms}
    for attempt in sorted(weights, key=weights.__getitem__, reverse=True):
        changes = attempt.method.costlier(attempt.settings)
        if changes and weights[attempt] >= LEAST_WEIGHT and attempt.share == 1:
            settings = {**attempt.candidate.settings, **changes}
            proposal = arms[attempt.candidate.method].propose(settings, budget_share=BUDGET_SHARE)
            if context.is_new(proposal):
                # Made cheaper to fit the time, it would be the member over again.
                return dataclasses.replace(proposal, fixed=proposal.fixed.union(changes))
    return None
