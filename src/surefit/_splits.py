"""The test split and the folds, with groups kept whole and time kept in order."""

import heapq
import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from surefit._utils.arrays import Floats, Ints, Values
from surefit._utils.errors import SurefitError

LARGEST_SHARE = 0.2
WANTED_OF_RARER_CLASS = 50
FEWEST_TEST_ROWS = 2
FEWEST_TRAINING_ROWS = 6
# Train on every row and predict none; predict those same rows; predict each row from the others.
REFIT = -1
RESUBSTITUTION = -2
LEAVE_ONE_OUT = -3
# Earlier rows are only trained on: a model of a sliver of the past says little of the final one.
TIME_ONLY_TRAINED_ON = 0.4

# The rows to train on, and those to predict.
Fold = tuple[Ints, Ints]


@dataclass(frozen=True, eq=False)
class Structure:
    """With both groups and time, time decides."""

    group: Ints | None = None
    time: Floats | None = None
    gap: float = 0.0

    @property
    def independent(self) -> bool:
        return self.group is None and self.time is None

    def take(self, positions: Ints) -> "Structure":
        return Structure(
            None if self.group is None else self.group[positions],
            None if self.time is None else self.time[positions],
            self.gap,
        )

    def before(self, start: float) -> Ints:
        """The rows that may be trained on to predict the period that begins at `start`."""
        assert self.time is not None
        return np.flatnonzero(self.time < start - self.gap)

    def split(self, rows: int, wanted: int, rng: np.random.Generator) -> tuple[Ints, Ints]:
        """Positions to keep, and about `wanted` to hold out. Rows in a gap are in neither.

        The draw depends on positions, groups and times, and on nothing else in a row.
        """
        if self.time is not None:
            start = period_starts(self.time, np.array([rows - wanted]))[0]
            return self.before(start), np.flatnonzero(self.time >= start)
        held = np.zeros(rows, dtype=bool)
        if self.group is None:
            held[rng.permutation(rows)[:wanted]] = True
        else:
            labels, sizes = np.unique(self.group, return_counts=True)
            order = rng.permutation(len(labels))
            misses = np.abs(np.cumsum(sizes[order])[:-1] - wanted)
            count = int(np.argmin(misses)) + 1 if len(misses) else 0
            held = np.isin(self.group, labels[order[:count]])
        return np.flatnonzero(~held), np.flatnonzero(held)


def period_starts(time: Floats, rows_before: Ints) -> Floats:
    """The times that have closest to these many rows before them. Equal times stay together."""
    times, counts = np.unique(time, return_counts=True)
    if len(times) == 1:
        return np.repeat(times, len(rows_before))
    earlier = np.cumsum(counts)[:-1]
    return times[1:][[np.argmin(np.abs(earlier - wanted)) for wanted in rows_before]]


def default_test_size(rows: int, class_counts: Ints, structure: Structure) -> int:
    most = LARGEST_SHARE * rows
    if not structure.independent:
        return round(most)
    size = min(most, max(500, 0.05 * rows), 50_000)
    if len(class_counts) == 2:
        expected_enough = math.ceil(WANTED_OF_RARER_CLASS * rows / max(1, class_counts.min()))
        size = max(size, min(most, expected_enough))
    return round(size)


def set_aside(rows: int, size: int, structure: Structure, seed: int) -> tuple[Ints, Ints]:
    """Positions of the training rows and of the test rows."""
    rng = np.random.default_rng([seed, 0])
    train, test = structure.split(rows, max(size, FEWEST_TEST_ROWS), rng)
    if len(train) >= FEWEST_TRAINING_ROWS and len(test) >= FEWEST_TEST_ROWS:
        return train, test
    if structure.time is not None:
        remedy = "Check that order_by has many different times, or shorten the gap."
    elif structure.group is not None:
        remedy = "Check that group has many different values."
    else:
        remedy = "Give more rows, or a smaller test share."
    raise SurefitError(
        f"Setting test rows aside leaves {len(train):,} rows to learn from and {len(test):,} to "
        f"test on; at least {FEWEST_TRAINING_ROWS} and {FEWEST_TEST_ROWS} are needed. {remedy}"
    )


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
    # The folds themselves, where they are not drawn here.
    given: tuple[Fold, ...] = ()

    @classmethod
    def of(cls, strata: Values, structure: Structure, given: Sequence[Fold], seed: int) -> "Folds":
        return cls(strata, structure, len(given), len(given), seed, given=tuple(given))

    def numbers(self, repeat: int = 0) -> tuple[int, ...]:
        if self.leave_one_out:
            return (LEAVE_ONE_OUT,)
        return tuple(range(repeat * self.count, repeat * self.count + self.used))

    @property
    def repeatable(self) -> bool:
        """Whether a new repeat gives new folds that predict the same rows."""
        is_drawn = self.structure.time is None and not (self.leave_one_out or self.given)
        return is_drawn and self.used == self.count

    @property
    def is_partial(self) -> bool:
        """Whether some fold leaves out many rows that it does not predict, as one in time does."""
        short = (len(train) + len(valid) < 0.9 * len(self.strata) for train, valid in self.given)
        return self.structure.time is not None or any(short)

    def valid(self, number: int) -> Ints:
        if number < 0:
            return np.arange(0 if number == REFIT else len(self.strata))
        if self.given:
            return self.given[number][1]
        repeat, fold = divmod(number, self.count)
        return np.flatnonzero(self.assignment(repeat) == fold)

    def train(self, number: int) -> Ints:
        if number < 0:
            return np.arange(len(self.strata))
        if self.given:
            return self.given[number][0]
        repeat, fold = divmod(number, self.count)
        if self.structure.time is not None:
            return self.structure.before(self._period_starts[-1 - fold])
        return np.flatnonzero(self.assignment(repeat) != fold)

    def splits(self) -> list[Fold]:
        return [(self.train(number), self.valid(number)) for number in range(self.used)]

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
        if self.given:
            assignment = np.full(len(self.strata), -1, dtype=np.int32)
            for number, (_, valid) in enumerate(self.given):
                assignment[valid] = number
            return assignment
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
        # Fewer folds start at other times, where equal times may again leave too few.
        counts = range(len(_validation_starts(structure, int(count))), 0, -1)
        possible = next((n for n in counts if len(_validation_starts(structure, n)) == n), 0)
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
