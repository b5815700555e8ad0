"""Bayesian and evolutionary search through Optuna's samplers: one study for each method."""

import warnings
from collections.abc import Callable, Iterator
from typing import Any

from surefit.methods.settings import Choice, Setting
from surefit.search.attempt import Proposal
from surefit.search.space import Arm, value_at
from surefit.search.strategies.context import SearchContext, Wishes, take_turns

STARTUP_TRIALS = 5
POPULATION = 6
MOST_REPEATS_IN_A_ROW = 15


def bayes(context: SearchContext) -> Wishes:
    """The tree-structured Parzen estimator."""
    from optuna.samplers import TPESampler

    return _sampled(context, lambda seed: TPESampler(n_startup_trials=STARTUP_TRIALS, seed=seed))


def evolution(context: SearchContext) -> Wishes:
    """A genetic algorithm: tournaments, crossover and mutation."""
    from optuna.samplers import NSGAIISampler

    return _sampled(context, lambda seed: NSGAIISampler(population_size=POPULATION, seed=seed))


def _sampled(context: SearchContext, sampler: Callable[[int], Any]) -> Wishes:
    seeds = context.rng.integers(2**31, size=len(context.arms)).tolist()
    arms = zip(context.arms, seeds, strict=True)
    yield from take_turns(_study(context, arm, sampler(seed)) for arm, seed in arms)
    return "exhausted"


def _study(context: SearchContext, arm: Arm, sampler: Any) -> Iterator[Proposal]:
    yield context.opening(arm, next(arm.openings()))
    study = _quiet_study(sampler)
    asked: list[tuple[Any, Proposal]] = []
    repeats = 0
    while arm.free and repeats < MOST_REPEATS_IN_A_ROW:
        asked = [pair for pair in asked if not _tell(study, context, *pair)]
        trial = study.ask()
        proposal = arm.propose({name: _suggest(trial, name, s) for name, s in arm.free.items()})
        asked.append((trial, proposal))
        repeats = 0 if context.is_new(proposal) else repeats + 1
        if not repeats:
            yield proposal


def _quiet_study(sampler: Any) -> Any:
    import optuna

    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore"):
            return optuna.create_study(sampler=sampler)
    finally:
        optuna.logging.set_verbosity(verbosity)


def _suggest(trial: Any, name: str, setting: Setting) -> Any:
    if isinstance(setting, Choice):
        return setting.values[trial.suggest_categorical(name, range(len(setting.values)))]
    return value_at(setting, trial.suggest_float(name, 0, 1))


def _tell(study: Any, context: SearchContext, trial: Any, proposal: Proposal) -> bool:
    """False while the candidate is still running. One that was not scored counts as the worst."""
    attempt = context.board.attempt_at(proposal)
    if attempt is not None and attempt.status == "running":
        return False
    worst = context.board.usable()[-1].scored.loss
    study.tell(trial, attempt.scored.loss if attempt and attempt.usable else worst)
    return True
