"""A fitted recipe: from rows to a matrix."""

from collections.abc import Mapping
from functools import cached_property

import numpy as np

from surefit._features.base import (
    BATCH_CELLS,
    Feature,
    FeatureSource,
    FeatureStep,
    Uncached,
    join_sparse,
    side_by_side,
)
from surefit._schema.columns import Rows
from surefit._storage.codec import require, storable
from surefit._utils.arrays import Floats, Matrix

_NOTHING = Feature("(no input)", ())


@storable("transform")
class Transform(Uncached):
    """The matrix is `steps([shaping(quantities), levels])`, followed by the `sparse` features."""

    # Of the table's columns.
    names: tuple[str, ...]
    quantities: tuple[FeatureSource, ...] = ()
    shaping: tuple[FeatureStep, ...] = ()
    levels: tuple[FeatureSource, ...] = ()
    steps: tuple[FeatureStep, ...] = ()
    sparse: tuple[FeatureSource, ...] = ()
    single_precision: bool = False

    def apply(self, rows: Rows, known: Mapping[FeatureSource, Matrix] | None = None) -> Matrix:
        """`known` holds some sources' outputs: cross-fitted ones, or those that a blend shares."""
        known = known or {}
        dtype = np.float32 if self.single_precision else np.float64
        dense = self._in_batches(rows, known, dtype)
        if not self.sparse:
            return dense if dense.shape[1] else np.zeros((len(rows), 1), dtype)
        blocks = [known[part] if part in known else part.apply(rows) for part in self.sparse]
        return join_sparse(dense, blocks)

    @cached_property
    def features(self) -> tuple[Feature, ...]:
        features = [f for part in self.quantities for f in part.describe(self.names)]
        for step in self.shaping:
            features = step.describe(features)
        features += [f for part in self.levels for f in part.describe(self.names)]
        for step in self.steps:
            features = step.describe(features)
        features += [f for part in self.sparse for f in part.describe(self.names)]
        return tuple(features) or (_NOTHING,)

    def _in_batches(self, rows: Rows, known: Mapping[FeatureSource, Matrix], dtype: type) -> Floats:
        size = min(max(256, BATCH_CELLS // max(1, len(self.names))), 4096)
        if len(rows) <= size:
            return np.ascontiguousarray(self._dense(rows, known, slice(None)), dtype)
        matrix: Floats | None = None
        for start in range(0, len(rows), size):
            batch = slice(start, start + size)
            block = self._dense(rows.take(batch), known, batch)
            if matrix is None:
                matrix = np.empty((len(rows), block.shape[1]), dtype)
            matrix[batch] = block
        assert matrix is not None
        return matrix

    def _dense(self, rows: Rows, known: Mapping[FeatureSource, Matrix], batch: slice) -> Floats:
        blocks = [
            known[part][batch].astype(np.float64) if part in known else part.apply(rows)
            for part in self.quantities
        ]
        x = side_by_side(blocks, len(rows))
        for step in self.shaping:
            x = step.apply(x)
        if self.levels:
            levels = [known[p][batch] if p in known else p.apply(rows) for p in self.levels]
            x = np.concatenate([x, *levels], axis=1)
        for step in self.steps:
            x = step.apply(x)
        return x

    def check(self) -> None:
        sources = (*self.quantities, *self.levels, *self.sparse)
        require(
            all(isinstance(part, FeatureSource) for part in sources), "not a source of features"
        )
        steps = (*self.shaping, *self.steps)
        require(all(isinstance(step, FeatureStep) for step in steps), "not a step between features")
