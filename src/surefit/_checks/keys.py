"""Columns that could name a subject or a time. Whether one matters is then measured."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from surefit._checks.dependence import (
    BIRTH_WORDS,
    SUBJECT,
    TIME_WORDS,
    is_unix_time,
    runs_like_a_clock,
    sortedness,
)
from surefit._parsing.words import words_in
from surefit._utils.arrays import Floats, Ints

# The first rows, not a random sample: a subject's rows, and times, show in the order of a file.
HEAD_ROWS = 100_000
MOST_COLUMNS = 300
# The fewest values of a subject column: named as one; laid out or spelt like one; any other.
FEWEST_SUBJECTS = (5, 10, 20)
FEWEST_TIMES = 5

_IDENTIFIER_WORDS = {"id", "uid", "uuid", "guid", "key"}
_CLOCK_WORDS = TIME_WORDS | {"t", "month", "quarter", "wave", "season", "step", "seq", "sequence"}
_FILLER_WORDS = {"index", "idx", "no", "nr", "num", "number", "id"}
# The values that go round with the calendar, and so put no rows in order.
_CYCLES = {"day": 31, "month": 12}
# A table may be sorted by one of these with no time involved.
_QUANTITY = re.compile(
    r"[a-z]|dose|size|level|rank|age|value|amount|price|income|score|weight|height|length|depth"
)


@dataclass(frozen=True, eq=False)
class Key:
    """A column as a group number or a time for each row. A time may be NaN."""

    column: str
    values: Floats
    # Higher for a likelier key: whether its name or type tells, whether its layout does, and more.
    likelihood: tuple[float, ...]

    @property
    def looks_the_part(self) -> bool:
        return any(self.likelihood[:2])


def find_keys(
    frame: pl.DataFrame, names: Iterable[str], positions: Ints, outcome: Floats
) -> tuple[list[Key], list[Key]]:
    """The possible subjects and times of the rows at `positions`, likeliest first.

    `outcome` has a row for each: its target's rank, or indicators of its class.
    """
    in_file_order = np.argsort(positions, kind="stable")[:HEAD_ROWS]
    head, outcome = positions[in_file_order], outcome[in_file_order] - outcome.mean(axis=0)
    subjects, times = [], []
    for series in _discrete_or_clocks(frame, names):
        values = _as_numbers(series.gather(head))
        if odds := _time_odds(series, values, outcome):
            times.append(Key(series.name, _as_numbers(series.gather(positions)), odds))
        is_time = series.dtype.is_temporal() or (odds and odds[0])
        if not is_time and (odds := _subject_odds(series, values, outcome)):
            subjects.append(Key(series.name, _groups(_as_numbers(series.gather(positions))), odds))
    subjects.sort(key=lambda key: key.likelihood, reverse=True)
    times.sort(key=lambda key: key.likelihood, reverse=True)
    return subjects, times


def _discrete_or_clocks(frame: pl.DataFrame, names: Iterable[str]) -> Iterator[pl.Series]:
    """In a wide table, those with a telling name or type come first."""

    def is_plain(series: pl.Series) -> bool:
        words = words_in(series.name)
        named = _is_named_as_subject(words) or _CLOCK_WORDS.intersection(words)
        return series.dtype.is_numeric() and not named

    columns = sorted((frame.get_column(name) for name in names), key=is_plain)
    for series in columns[:MOST_COLUMNS]:
        if series.dtype in (pl.String, pl.Date, pl.Datetime) or series.dtype.is_integer():
            yield series
        elif series.dtype.is_float():
            first = series.head(100).to_numpy()
            if not is_plain(series) or _is_whole(first[np.isfinite(first)]):
                yield series


def _as_numbers(series: pl.Series) -> Floats:
    """Text stands as its place in sorted order."""
    series = series.rank("dense") if series.dtype == pl.String else series.to_physical()
    values: Floats = series.cast(pl.Float64).to_numpy()
    return np.where(np.isfinite(values), values, np.nan)


def _groups(values: Floats) -> Floats:
    """A row with no subject is its own."""
    return np.unique(values, return_inverse=True, equal_nan=False)[1].astype(float)


def _is_whole(values: Floats) -> bool:
    return not np.mod(values, 1).any()


def _is_named_as_subject(words: list[str]) -> bool:
    return bool(SUBJECT.fullmatch(" ".join(words)) or _IDENTIFIER_WORDS.intersection(words[-1:]))


def _subject_odds(series: pl.Series, values: Floats, outcome: Floats) -> tuple[float, ...] | None:
    """Many values, each marking a few rows, that do not follow one another as a measure's do."""
    present = ~np.isnan(values)
    if present.mean() < 0.5 or not _is_whole(values[present]):
        return None
    _, groups, sizes = np.unique(values[present], return_inverse=True, return_counts=True)
    count, rows = len(sizes), len(groups)
    is_named = _is_named_as_subject(words_in(series.name))
    is_marked = np.count_nonzero(np.diff(groups)) < 1.1 * count or _is_spelt_as_codes(series)
    if (
        count < FEWEST_SUBJECTS[0 if is_named else 1 if is_marked else 2]
        or sizes[sizes > 1].sum() < 0.2 * rows
        or sizes.max() > (0.5 if is_named else 0.3) * rows
    ):
        return None
    if not (is_named or is_marked or _is_counted_like_subjects(sizes, series.dtype.is_numeric())):
        return None
    sums = np.column_stack([np.bincount(groups, column) for column in outcome[present].T])
    # Scaled so that under chance every value's is as large, however many rows it has.
    effects = sums / np.sqrt(sizes)[:, None]
    if not is_named and _is_smooth(effects):
        return None
    explained = np.square(effects).sum() / max(float(np.square(outcome[present]).sum()), 1e-12)
    return is_named, bool(is_marked), (explained - count / rows) / (1 - count / rows)


