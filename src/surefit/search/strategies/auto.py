"""The default strategy: a portfolio first, then more time for the families that earn it."""

import dataclasses
import itertools
from collections.abc import Iterator

from surefit.search.attempt import Proposal
from surefit.search.plan import PLENTIFUL_ROWS
from surefit.search.space import Arm
from surefit.search.strategies.bandit import tune
from surefit.search.strategies.blind import random
from surefit.search.strategies.context import SearchContext, Wishes, take_turns
from surefit.search.strategies.long_run import with_harder_training
from surefit.search.strategies.portfolio import portfolio

SAMPLE_ROWS = 20_000
SAMPLED_CANDIDATES = 6


def auto(context: SearchContext) -> Wishes:
    if not context.arms:
        return "exhausted"
    openings = _named(context) if context.arms[0].named else portfolio(context)
    if context.shape.rows >= PLENTIFUL_ROWS and not (
        context.plan.trials or context.plan.fixed_list
    ):
        yield from _on_a_sample_first(context, list(itertools.islice(openings, SAMPLED_CANDIDATES)))
    return (yield from with_harder_training(context, _open_then_tune(context, openings)))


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

    return take_turns(filter(context.is_new, openings(arm)) for arm in context.arms)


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
