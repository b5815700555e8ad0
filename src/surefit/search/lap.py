"""One pass of a candidate over some folds: the trials to run, and the results as they arrive."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from surefit.arrays import Ints
from surefit.execution.trial import FoldResult, Trial, TrialResult
from surefit.search.attempt import Attempt, WholePath
from surefit.validation.folds import Folds


@dataclass(eq=False)
class FoldBatch:
    attempt: Attempt
    trials: list[Trial]
    repeats: int
    # The longest that one of its trials may take.
    seconds_each: float
    expected_each: float
    unsent: deque[Trial] = field(init=False)
    arrived: dict[str, TrialResult] = field(default_factory=dict)
    taken: int = 0
    folds: list[FoldResult] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.unsent = deque(self.trials)

    @property
    def complete(self) -> bool:
        return self.taken == len(self.trials)

    @property
    def sent(self) -> int:
        return len(self.trials) - len(self.unsent)

    @property
    def seconds_to_come(self) -> float:
        """The work that it still asks for. A running trial is taken to be half done."""
        running = self.sent - self.taken - len(self.arrived)
        return self.expected_each * (len(self.unsent) + running / 2)

    def results_in_order(self) -> Iterator[TrialResult]:
        """Those not yet taken, in the order of the trials, whichever worker finished first."""
        while not self.complete and self.trials[self.taken].key in self.arrived:
            result = self.arrived.pop(self.trials[self.taken].key)
            self.taken += 1
            yield result


def folds_by_trial(numbers: tuple[int, ...], at_once: int) -> list[tuple[int, ...]]:
    """The folds of each trial. Special folds always go alone."""
    ordinary = tuple(number for number in numbers if number >= 0)
    groups = [ordinary[start : start + at_once] for start in range(0, len(ordinary), at_once)]
    return [*groups, *((number,) for number in numbers if number < 0)]


def join_folds(results: list[FoldResult], folds: Folds, among: Ints, repeats: int = 1) -> WholePath:
    """`among` are the sorted rows that these folds predict."""
    places = [np.searchsorted(among, folds.valid(result.fold)) for result in results]
    return WholePath(results, list(places), repeats)
