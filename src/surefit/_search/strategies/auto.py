"""The default strategy: a portfolio first, then more time for the families that earn it."""

import dataclasses
import itertools
from collections.abc import Iterator

from surefit._search.attempt import Proposal
from surefit._search.board import Board
from surefit._search.budget import PLENTIFUL_ROWS
from surefit._search.space import Arm
from surefit._search.strategies.base import SearchContext, Wishes, take_turns
from surefit._search.strategies.portfolio import candidates, order_for
from surefit._search.strategies.sampling import random
from surefit._search.strategies.tuning import tune

# Of processor time.
PORTFOLIO_SECONDS = 60
LEAST_WEIGHT = 0.15
BUDGET_SHARE = 0.35
# A method has had its chance when it has taken this share of the time so far.
FAIR_CHANCE = 0.25
# A leader that was short of time gets a second try, if that gives it this many times as much.
SECOND_TRY_GROWTH = 3
SAMPLE_ROWS = 20_000
SAMPLED_CANDIDATES = 6


def auto(context: SearchContext) -> Wishes:
    if not context.arms:
        return "exhausted"
    openings = _named(context)
    if not all(arm.named for arm in context.arms):
        openings = itertools.chain(openings, portfolio(context))
    if context.shape.rows >= PLENTIFUL_ROWS and not (
        context.plan.trials or context.plan.fixed_list
    ):
        yield from _on_a_sample_first(context, list(itertools.islice(openings, SAMPLED_CANDIDATES)))
    return (yield from with_harder_training(context, _open_then_tune(context, openings)))


def is_long(context: SearchContext) -> bool:
    """Whether the search has outlasted the span for which the portfolio's quick candidates suit."""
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
        if proposal := _starved_leader(context):
            yield proposal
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


def _starved_leader(context: SearchContext) -> Proposal | None:
    """The best of the opening candidates again, where it won on a sample or unfinished."""
    board, plan, leader = context.board, context.plan, context.board.leader
    if plan.trials or plan.fixed_list or leader is None or context.arms[0].named:
        return None
    is_starved = leader.share < leader.proposal.share or leader.status == "cut short"
    has_room = SECOND_TRY_GROWTH * leader.seconds < BUDGET_SHARE * plan.budget * context.slots
    least_share = leader.share * (1 if leader.status == "cut short" else 2)
    again = dataclasses.replace(leader.proposal, budget_share=BUDGET_SHARE, least_share=least_share)
    if not (leader.proposal.insisted and is_starved and has_room and context.is_new(again)):
        return None
    listed = (_proposal(context, name) for name in order_for(context.shape))
    openers = [board.attempt_at(each) for each in listed if each and each.insisted]
    return again if all(each and each.status != "running" for each in openers) else None


def portfolio(context: SearchContext) -> Iterator[Proposal]:
    for name in order_for(context.shape):
        proposal = _proposal(context, name)
        if proposal and not (
            is_long(context) and has_lost(context.board, proposal.candidate.method)
        ):
            yield proposal


def _proposal(context: SearchContext, name: str) -> Proposal | None:
    """None where the method of this candidate of the portfolio may not be tried."""
    entry = candidates()[name]
    arm = next((arm for arm in context.arms if arm.method.name == entry["method"]), None)
    how = {"budget_share": entry["budget_share"], "insisted": entry.get("insisted", False)}
    return arm.propose(entry["settings"], **how) if arm else None


def _open_then_tune(context: SearchContext, openings: Iterator[Proposal]) -> Wishes:
    yield from openings
    if context.plan.fixed_list:
        return (yield from random(context))
    return (yield from tune(context))


def _named(context: SearchContext) -> Iterator[Proposal]:
    """Whatever the user listed gets a full try. The methods' other starts may be raced."""

    def openings(arm: Arm) -> Iterator[Proposal]:
        for count, settings in enumerate(arm.openings()):
            opening = context.opening(arm, settings)
            is_asked_for = count < len(arm.combinations())
            yield dataclasses.replace(opening, raced=not is_asked_for, insisted=is_asked_for)

    named = (arm for arm in context.arms if arm.named)
    return take_turns(filter(context.is_new, openings(arm)) for arm in named)


def _on_a_sample_first(context: SearchContext, entrants: list[Proposal]) -> Wishes:
    """On a large table a sample shows, at little cost, which candidates deserve all the rows."""
    share = float(f"{SAMPLE_ROWS / context.shape.rows:.1g}")
    rung = [dataclasses.replace(p, share=share, budget_share=0.04) for p in entrants]
    yield from rung
    ranked = yield from context.finished(rung)
    # The best of each method goes first, since methods gain unequally from more rows.
    leaders = {attempt.candidate.method: attempt for attempt in reversed(ranked)}
    promoted = [attempt for attempt in ranked if attempt in leaders.values()][:2]
    for attempt in [*promoted, *(each for each in ranked[:3] if each not in promoted)]:
        yield dataclasses.replace(attempt.proposal, share=1.0, budget_share=0.4, insisted=True)
    return None
