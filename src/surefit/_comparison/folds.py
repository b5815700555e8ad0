"""The same folds with fewer training rows, or resampled ones. Groups are drawn whole."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from surefit._splits import Folds
from surefit._utils.arrays import Ints
from surefit.stats._outcomes import units_of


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
