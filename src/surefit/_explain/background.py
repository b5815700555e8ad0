"""The usual rows that an explanation compares with."""

import numpy as np

from surefit._checks.statistics import commonest, draw
from surefit._explain.probing import Probe
from surefit._record.reference import MISSING, OTHER, Histograms
from surefit._record.run import Run
from surefit._schema.columns import TEXT_KINDS, Column, Rows
from surefit._utils.arrays import Floats

MOST_ROWS = 1_000
MADE_UP_ROWS = 400


def usual_rows(run: Run, given: Rows | None = None) -> Rows:
    """The user's rows, or the model's sample, or else rows made up from its summaries.

    They come in a fixed random order, so the first few are a sample too.
    """
    rows = given if given is not None else run.sample.rows if run.sample else None
    if rows is not None:
        return rows.take(draw(len(rows), MOST_ROWS))
    if run.marginals is not None:
        return run.marginals.made_up_rows(run.columns)
    # A file without marginals has only the monitor's histograms to go by.
    values = np.full((MADE_UP_ROWS, len(run.columns)), np.nan)
    texts, rng = {}, np.random.default_rng(0)
    for position, column in enumerate(run.columns):
        if column.kind in TEXT_KINDS:
            texts[column.name] = np.full(MADE_UP_ROWS, None, dtype=object)
        else:
            values[:, position] = _drawn(run.reference.columns, position, column, rng)
    return Rows(values, texts)


def _drawn(seen: Histograms, position: int, column: Column, rng: np.random.Generator) -> Floats:
    """Values in the shares of one histogram. Each is a value that training rows had."""
    marks, counts = seen.marks[position], seen.counts[position]
    evenly = (np.arange(MADE_UP_ROWS) + 0.5) / MADE_UP_ROWS * counts.sum()
    bins = rng.permutation(np.minimum(np.searchsorted(np.cumsum(counts), evenly), MISSING))
    if column.kind == "category":
        values: Floats = np.append(marks, [np.nan, np.nan])[bins]
        others = np.setdiff1d(np.arange(len(column.levels)), marks)
        if len(others):
            values[bins == OTHER] = rng.choice(others, np.count_nonzero(bins == OTHER))
        return values
    # A mark that only sets a common value apart, from just below it, is no value of the column.
    real = marks[~np.isnan(marks) & (np.nextafter(marks, np.inf) != np.append(marks[1:], np.nan))]
    if not len(real):
        return np.full(MADE_UP_ROWS, np.nan)
    top = np.searchsorted(real, np.append(marks, [np.inf, np.inf])[bins], "right") - 1
    # A bin that lies between two deciles is stood for by either of them.
    alone = np.append(False, np.nextafter(marks, np.inf)[:-1] == marks[1:])
    between = np.append(np.isin(marks, real) & ~alone, [False, False])[bins]
    chosen = np.maximum(top - (between & (rng.random(MADE_UP_ROWS) < 0.5)), 0)
    # The marks are in single precision, whose shortest decimals are what the user wrote.
    written = real.astype(np.float32).astype(str).astype(float)
    return np.where(bins == MISSING, np.nan, written[chosen])


def representatives(probe: Probe, rows: Rows, count: int) -> Rows:
    """A few of the rows, whose columns and predictions average as nearly as they can to all rows'.

    Each is picked to cancel the error of those before it (kernel herding), which does far better
    than a random few.
    """
    if len(rows) <= count:
        return rows
    pool = rows.take(slice(max(4 * count, int(probe.affordable_rows(0.3)))))
    outputs = _standard(probe.predictor.predict(pool))
    described = [_traits(pool.values[:, i], c) for i, c in enumerate(probe.columns[:500])]
    traits = np.hstack([3 * outputs / np.sqrt(outputs.shape[1]), *described])
    products = traits @ traits.T
    damage = np.diag(products) / 2
    chosen: list[int] = []
    for _ in range(count):
        chosen.append(int(np.argmin(damage)))
        damage = damage + products[chosen[-1]]
        damage[chosen[-1]] = np.inf
    return pool.take(np.array(chosen))


def _traits(values: Floats, column: Column) -> Floats:
    values = np.where(np.isfinite(values), values, np.nan)
    known = np.sort(values[~np.isnan(values)])
    if not len(known):
        return np.empty((len(values), 0))
    if column.kind == "category":
        marks = values[:, np.newaxis] == commonest(values, 8)
        return np.asarray(1.5 * (marks - marks.mean(axis=0)))
    filled = np.where(np.isnan(values), known[len(known) // 2], values)
    ranks = np.searchsorted(known, filled) / len(known)
    traits = _standard(np.column_stack([filled, (ranks - 0.5) ** 2, np.isnan(values)]))
    return np.asarray(traits * [1, 0.5, 0.5])


def _standard(values: Floats) -> Floats:
    scaled = values / np.maximum(np.abs(values).max(axis=0), 1e-300)
    standard: Floats = (scaled - scaled.mean(axis=0)) / np.maximum(scaled.std(axis=0), 1e-12)
    return standard


def typical_values(column: Column, values: Floats, most: int) -> Floats:
    """Values that occur: the commonest levels, or numbers evenly spaced by rank."""
    if column.kind == "category":
        return commonest(values, most).astype(float)
    known = np.sort(values[np.isfinite(values)])
    distinct = np.unique(known)
    if len(distinct) <= most:
        return distinct
    ranks = np.linspace(0.02, 0.98, most)
    by_row = np.unique(known[(ranks * len(known)).astype(int)])
    # Where one value fills most rows, the points that it took go to the other values.
    spare = np.linspace(0.1, 0.9, most - len(by_row))
    return np.union1d(by_row, distinct[(spare * len(distinct)).astype(int)])
