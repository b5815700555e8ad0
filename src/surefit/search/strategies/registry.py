"""Every strategy by name."""

from collections.abc import Callable

from surefit.search.strategies.auto import auto
from surefit.search.strategies.blind import grid, random
from surefit.search.strategies.context import SearchContext, Wishes
from surefit.search.strategies.halving import halving, hyperband
from surefit.search.strategies.samplers import bayes, evolution

STRATEGIES: dict[str, Callable[[SearchContext], Wishes]] = {
    "auto": auto,
    "grid": grid,
    "random": random,
    "evolution": evolution,
    "bayes": bayes,
    "halving": halving,
    "hyperband": hyperband,
}
