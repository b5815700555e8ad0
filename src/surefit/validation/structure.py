"""What ties rows together: groups and time. Every split is made through it."""

from dataclasses import dataclass

import numpy as np

from surefit.arrays import Floats, Ints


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
