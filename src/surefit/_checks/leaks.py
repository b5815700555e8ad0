"""Columns that give the target away.

Rows are sorted by a column, and each target is compared with its neighbour's. The share of the
target's spread that this removes estimates the R² of the best rule on that column alone, whatever
its shape, with nothing to fit and so nothing to overfit (the idea of Chatterjee's coefficient).
"""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from surefit._checks.statistics import by_column, draw, ranks, sample_size
from surefit._finding import Finding
from surefit._schema.columns import Column, Rows, Target
from surefit._utils.arrays import Floats, Ints, Values
from surefit._utils.errors import quoted

MOST_ROWS = 4000
MOST_NAMED = 5
# For two even classes, 0.88 is a rule that errs on 3% of the rows. Honest measurements predict
# a number that closely more often than a class, so regression has the higher bar.
LEAST_SCORE = {"classification": 0.88, "regression": 0.96}
_OR_A_SUBJECT = " If it marks rows that belong together, give it as group."


def find_leaks(
    columns: Sequence[Column], rows: Rows, target: Target, y: Values
) -> Iterator[Finding]:
    positions = _sample(y, len(target.classes), sample_size(len(columns), MOST_ROWS))
    outcome = y[positions] if target.classes else ranks(y[positions].astype(np.float64))[0]
    if _could_be_luck(outcome, len(columns)):
        return
    values = by_column(columns, rows, positions)
    values[[column.name in rows.texts for column in columns]] *= 0  # Only whether text is there.
    scores = _scores(values, outcome, target)
    least = LEAST_SCORE[target.task]
    leaks = [
        int(index)
        for index in np.argsort(-scores, kind="stable")[: np.count_nonzero(scores >= least)]
        if columns[index].kind == "category" or not _by_memory(values[index], outcome, target)
    ]
    for index in leaks[:MOST_NAMED]:
        name, missing = columns[index].name, np.isnan(values[index : index + 1])
        by_absence = _scores(missing.astype(np.float64), outcome, target)[0] >= least
        has_many_levels = len(columns[index].levels) > _few_values(target) and not by_absence
        subject = f'Whether "{name}" is missing' if by_absence else f'"{name}" alone'
        yield Finding(
            "leak",
            name,
            f"{subject} predicts the target almost perfectly. Is it known in advance? "
            f"If not, leave it out with the ignore option.{_OR_A_SUBJECT * has_many_levels}",
        )
    if rest := [columns[index].name for index in leaks[MOST_NAMED:]]:
        yield Finding(
            "leak",
            None,
            f"The same goes for {quoted(rest)}. Leave out those that are not known in advance.",
        )


def _sample(y: Values, classes: int, most: int) -> Ints:
    """Shuffled positions, so that ties sort at random. Rare classes keep all their rows."""
    if not classes or len(y) <= most:
        return draw(len(y), most)
    generator = np.random.default_rng(0)
    codes = y.astype(np.intp)
    chance = max(most / classes, 10) / np.maximum(np.bincount(codes), 1)
    return generator.permutation(np.flatnonzero(generator.random(len(y)) < chance[codes]))


def _could_be_luck(outcome: Values, columns: int) -> bool:
    """Whether one of this many random columns might well sort so few rows perfectly."""
    counts = np.unique(outcome, return_counts=True)[1]
    orders = math.lgamma(len(outcome) + 1) - sum(math.lgamma(n + 1) for n in counts[counts > 1])
    return len(outcome) < 12 or orders < math.log(columns) + 8


def _gaps(ordered: Values, target: Target) -> Floats:
    steps = np.diff(ordered.astype(np.float32), axis=-1)
    return (steps != 0).astype(np.float32) if target.classes else steps**2


def _chance_gap(outcome: Values, target: Target) -> float:
    if not target.classes:
        return 2 * float(outcome.var())
    shares = np.bincount(outcome.astype(np.intp)) / len(outcome)
    return 1 - float(shares @ shares)


def _scores(values: Floats, outcome: Values, target: Target) -> Floats:
    """A cautious estimate, for each column, of the share of the target's spread it explains."""
    gaps = _gaps(outcome[np.argsort(values, axis=1, kind="stable")], target)
    total = gaps.sum(axis=1, dtype=np.float64)
    if target.classes:
        # Even a perfect column changes class once between each class and the next.
        total = np.maximum(total - (len(np.unique(outcome)) - 1), 0)
        total += 2 * np.sqrt(2 * total)  # Two standard errors; a stray row makes two changes.
    else:
        # Likewise, the step from the missing values to the others is no evidence against it.
        total -= np.partition(gaps, -1, axis=1)[:, -1]
    return np.asarray(1 - total / (gaps.shape[1] * _chance_gap(outcome, target)))


def _few_values(target: Target) -> int:
    return max(20, 2 * len(target.classes))


def _by_memory(values: Floats, outcome: Values, target: Target) -> bool:
    """Whether only equal values agree, as when rows repeat or belong to one subject."""
    distinct, firsts = np.unique(values, return_index=True)
    if len(distinct) <= _few_values(target):
        return False
    return float(_gaps(outcome[firsts], target).mean()) > _chance_gap(outcome, target) / 2
