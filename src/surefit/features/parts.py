"""The two shapes from which every transform is put together."""

import dataclasses
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np

from surefit.arrays import Floats, Ints, Matrix, Values
from surefit.codec import require
from surefit.features.recipe import Feature
from surefit.tables.rows import Rows

# Batches of this many cells stay in the processor's cache from one array operation to the next.
BATCH_CELLS = 100_000


class Uncached:
    """For plain classes: what `cached_property` has worked out is not sent between processes."""

    def __getstate__(self) -> dict[str, Any]:
        return {f.name: getattr(self, f.name) for f in dataclasses.fields(self)}  # type: ignore[arg-type]


class FeatureSource(Uncached, ABC):
    """Makes features from rows."""

    @abstractmethod
    def apply(self, rows: Rows) -> Matrix:
        """A new float64 matrix, which the caller may change."""

    @abstractmethod
    def describe(self, names: Sequence[str]) -> list[Feature]:
        """Its features, given the names of the table's columns."""


class FeatureStep(Uncached, ABC):
    """Makes features from other features."""

    @abstractmethod
    def apply(self, x: Floats) -> Floats:
        """May change `x`."""

    @abstractmethod
    def describe(self, inputs: Sequence[Feature]) -> list[Feature]: ...


def side_by_side(blocks: Sequence[Floats], rows: int) -> Floats:
    if len(blocks) == 1:
        return blocks[0]
    return np.concatenate(blocks, axis=1) if blocks else np.empty((rows, 0))


def whole_numbers(values: Any) -> Ints:
    return np.asarray(values, dtype=np.int64)


def require_positions(positions: Values, size: float = np.inf) -> None:
    is_whole = positions.dtype.kind in "iu"
    require(is_whole and ((positions >= 0) & (positions < size)).all(), "position out of range")


def require_aligned(*arrays: Values) -> None:
    require(len({array.shape for array in arrays}) == 1, "arrays of a feature differ in length")
