"""Grid and random search: no score steers what they try. Methods take turns."""

import itertools
from collections.abc import Iterator
from typing import Any

from surefit.methods.settings import Choice, Setting
from surefit.search.attempt import Proposal
from surefit.search.space import Arm, value_at
from surefit.search.strategies.context import SearchContext, Wishes, take_turns

GRID_POSITIONS = (0.5, 0.15, 0.85)
MOST_REDRAWS = 30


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
