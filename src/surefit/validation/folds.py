"""The folds of cross-validation, by number. Fold `f` of repeat `r` is number `r * count + f`."""

import heapq
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from surefit.arrays import Floats, Ints, Values
from surefit.errors import SurefitError
from surefit.validation.structure import Structure, period_starts

# Train on every row and predict none; predict those same rows; predict each row from the others.
REFIT = -1
RESUBSTITUTION = -2
LEAVE_ONE_OUT = -3

# Earlier rows are only trained on: a model of a sliver of the past says little of the final one.
TIME_ONLY_TRAINED_ON = 0.4


@dataclass(frozen=True, eq=False)
class Folds:
    """`count` folds, of which the first `used` are run. With time, the latest period is first.

    `strata` are the target's values, over which independent rows are spread evenly.
    """

    strata: Values
    structure: Structure
    count: int
    used: int
    seed: int
    leave_one_out: bool = False

    def numbers(self, repeat: int = 0) -> tuple[int, ...]:
        if self.leave_one_out:
            return (LEAVE_ONE_OUT,)
        return tuple(range(repeat * self.count, repeat * self.count + self.used))

    @property
    def repeatable(self) -> bool:
        """Whether a new repeat gives new folds that predict the same rows."""
        return self.used == self.count and self.structure.time is None and not self.leave_one_out

    def valid(self, number: int) -> Ints:
        if number < 0:
            return np.arange(0 if number == REFIT else len(self.strata))
        repeat, fold = divmod(number, self.count)
        return np.flatnonzero(self.assignment(repeat) == fold)

    def train(self, number: int) -> Ints:
        if number < 0:
            return np.arange(len(self.strata))
        repeat, fold = divmod(number, self.count)
        if self.structure.time is not None:
            return self.structure.before(self._period_starts[-1 - fold])
        return np.flatnonzero(self.assignment(repeat) != fold)

    def scored(self) -> Ints:
        """The rows that get an out-of-fold prediction."""
        assignment = self.assignment(0)
        return np.flatnonzero((assignment >= 0) & (assignment < self.used))

    def assignment(self, repeat: int) -> Ints:
        """The fold that predicts each row, or -1."""
        if repeat not in self._assignments:
            self._assignments[repeat] = self._assign(np.random.default_rng([self.seed, 1, repeat]))
        return self._assignments[repeat]

    @cached_property
    def _assignments(self) -> dict[int, Ints]:
        return {}

    @cached_property
    def _period_starts(self) -> Floats:
        assert self.structure.time is not None
        return _validation_starts(self.structure, self.count)

    def _assign(self, rng: np.random.Generator) -> Ints:
        if self.structure.time is not None:
            period = np.searchsorted(self._period_starts, self.structure.time, side="right")
            return np.where(period == 0, -1, self.count - period).astype(np.int32)
        if self.structure.group is not None:
            return _assign_groups(self.structure.group, self.count, rng)
        return _assign_rows(self.strata, self.count, rng)


def make_folds(
    strata: Values, structure: Structure, count: int | str, seed: int, used: int | None = None
) -> Folds:
    """As many folds as asked for, or as the rows, groups or times allow."""
    if structure.time is not None:
        if count == "loo":
            raise SurefitError(
                'folds="loo" would train on the future. With order_by, give a number of folds.'
            )
        possible = len(_validation_starts(structure, int(count)))
    else:
        possible = len(strata if structure.group is None else np.unique(structure.group))
    if possible < (1 if structure.time is not None else 2):
        remedy = "more times, or a shorter gap" if structure.time is not None else "more groups"
        raise SurefitError(f"The training rows cannot be split into folds. They need {remedy}.")
    made = possible if count == "loo" else min(int(count), possible)
    return Folds(strata, structure, made, min(used or made, made), seed, count == "loo")


def _validation_starts(structure: Structure, count: int) -> Floats:
    """The first time of each validation period that has rows to train on before it."""
    assert structure.time is not None
    shares = np.linspace(TIME_ONLY_TRAINED_ON, 1, count + 1)[:-1]
    starts = np.unique(period_starts(structure.time, (shares * len(structure.time)).astype(int)))
    return starts[[len(structure.before(start)) >= 2 for start in starts]]


def _assign_rows(strata: Values, count: int, rng: np.random.Generator) -> Ints:
    """Sorts rows by the target, and deals each run of `count` rows to the folds at random."""
    rows = len(strata)
    shuffled = rng.permutation(rows)
    order = shuffled[np.argsort(strata[shuffled], kind="stable")]
    deals = np.tile(np.arange(count, dtype=np.int32), (-(-rows // count), 1))
    if strata.dtype.kind == "f":
        deals = rng.permuted(deals, axis=1)
    assignment = np.empty(rows, dtype=np.int32)
    assignment[order] = deals.ravel()[:rows]
    return assignment


def _assign_groups(group: Ints, count: int, rng: np.random.Generator) -> Ints:
    """Gives each group to the emptiest fold, large groups first so that the sizes even out."""
    _, position, sizes = np.unique(group, return_inverse=True, return_counts=True)
    emptiest = [(0, fold) for fold in range(count)]
    fold_of = np.empty(len(sizes), dtype=np.int32)
    for member in np.argsort(-sizes * rng.uniform(0.5, 1.5, len(sizes))).tolist():
        size, fold = emptiest[0]
        fold_of[member] = fold
        heapq.heapreplace(emptiest, (size + int(sizes[member]), fold))
    return fold_of[position]
