"""All the checks for what would make a result mislead."""

from collections.abc import Iterator, Sequence

import numpy as np

from surefit.arrays import Values
from surefit.findings.finding import Finding
from surefit.findings.leaks import find_leaks
from surefit.findings.repeats import find_repeats
from surefit.findings.spellings import MOST_LEVELS, find_misspellings
from surefit.findings.structure import find_subject, find_time
from surefit.tables.columns import Column, Target
from surefit.tables.rows import Rows

FEW_ROWS = 10
MOST_CLASSES_NAMED = 5
MOST_SPELLING_COLUMNS = 200


def find_problems(
    columns: Sequence[Column],
    rows: Rows,
    target: Target | None,
    y: Values | None,
    *,
    grouped: bool = False,
    ordered: bool = False,
) -> tuple[Finding, ...]:
    """What is suspect in the training rows, gravest first. `y` holds class codes or numbers."""
    found: list[Finding] = []
    if len(columns) and len(rows) > 1:
        if target is not None and y is not None:
            found += find_leaks(columns, rows, target, y)
        times = list(find_time(columns, rows))
        if not grouped:
            explained = {finding.column or "" for finding in (*found, *times)}
            found += find_subject(columns, rows, target, y, skip=explained)
        if not ordered:
            found += times
        found += find_repeats(columns, rows, y)
    if target is not None and y is not None and target.classes and len(y):
        found += _rare_classes(target, y)
        found += find_misspellings(target.name, [*map(str, target.classes)], y.astype(np.intp))
    found += _misspelt_levels(columns, rows)
    return tuple(found)


def _rare_classes(target: Target, y: Values) -> Iterator[Finding]:
    counts = np.bincount(y.astype(np.intp), minlength=len(target.classes))
    even = len(y) / len(counts)
    few = (counts < FEW_ROWS) & (counts < even / 2)
    rare = np.flatnonzero(few | (counts < even / 20))
    if not len(rare):
        return
    rare = rare[np.argsort(counts[rare], kind="stable")]
    named = ", ".join(f'"{target.classes[k]}" has {counts[k]:,}' for k in rare[:MOST_CLASSES_NAMED])
    unnamed = len(rare) - MOST_CLASSES_NAMED
    rest = f"; {unnamed:,} more classes are rare too" if unnamed > 0 else ""
    remedy = (
        "That is too few to learn or to test: collect more, or merge rare classes."
        if few.any()
        else "A low error rate can hide missing them all: judge by balanced_error, or give costs."
    )
    opening = "A class is rare" if len(rare) == 1 else "Some classes are rare"
    yield Finding(
        "rare_class", target.name, f"{opening}: of {len(y):,} rows, {named}{rest}. {remedy}"
    )


def _misspelt_levels(columns: Sequence[Column], rows: Rows) -> Iterator[Finding]:
    # Codes written as digits cannot be misspelt, and counting their rows is most of the work.
    worded = [
        index
        for index, column in enumerate(columns)
        if 1 < len(column.levels) <= MOST_LEVELS and not "".join(column.levels).isdecimal()
    ]
    for index in worded[:MOST_SPELLING_COLUMNS]:
        codes = rows.values[:, index]
        column = columns[index]
        yield from find_misspellings(column.name, column.levels, codes[codes >= 0].astype(np.intp))
