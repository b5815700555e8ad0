"""Asking a predictor about rows made up of other rows' values."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from surefit._features.embedding import embed
from surefit._models.boosting.predictors import Booster, ObliviousTrees
from surefit._models.kernel.predictors import KernelExpansion
from surefit._models.neighbours.predictors import LocalPolynomial, NadarayaWatson, Neighbours
from surefit._models.predictors import Predictor, RowPredictor
from surefit._models.trees.predictors import Forest, MedianOfTrees, Tree
from surefit._record.reference import MISSING, OTHER, Histograms
from surefit._record.run import Run
from surefit._schema.columns import Column, Rows
from surefit._storage.codec import encode
from surefit._utils.arrays import Bools, Floats, Ints

# The most values in one batch of made-up rows.
MOST_CELLS = 2_000_000
MOST_ROWS = 1_000
MADE_UP_ROWS = 400


@dataclass(frozen=True)
class Probe:
    """A run's predictor, or a part of it. Its rows have been through `prepare`."""

    run: Run
    predictor: RowPredictor
    # What a clock has shown a row to take, where the work need not be repeatable.
    least_row_seconds: float = 0.0

    @classmethod
    def of(cls, run: Run) -> "Probe":
        return cls(run, run.predictor)

    @property
    def columns(self) -> Sequence[Column]:
        return self.run.columns

    def prepare(self, rows: Rows) -> Rows:
        """Embeds text and images, once. The embeddings then move with their columns."""
        return embed(rows, self.columns, self.run.embedders)

    def mixed(self, first: Rows, own: Ints, second: Rows, other: Ints, swapped: Bools) -> Rows:
        """Row i is `first[own[i]]`, but `second[other[i]]` in the columns where `swapped[i]`."""
        rows = first.take(own)
        np.copyto(rows.values, second.values[other], where=swapped)
        for position in self._media:
            where = np.flatnonzero(np.broadcast_to(swapped, rows.values.shape)[:, position])
            self.copy_column(position, second, other[where], rows, where)
        return rows

    def copy_column(self, position: int, source: Rows, taken: Ints, into: Rows, at: Ints) -> None:
        """Gives the rows `at` this column's values in the rows `taken`."""
        column = self.columns[position]
        into.values[at, position] = source.values[taken, position]
        if column.name in into.texts:
            into.texts[column.name][at] = source.texts[column.name][taken]
        for key, block in into.blocks.items():
            if key.partition(":")[2] == column.name:
                block[at] = source.blocks[key][taken]

    def batches(self, count: int) -> Iterator[Ints]:
        """Positions below `count`, as many at a time as may be made up at once."""
        size = max(16, MOST_CELLS // (len(self.columns) + 1000 * len(self._media) + 8))
        for start in range(0, count, size):
            yield np.arange(start, min(start + size, count))

    def affordable_rows(self, seconds: float) -> float:
        """About how many rows can be predicted in this time.

        It is judged from the predictor's size and not by a clock, so explanations are repeatable.
        """
        return seconds / max(self._row_seconds, self.least_row_seconds)

    @cached_property
    def _row_seconds(self) -> float:
        features = 2e-7 + 2e-8 * len(self.columns) + 5e-5 * len(self._media)
        return sum(features + _core_seconds(core) for core in self.predictor.cores())

    @cached_property
    def _media(self) -> list[int]:
        return [i for i, c in enumerate(self.columns) if c.kind in ("text", "image")]


def _core_seconds(core: Predictor) -> float:
    if isinstance(core, Booster):
        return 7e-8 * core.rounds * core.outputs
    if isinstance(core, Forest | MedianOfTrees):
        return 1.5e-7 * len(core.splits.roots)
    if isinstance(core, ObliviousTrees):
        return 2e-9 * core.rounds * (2 + len(core.base))
    if isinstance(core, Tree):
        return 5e-7
    # Linear models, networks and methods that hold rows use each of their numbers about once.
    arrays = [blob for blob in encode(core)[1] if isinstance(blob, np.ndarray)]
    compares = isinstance(core, KernelExpansion | Neighbours | NadarayaWatson | LocalPolynomial)
    per_held_row = 1e-8 * max(map(len, arrays), default=0) * compares
    return 1e-10 * sum(array.size for array in arrays) + per_held_row


# The usual rows that an explanation compares with.


def usual_rows(run: Run, given: Rows | None = None) -> Rows:
    """The user's rows, or the model's sample, or else rows made up from its summaries.

    They come in a fixed random order, so the first few are a sample too.
    """
    rng = np.random.default_rng(0)
    rows = given if given is not None else run.sample.rows if run.sample else None
    if rows is not None:
        return rows.take(rng.permutation(len(rows))[:MOST_ROWS])
    if run.marginals is not None:
        return run.marginals.made_up_rows(run.columns)
    # A file without marginals has only the monitor's histograms to go by.
    values = np.full((MADE_UP_ROWS, len(run.columns)), np.nan)
    texts = {}
    for position, column in enumerate(run.columns):
        if column.kind in ("text", "image"):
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


def commonest(codes: Floats, most: int) -> Ints:
    counts = np.bincount(codes[codes >= 0].astype(np.intp))
    return np.argsort(-counts, kind="stable")[: min(most, np.count_nonzero(counts))]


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
