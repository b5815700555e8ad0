"""Strategies that draw settings: grid, random, halving and Hyperband."""

import dataclasses
import itertools
import math
from collections.abc import Iterable, Iterator
from typing import Any

from surefit._models.base import Choice, Setting
from surefit._search.attempt import Proposal
from surefit._search.space import Arm, value_at
from surefit._search.strategies.base import SearchContext, Wishes, take_turns

GRID_POSITIONS = (0.5, 0.15, 0.85)
MOST_REDRAWS = 30
THINNING = 3
FEWEST_ROWS = 60
MOST_HALVINGS = 3


# Grid and random search: no score steers what they try. Methods take turns.


def grid(context: SearchContext) -> Wishes:
    """The user's lists where there are any; otherwise three values of each setting."""
    yield from take_turns(_grid(context, arm) for arm in context.arms)
    return "exhausted"


def random(context: SearchContext) -> Wishes:
    yield from take_turns(_draws(context, arm) for arm in context.arms)
    return "exhausted"


def _levels(setting: Setting) -> tuple[Any, ...]:
    if isinstance(setting, Choice):
        return setting.values
    return tuple(dict.fromkeys(value_at(setting, position) for position in GRID_POSITIONS))


def _grid(context: SearchContext, arm: Arm) -> Iterator[Proposal]:
    axes = {n: _levels(s) for n, s in arm.free.items() if not arm.listed or n in arm.listed}
    for count, values in enumerate(itertools.product(*axes.values())):
        settings = dict(zip(axes, values, strict=True))
        yield context.opening(arm, settings) if arm.listed or not count else arm.propose(settings)


def _draws(context: SearchContext, arm: Arm) -> Iterator[Proposal]:
    yield context.opening(arm, context.random_settings(arm))
    while True:
        draws = (arm.propose(context.random_settings(arm)) for _ in range(MOST_REDRAWS))
        proposal = next(filter(context.is_new, draws), None)
        if proposal is None:
            return
        yield proposal


# Successive halving and Hyperband (Li and others, 2018), with training rows as the resource.


def halving(context: SearchContext) -> Wishes:
    return _brackets(context, itertools.repeat(_depth(context)))


def hyperband(context: SearchContext) -> Wishes:
    """Brackets of every depth in turn, since it is not known how few rows still rank well."""
    return _brackets(context, itertools.cycle(range(_depth(context), -1, -1)))


def promote(context: SearchContext, entrants: list[Proposal], shares: Iterable[float]) -> Wishes:
    """Tries the entrants on the first share of the rows, the best third on the next, and so on."""
    for share in shares:
        rung = [dataclasses.replace(p, share=share, raced=share >= 1) for p in entrants]
        yield from rung
        ranked = yield from context.finished(rung)
        entrants = [attempt.proposal for attempt in ranked[: math.ceil(len(rung) / THINNING)]]
    return None


def _depth(context: SearchContext) -> int:
    """As deep as the rows allow, and shallow enough for a count of trials to reach all rows."""
    depth = min(MOST_HALVINGS, int(math.log(max(1, context.shape.rows / FEWEST_ROWS), THINNING)))
    while sum(THINNING**rung for rung in range(depth + 1)) > (context.plan.trials or math.inf):
        depth -= 1
    return depth


def _brackets(context: SearchContext, depths: Iterator[int]) -> Wishes:
    seen: set[str] = set()
    fresh = _until_repeating(random(context), seen)
    for depth in depths:
        entrants = list(itertools.islice(fresh, THINNING**depth))
        if not entrants:
            break
        shares = [round(THINNING**-rung, 4) for rung in range(depth, -1, -1)]
        yield from promote(context, entrants, map(float, shares))
    return "exhausted"


def _until_repeating(wishes: Wishes, seen: set[str]) -> Iterator[Proposal]:
    repeats = 0
    for wish in wishes:
        if isinstance(wish, Proposal) and wish.key not in seen:
            seen.add(wish.key)
            repeats = 0
            yield wish
        elif (repeats := repeats + 1) > 100:
            return
