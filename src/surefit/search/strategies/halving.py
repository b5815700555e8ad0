"""Successive halving and Hyperband (Li and others, 2018), with training rows as the resource."""

import dataclasses
import itertools
import math
from collections.abc import Iterable, Iterator

from surefit.search.attempt import Proposal
from surefit.search.strategies.blind import random
from surefit.search.strategies.context import SearchContext, Wishes

THINNING = 3
FEWEST_ROWS = 60
MOST_HALVINGS = 3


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
