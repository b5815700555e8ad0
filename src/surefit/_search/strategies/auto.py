"""The default strategy: a portfolio first, then more time for the families that earn it."""

import dataclasses
import itertools
import json
import math
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from importlib.resources import files
from typing import Any

from surefit._models.base import Choice, ProblemShape, Settings
from surefit._search.attempt import Attempt, Proposal, Repeat
from surefit._search.board import Board
from surefit._search.budget import PLENTIFUL_ROWS
from surefit._search.space import Arm, draw, position_of, value_at
from surefit._search.strategies.base import SearchContext, Wishes, take_turns
from surefit._search.strategies.sampling import random

# Of every so many steps, one repeats a member's folds, and one tries a method not yet tried.
REPEAT_EVERY = 3
NEWCOMER_EVERY = 5
MOST_MODELS_PER_MEMBER = 20
MOST_REDRAWS = 30
STEP = 0.25
# The search has converged when the later half of it, and at least so many candidates, gained less.
PATIENCE = 40
WORTHWHILE_GAIN = 1e-3
# Of processor time.
PORTFOLIO_SECONDS = 60
LEAST_WEIGHT = 0.15
BUDGET_SHARE = 0.35
# A method has had its chance when it has taken this share of the time so far.
FAIR_CHANCE = 0.25
# The most rows in a training fold, for each size of table.
SIZES = {"small": 2_000, "medium": 9_000, "large": float("inf")}
MOSTLY_CODED = 0.3
# A signal is simple where the flexible gauge's loss is at least this share of the rigid one's.
SIMPLE_FROM = 0.8
SAMPLE_ROWS = 20_000
SAMPLED_CANDIDATES = 6


# Spending spare time: methods are the arms, and each gets time in step with its worth.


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


# What changes once a search has outlasted the span that the portfolio was learnt for.
#
# Its candidates were picked for being quick. From then on it pays more to train the blend's members
# harder than to go on down the list with a method that has had its chance.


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


# The candidates to try first on a table, in order. They are data.
#
# candidates.json gives each one's method, settings, most share of the budget, and the ranges that a
# table's `ProblemShape` must meet. orders.json, which benchmarks/portfolio.py learns, orders them
# for each kind of table. A candidate with a "place" is not learnt: it goes there in every order.
#
# The kind rests on the table's shape, and on the first scores of the methods marked as a "gauge".


@cache
def candidates() -> dict[str, dict[str, Any]]:
    return _read("candidates.json")


@cache
def orders() -> dict[str, list[str]]:
    return _read("orders.json")


def kind_of(shape: ProblemShape, losses: Mapping[str, float]) -> str:
    """`losses` are those known so far, by method. Until they tell, a signal is taken as complex."""
    size = next(name for name, most in SIZES.items() if shape.rows <= most)
    columns = "coded" if shape.coded > MOSTLY_CODED * shape.columns else "numeric"
    gauges = {e["gauge"]: e["method"] for e in candidates().values() if "gauge" in e}
    flexible, rigid = (losses.get(gauges[role], math.nan) for role in ("flexible", "rigid"))
    is_simple = flexible >= SIMPLE_FROM * rigid
    return f"{shape.task} {size} {columns} {'simple' if is_simple else 'complex'}"


def applies(entry: dict[str, Any], shape: ProblemShape) -> bool:
    return all(
        (low is None or low <= getattr(shape, name))
        and (high is None or getattr(shape, name) <= high)
        for name, (low, high) in entry.get("when", {}).items()
    )


def with_placed(learnt: Sequence[str], shape: ProblemShape) -> list[str]:
    """The whole order for a table: what applies of a learnt order, and of the placed candidates."""
    entries = {name: entry for name, entry in candidates().items() if applies(entry, shape)}
    places = {name: entry["place"] for name, entry in entries.items() if "place" in entry}
    places |= {name: 1.5 + rank for rank, name in enumerate(n for n in learnt if n in entries)}
    return sorted(places, key=places.__getitem__)


def portfolio(context: SearchContext) -> Iterator[Proposal]:
    arms = {arm.method.name: arm for arm in context.arms}
    offered: set[str] = set()
    while waiting := [name for name in _order(context) if name not in offered]:
        offered.add(waiting[0])
        entry = candidates()[waiting[0]]
        is_spent = is_long(context) and has_lost(context.board, entry["method"])
        if entry["method"] in arms and not is_spent:
            yield arms[entry["method"]].propose(
                entry["settings"],
                budget_share=entry["budget_share"],
                insisted=entry.get("insisted", False),
            )


def _order(context: SearchContext) -> list[str]:
    scored = [] if context.plan.fixed_list else [a for a in context.board.attempts if a.usable]
    firsts = {attempt.candidate.method: attempt.scored.guide for attempt in reversed(scored)}
    return with_placed(orders()[kind_of(context.shape, firsts)], context.shape)


def _read(name: str) -> dict[str, Any]:
    content: dict[str, Any] = json.loads(files(__package__).joinpath(name).read_bytes())
    return content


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