def _is_counted_like_subjects(sizes: Ints, is_numeric: bool) -> bool:
    """An ordinary category has a few common levels, and a measure has a smooth histogram."""
    if sizes.max() > max(0.05 * sizes.sum(), 3 * sizes.mean()):
        return False
    return not (is_numeric and _is_smooth(np.log(sizes) - np.log(sizes).mean()))


def _is_smooth(centred: Floats) -> bool:
    """Whether neighbours in a sequence are more alike than chance would make them."""
    likeness = (centred[1:] * centred[:-1]).sum() / max(np.square(centred).sum(), 1e-12)
    return bool(likeness > max(0.35, 2.5 / np.sqrt(len(centred))))


def _is_spelt_as_codes(series: pl.Series) -> bool:
    if series.dtype != pl.String:
        return False
    return bool(series.head(200).drop_nulls().str.contains(r"^\S*\d\S*$").all())


def _time_odds(series: pl.Series, values: Floats, outcome: Floats) -> tuple[float, ...] | None:
    words, present = words_in(series.name), ~np.isnan(values)
    if series.dtype == pl.String or BIRTH_WORDS.intersection(words) or present.mean() < 0.5:
        return None
    values = values[present]
    distinct = np.unique(values)
    if len(distinct) < FEWEST_TIMES or SUBJECT.fullmatch(" ".join(words)):
        return None
    is_date = series.dtype.is_temporal()
    is_named = not is_date and _is_named_as_time(words, values, distinct)
    if not (is_date or is_named):
        is_quantity = _QUANTITY.fullmatch(series.name.strip().lower())
        if is_quantity or not _counts_time(values, distinct):
            return None
        if _sorts_the_target(outcome[present][np.argsort(values, kind="stable")]):
            return None
    return is_date or is_named, sortedness(values) == 1, is_date, len(distinct)


def _is_named_as_time(words: list[str], values: Floats, distinct: Floats) -> bool:
    """ "period" and "sale_year" are; "days_absent", "year_built" and a day of the month are not."""
    telling = [word for word in words if word not in _FILLER_WORDS]
    if not _CLOCK_WORDS.intersection(telling):
        return False
    if runs_like_a_clock(values):
        return True
    if len(telling) == 1:
        return telling[0] not in _CYCLES or bool(distinct[-1] > _CYCLES[telling[0]])
    return telling[-1] == "year" and bool(distinct[0] >= 1900 and distinct[-1] <= 2100)


def _counts_time(values: Floats, distinct: Floats) -> bool:
    """Whole numbers that rise down the file, number its rows, or are Unix times or 20240131."""
    if not _is_whole(distinct):
        return False
    is_counter = len(distinct) >= 0.95 * len(values) and np.ptp(distinct) < 2 * len(values)
    if is_counter or is_unix_time(distinct) or sortedness(values) == 1:
        return len(distinct) >= 8
    months = distinct // 100 if distinct[0] > 1e7 else distinct
    in_range = months[0] >= 190001 and months[-1] <= 210012
    return bool(in_range and np.isin(months % 100, np.arange(1, 13)).all())


def _sorts_the_target(outcome: Floats) -> bool:
    """Row numbers of a table that was sorted by its target say nothing of time."""
    steps = np.diff(outcome, axis=0)
    changes = np.count_nonzero(steps.any(axis=1))
    if outcome.shape[1] > 1:
        return bool(changes < 0.02 * len(outcome))
    return not changes or sortedness(outcome[:, 0]) > 0.99
