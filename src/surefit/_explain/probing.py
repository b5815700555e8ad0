"""Asking a predictor about rows made up of other rows' values."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from surefit._features.embedding import embed
from surefit._models.boosting.predictors import Booster
from surefit._models.kernel.predictors import KernelExpansion
from surefit._models.neighbours.predictors import LocalPolynomial, NadarayaWatson, Neighbours
from surefit._models.own.predictors import FittedEstimator
from surefit._models.predictors import Predictor, RowPredictor
from surefit._models.trees.predictors import Forest, MedianOfTrees, Tree
from surefit._record.run import Run
from surefit._schema.columns import TEXT_KINDS, Column, Rows
from surefit._storage.codec import encode
from surefit._utils.arrays import Bools, Ints

# The most values in one batch of made-up rows.
MOST_CELLS = 2_000_000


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
        return [i for i, c in enumerate(self.columns) if c.kind in TEXT_KINDS]


def _core_seconds(core: Predictor) -> float:
    if isinstance(core, Booster):
        return 5e-9 * core.trees
    if isinstance(core, Forest | MedianOfTrees):
        return 6e-8 * len(core.splits.roots)
    if isinstance(core, FittedEstimator):
        return 5e-5
    if isinstance(core, Tree):
        return 5e-7
    # Linear models, networks and methods that hold rows use each of their numbers about once.
    arrays = [blob for blob in encode(core)[1] if isinstance(blob, np.ndarray)]
    compares = isinstance(core, KernelExpansion | Neighbours | NadarayaWatson | LocalPolynomial)
    per_held_row = 1e-8 * max(map(len, arrays), default=0) * compares
    return 1e-10 * sum(array.size for array in arrays) + per_held_row
