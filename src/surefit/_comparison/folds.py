"""The table and the folds of a call that only cross-validates, whole, thinned or resampled."""

import dataclasses
import warnings
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

from surefit._pipeline.config import RunConfig, parse_config
from surefit._pipeline.read import Problem, read_problem, type_columns
from surefit._pipeline.split import split_rows
from surefit._splits import Folds
from surefit._utils.arrays import Ints
from surefit._utils.errors import SurefitError, warn
from surefit.stats._outcomes import units_of

_ONLY_FOR_FIT = ("protocol", "checkpoint")


# The table and the folds of a call that only cross-validates: `compare` and `diagnose`.


def parse_without_test(
    options: Mapping[str, Any], call: str, refused: Collection[str] = ()
) -> RunConfig:
    for name in (*_ONLY_FOR_FIT, *refused):
        if options.get(name) is not None:
            raise SurefitError(f"{name} is an option of fit, but not of {call}. Leave it out.")
    config = parse_config(options)
    if not isinstance(config.validation.test, float | None):
        raise SurefitError(
            f"In {call}, test can only be a fraction: the rows to keep unseen for a later fit."
        )
    return config


def problem_without_test(data: Any, target: str, config: RunConfig) -> Problem:
    """With `test`, less the very rows that `fit` would test on with that fraction and seed."""
    problem = read_problem(data, target, config)
    labels = problem.labels if config.validation.test is None else split_rows(problem)[0]
    return dataclasses.replace(type_columns(problem, labels), labels=labels)


@contextmanager
def each_warning_once() -> Iterator[None]:
    """Every fold would otherwise repeat them."""
    caught: list[warnings.WarningMessage] = []
    try:
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            yield
    finally:
        for category, text in dict.fromkeys((each.category, str(each.message)) for each in caught):
            warn(text, category)


# The same folds with fewer training rows, or resampled ones. Groups are drawn whole.


@dataclass(frozen=True, eq=False)
class ListedFolds(Folds):
    """Folds that predict the usual rows from the listed ones."""

    listed: tuple[Ints, ...] = ()

    def train(self, number: int) -> Ints:
        return self.listed[number]

    def fewest_rows(self) -> int:
        return min(map(len, self.listed))

    def mean_rows(self) -> int:
        return round(sum(map(len, self.listed)) / len(self.listed))


def _listed(folds: Folds, choose: Callable[[Ints], Ints]) -> ListedFolds:
    listed = tuple(choose(folds.train(number)) for number in folds.numbers())
    return ListedFolds(
        folds.strata, folds.structure, folds.count, folds.used, folds.seed, listed=listed
    )


def _units(folds: Folds, rows: Ints) -> Ints:
    structure = folds.structure.take(rows)
    units = units_of(len(rows), structure.group, structure.time is not None)
    return np.arange(len(rows)) if units is None else units


def thinned(folds: Folds, share: float, seed: int) -> ListedFolds:
    """A smaller share is part of a larger one. With time it is the latest rows."""
    rng = np.random.default_rng([seed, 5])

    def choose(rows: Ints) -> Ints:
        if folds.structure.time is not None:
            return rows[len(rows) - round(share * len(rows)) :]
        units = _units(folds, rows)
        count = int(units.max()) + 1
        return rows[rng.permutation(count)[units] < round(share * count)]

    return _listed(folds, choose)


def resampled(folds: Folds, seed: Sequence[int]) -> ListedFolds:
    """A bootstrap sample of each fold's rows, groups or blocks of time."""
    rng = np.random.default_rng([*seed, 6])

    def choose(rows: Ints) -> Ints:
        units = _units(folds, rows)
        count = int(units.max()) + 1
        return np.repeat(rows, np.bincount(rng.integers(count, size=count), minlength=count)[units])

    return _listed(folds, choose)
