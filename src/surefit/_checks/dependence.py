"""Columns that show the rows are not independent: subjects and times."""

import re
from collections.abc import Iterator, Sequence

import numpy as np

from surefit._checks.statistics import by_column, ranks, sample_size
from surefit._finding import Finding
from surefit._parsing.words import words_in
from surefit._schema.columns import Column, Rows, Target
from surefit._utils.arrays import Floats, Ints, Values

# The first rows, not a random sample: a subject's rows, and times, show in the order of a file.
HEAD_ROWS = 5000
MOST_TRIED = 30

SUBJECT = re.compile(
    r"(subject|subj|patient|participant|respondent|person|individual|customer|cust|client|user"
    r"|member|student|employee|household|account|speaker|animal|device|session)"
    r" ?(id|no|nr|nbr|num|number|code|key|name)?"
)
TIME_WORDS = {"time", "timestamp", "date", "datetime", "epoch", "year", "period", "week", "day"}
BIRTH_WORDS = {"birth", "birthdate", "birthday", "born", "dob"}
_UNIX_SECONDS = (6e8, 4e9)


def find_subject(
    columns: Sequence[Column], rows: Rows, target: Target | None, y: Values | None, skip: set[str]
) -> Iterator[Finding]:
    """The likeliest column to name who or what each row is about, where several rows share one."""
    for index, column in enumerate(columns):
        is_named = SUBJECT.fullmatch(" ".join(words_in(column.name)))
        if is_named and column.kind in ("number", "category"):
            values = rows.values[: 40 * HEAD_ROWS, index]
            if _recurs(values, least_subjects=5, least_rows_each=1.2):
                yield _subject_finding(column.name, rows.values[:, index])
                return
    if target is None or y is None:
        return
    head = slice(sample_size(len(columns), HEAD_ROWS))
    values = by_column(columns, rows, head)
    whole = np.flatnonzero(~(np.mod(values, 1) > 0).any(axis=1)).tolist()
    tried = [i for i in whole if columns[i].kind in ("number", "category")][:MOST_TRIED]
    outcome = y[head] if target.classes else ranks(y[head].astype(np.float64))[0]
    for index in tried:
        name = columns[index].name
        if name not in skip and _acts_as_subject(index, values, outcome, bool(target.classes)):
            yield _subject_finding(name, rows.values[:, index])
            return


def find_time(columns: Sequence[Column], rows: Rows) -> Iterator[Finding]:
    """The likeliest column to say when each row happened."""
    candidates = []
    for index, column in enumerate(columns):
        words = set(words_in(column.name))
        is_date = column.kind == "date"
        if words & BIRTH_WORDS or not (is_date or (column.kind == "number" and words & TIME_WORDS)):
            continue
        values = rows.values[:: max(1, len(rows) // (4 * HEAD_ROWS)), index]
        values = values[np.isfinite(values)]
        if len(np.unique(values)) >= 5 and (is_date or runs_like_a_clock(values)):
            candidates.append((is_date, sortedness(values), -index, column.name))
    if candidates:
        name = max(candidates)[-1]
        yield Finding(
            "time",
            name,
            f'"{name}" looks like a time. A random split lets the model learn from the future. '
            f'If it will predict later rows, set order_by to "{name}".',
        )


def _subject_finding(name: str, values: Floats) -> Finding:
    present = values[~np.isnan(values)]
    count = len(np.unique(present))
    return Finding(
        "group",
        name,
        f'"{name}" looks like a subject: {count:,} values with about {len(present) / count:,.0f} '
        "rows each. A random split tests the model on subjects it has already seen. If it will "
        f'meet new ones, set group to "{name}".',
    )


def _recurs(values: Floats, least_subjects: int, least_rows_each: float) -> bool:
    """Whether whole values each mark a few rows, with none marking a large part of the table."""
    present = values[np.isfinite(values)]
    distinct, counts = np.unique(present, return_counts=True)
    return bool(
        len(distinct) >= least_subjects
        and len(present) >= least_rows_each * len(distinct)
        and counts.max() <= min(0.3, 10 / len(distinct) + 0.02) * len(present)
        and not np.mod(distinct, 1).any()
    )


def _acts_as_subject(index: int, values: Floats, outcome: Values, is_class: bool) -> bool:
    """Rows of one value share their target, and lie together or share other columns too."""
    own = values[index]
    if not _recurs(own, least_subjects=10, least_rows_each=3):
        return False
    order = np.argsort(own, kind="stable")
    same = own[order][1:] == own[order][:-1]
    first, second = order[:-1][same], order[1:][same]
    if _agreement(outcome, first, second, is_class) < 0.5:
        return False
    # Neighbouring values of a measurement have like targets; neighbouring subjects do not.
    if _agreement(outcome, order[:-1][~same], order[1:][~same], is_class) > 0.4:
        return False
    if np.mean(second - first == 1) > 0.9:
        return True
    others = np.nan_to_num(np.delete(values, index, axis=0), nan=np.inf)
    fixed = (others[:, first] == others[:, second]).mean(axis=1) > 0.99
    varied = (others[:, order[:-1][~same]] != others[:, order[1:][~same]]).mean(axis=1) > 0.25
    return bool(np.count_nonzero(fixed & varied) >= 2)


def _agreement(outcome: Values, first: Ints, second: Ints, is_class: bool) -> float:
    """1 where the pairs of rows have equal targets, 0 where they are as unlike as any two."""
    if is_class:
        shares = np.bincount(outcome.astype(np.intp)) / len(outcome)
        gap, chance = np.mean(outcome[first] != outcome[second]), 1 - shares @ shares
    else:
        gap, chance = np.mean((outcome[first] - outcome[second]) ** 2), 2 * outcome.var()
    return float(1 - gap / chance) if chance > 0 else 0.0


def sortedness(values: Floats) -> float:
    """The share of changes from one row to the next that go in the commoner direction."""
    steps = np.diff(values)
    rising = float(np.mean(steps[steps != 0] > 0))
    return max(rising, 1 - rising)


def runs_like_a_clock(values: Floats) -> bool:
    """Sorted; or sorted in stretches, over more values than a calendar cycle; or Unix time."""
    distinct, order = len(np.unique(values)), sortedness(values)
    return is_unix_time(values) or (order == 1 and distinct >= 8) or (order > 0.9 and distinct > 60)


def is_unix_time(values: Floats) -> bool:
    low, high = _UNIX_SECONDS
    return any(low < values.min() / unit and values.max() / unit < high for unit in (1, 1000))
