"""Strategies that steer each method's settings by its scores: Bayesian and evolutionary.

A point has a coordinate from 0 to 1 for each free setting. A choice splits that range evenly.
"""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from surefit._models.base import Choice, Setting
from surefit._search.attempt import Proposal
from surefit._search.space import Arm, value_at
from surefit._search.strategies.base import SearchContext, Wishes, take_turns
from surefit._utils.arrays import Floats

RANDOM_STARTS = 5
GOOD_SHARE = 0.25
DRAWS = 24
POPULATION = 6
MOST_REPEATS_IN_A_ROW = 15
# From the points tried so far, best first, the next one.
Sampler = Callable[[Floats, np.random.Generator], Floats]


def bayes(context: SearchContext) -> Wishes:
    yield from take_turns(_proposals(context, arm, parzen_point) for arm in context.arms)
    return "exhausted"


def evolution(context: SearchContext) -> Wishes:
    yield from take_turns(_proposals(context, arm, offspring) for arm in context.arms)
    return "exhausted"


def parzen_point(ranked: Floats, rng: np.random.Generator) -> Floats:
    """The draw that is likeliest under the good points, against the rest (Bergstra, 2011)."""
    good, rest = np.split(ranked, [max(2, round(GOOD_SHARE * len(ranked)))])
    width = 0.5 / np.sqrt(len(ranked))
    draws = good[rng.integers(len(good), size=DRAWS)]
    draws = np.clip(draws + width * rng.standard_normal(draws.shape), 0, 1)

    def log_density(points: Floats) -> Floats:
        bumps = np.exp(-0.5 * np.square((draws[:, None] - points) / width)) / (2.5 * width)
        # The 1 is a uniform prior, which counts as one point.
        return np.asarray(np.log((1 + bumps.sum(axis=1)) / (1 + len(points))).sum(axis=1))

    return np.asarray(draws[np.argmax(log_density(good) - log_density(rest))])


def offspring(ranked: Floats, rng: np.random.Generator) -> Floats:
    """Two tournaments among the best points, uniform crossover, and about one mutation."""
    size = ranked.shape[1]
    parents = ranked[rng.integers(min(POPULATION, len(ranked)), size=(2, 2)).min(axis=1)]
    child = np.where(rng.random(size) < 0.5, *parents)
    mutated = np.clip(child + 0.3 * rng.standard_normal(size), 0, 1)
    return np.asarray(np.where(rng.random(size) < 1 / size, mutated, child))


def _proposals(context: SearchContext, arm: Arm, sampler: Sampler) -> Iterator[Proposal]:
    yield context.opening(arm, next(arm.openings()))
    tried: list[tuple[Proposal, Floats]] = []
    free, repeats = arm.free, 0
    while free and repeats < MOST_REPEATS_IN_A_ROW:
        ranked = _ranked(context, tried)
        if len(ranked) < RANDOM_STARTS or repeats > MOST_REPEATS_IN_A_ROW / 2:
            point: Floats = context.rng.random(len(free))
        else:
            point = sampler(np.array(ranked), context.rng)
        places = zip(free.items(), point.tolist(), strict=True)
        proposal = arm.propose({name: _value(setting, place) for (name, setting), place in places})
        repeats = 0 if context.is_new(proposal) else repeats + 1
        if not repeats:
            tried.append((proposal, point))
            yield proposal


def _ranked(context: SearchContext, tried: list[tuple[Proposal, Floats]]) -> list[Floats]:
    """The points that have finished. One that was not scored counts as the worst."""
    finished = []
    for proposal, point in tried:
        attempt = context.board.attempt_at(proposal)
        if attempt is None or attempt.status != "running":
            finished.append((attempt.scored.loss if attempt and attempt.usable else np.inf, point))
    return [point for _, point in sorted(finished, key=lambda pair: pair[0])]


def _value(setting: Setting, place: float) -> Any:
    if isinstance(setting, Choice):
        return setting.values[min(int(place * len(setting.values)), len(setting.values) - 1)]
    return value_at(setting, place)
