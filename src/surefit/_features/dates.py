"""Dates as elapsed time, parts of the calendar, and waves."""

from collections.abc import Collection, Sequence
from functools import cached_property

import numpy as np

from surefit._features.base import (
    Feature,
    FeatureSource,
    require_aligned,
    require_positions,
    whole_numbers,
)
from surefit._schema.columns import Rows
from surefit._storage.codec import require, storable
from surefit._utils.arrays import Floats, Ints
from surefit._utils.privacy import rounded_marks

# Model files refer to these by position: add at the end only.
PARTS = ("days", "year", "month", "day", "weekday", "day of year", "hour", "minute", "weekend")
# Each cycle's length in days, its harmonics, and the part that must vary for it to be seen.
CYCLES = {
    "yearly": (365.2425, 2, "month"),
    "weekly": (7.0, 3, "weekday"),
    "daily": (1.0, 4, "hour"),
}
_MOST_DAYS = 4e6


def calendar(days: Floats) -> Floats:
    """`PARTS` along a new last axis, with NaN for a gap."""
    known = np.abs(days) < _MOST_DAYS
    # Rounding first keeps 05:00, held as 4.99999 hours, in its own hour.
    seconds = np.rint(np.where(known, days, 0.0) * 86400).astype(np.int64)
    whole, seconds = np.divmod(seconds, 86400)
    date = whole.view("datetime64[D]")
    month, year = date.astype("datetime64[M]"), date.astype("datetime64[Y]")
    parts = np.empty((*days.shape, len(PARTS)))
    parts[..., 0] = days
    parts[..., 1] = year.view(np.int64) + 1970
    parts[..., 2] = month.view(np.int64) % 12 + 1
    parts[..., 3] = (date - month).view(np.int64) + 1
    parts[..., 4] = weekday = (whole + 3) % 7
    parts[..., 5] = (date - year).view(np.int64) + 1
    parts[..., 6], parts[..., 7] = np.divmod(seconds // 60, 60)
    parts[..., 8] = weekday >= 5
    parts[~known] = np.nan
    return parts


@storable("calendar")
class Calendar(FeatureSource):
    """Feature i is part `parts[i]` of column `columns[i]`, less `origins[i]`."""

    columns: Ints
    parts: Ints
    # Counting days from the start of training keeps minutes apart in single precision.
    origins: Floats

    def apply(self, rows: Rows) -> Floats:
        dates, owners = self._dates
        x: Floats = calendar(rows.values.take(dates, axis=1))[:, owners, self.parts] - self.origins
        return x

    @cached_property
    def _dates(self) -> tuple[Ints, Ints]:
        return np.unique(self.columns, return_inverse=True)

    def describe(self, names: Sequence[str]) -> list[Feature]:
        return [
            Feature(
                f"{names[column]}: {PARTS[part]}", (column,), center=origin, increasing=part < 2
            )
            for column, part, origin in zip(
                self.columns.tolist(), self.parts.tolist(), self.origins.tolist(), strict=True
            )
        ]

    def check(self) -> None:
        require_positions(self.columns)
        require_positions(self.parts, len(PARTS))
        require_aligned(self.columns, self.parts, self.origins)


@storable("waves")
class CyclicDates(FeatureSource):
    """Sines and cosines of dates, under which December is next to January."""

    columns: Ints
    # In radians: per day, and at the start of 1970.
    speeds: Floats
    phases: Floats
    labels: tuple[str, ...]

    def apply(self, rows: Rows) -> Floats:
        days = rows.values.take(self.columns, axis=1)
        return np.sin(np.where(np.abs(days) < _MOST_DAYS, days, np.nan) * self.speeds + self.phases)

    def describe(self, names: Sequence[str]) -> list[Feature]:
        return [
            Feature(f"{names[column]}: {label}", (column,))
            for column, label in zip(self.columns.tolist(), self.labels, strict=True)
        ]

    def check(self) -> None:
        require_positions(self.columns)
        require_aligned(self.columns, self.speeds, self.phases)
        require(len(self.labels) == len(self.columns), "a wave needs a label")


def fit_dates(
    values: Floats, columns: Ints, *, waves: bool, monotone: Collection[int], exact: bool
) -> list[FeatureSource]:
    """The parts that vary. With `waves`, for smooth methods, waves replace those that cycle."""
    kept, cycles = [], []
    for column in columns.tolist():
        parts = calendar(values[:, column])
        low = np.fmin.reduce(parts, axis=0, initial=np.inf)
        spans = dict(zip(PARTS, np.fmax.reduce(parts, axis=0, initial=-np.inf) - low, strict=True))
        if spans["days"] >= 0:
            ends = np.array([[low[0], low[0] + spans["days"]]])
            kept.append((column, 0, (ends if exact else rounded_marks(ends))[0, 0]))
        if column in monotone:
            continue
        wanted = ("day", "weekend") if waves else PARTS[1:-1]
        kept += [(column, PARTS.index(part), 0.0) for part in wanted if spans[part] > 0]
        if waves:
            cycles += [w for w in _waves(column, spans) if _varies(values[:, column], *w[1:3])]
    sources: list[FeatureSource] = []
    if kept:
        owners, chosen, origins = zip(*kept, strict=True)
        sources.append(Calendar(whole_numbers(owners), whole_numbers(chosen), np.array(origins)))
    if cycles:
        owners, speeds, phases, labels = zip(*cycles, strict=True)
        sources.append(
            CyclicDates(whole_numbers(owners), np.array(speeds), np.array(phases), labels)
        )
    return sources


def _waves(column: int, spans: dict[str, float]) -> list[tuple[int, float, float, str]]:
    # A cycle that training saw only a part of would be taken for a trend.
    return [
        (column, 2 * np.pi * harmonic / period, phase, f"{cycle} {shape} {harmonic}")
        for cycle, (period, harmonics, part) in CYCLES.items()
        if spans[part] > 0 and spans["days"] >= 0.9 * period
        for harmonic in range(1, harmonics + 1)
        for shape, phase in (("sine", 0.0), ("cosine", np.pi / 2))
    ]


def _varies(days: Floats, speed: float, phase: float) -> bool:
    """Readings at noon and midnight leave some waves flat, but for rounding error."""
    return bool(np.ptp(np.sin(days[np.abs(days) < _MOST_DAYS] * speed + phase)) > 0.1)
