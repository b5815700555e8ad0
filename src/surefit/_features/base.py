"""What features are made of: the recipe, sources and steps, and their view of the target."""

import dataclasses
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np

from surefit._schema.columns import Rows
from surefit._storage.codec import require
from surefit._utils.arrays import Floats, Ints, Matrix, Values

# Batches of this many cells stay in the processor's cache from one array operation to the next.
BATCH_CELLS = 100_000
INNER_FOLDS = 5
MOST_CLASSES = 8


@dataclass(frozen=True)
class Recipe:
    """How to turn rows into a matrix."""

    # "raw" keeps NaN; the others impute, and add an indicator where training rows had gaps.
    numbers: Literal["raw", "imputed", "standard", "robust", "quantile"] = "standard"
    # "native" gives codes 0..levels-1, and NaN for missing, rare or unseen levels. "onehot" turns
    # to target coding where levels are too many. "target" is cross-fitted. "one_way" gives a
    # column either indicators or target coding, and never both.
    categories: Literal["native", "onehot", "target", "one_way"] = "onehot"
    # Also give the target and frequency coding of categories, and of numbers that look like codes.
    codes: bool = False
    # Most pairs of categories or codes whose combination is target and frequency coded.
    pairs: int = 0
    # Most sums, differences, products and ratios of two numbers to add.
    arithmetic: int = 0
    # Also summarise each row across every family of numbered columns.
    summaries: bool = False
    # Most pairs of a number and a category to add the number's mean by level for.
    level_means: int = 0
    basis: Literal["none", "polynomial", "spline"] = "none"
    degree: int = 2
    # Principal components to keep, and most features to keep; 0 leaves all as they are.
    pca: int = 0
    select: int = 0
    # "sparse" (TF-IDF), "words" (that of single words alone) and "counts" make the matrix CSR when
    # there is text; the others are dense. "spectrum" is the string kernel's.
    text: Literal["reduced", "sparse", "words", "counts", "embedding", "spectrum"] = "reduced"
    single_precision: bool = False
    # Height, width and channels: the matrix is then the pixels of that image and nothing else.
    pixels: tuple[int, ...] = ()
    # With `pixels`: what a pretrained model's last block takes in, in place of the pixels.
    trunk: bool = False


@dataclass(frozen=True)
class Feature:
    """One column of the matrix.

    `sources` are the positions of the table's columns that it comes from. Where `linear` is true,
    it equals (x - center) / scale for the quantity x that `name` describes, in the user's units.
    `increasing` says that it never falls as its one source column, a number or date, rises.
    """

    name: str
    sources: tuple[int, ...]
    # A "binary" feature is exactly 0 or 1 in the training rows.
    kind: Literal["number", "binary", "category", "count"] = "number"
    # For the kind "category": each code's position in the source column's levels.
    levels: tuple[int, ...] = ()
    linear: bool = True
    center: float = 0.0
    scale: float = 1.0
    increasing: bool = False
    # How many features are multiplied in it, under a polynomial basis.
    degree: int = 1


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


def from_entries(values: Floats, rows: Ints, columns: Ints, shape: tuple[int, int]) -> Matrix:
    """A CSR array from entries that are sorted by column, with 32-bit indices for scikit-learn."""
    from scipy.sparse import coo_array, csr_array

    columns = columns.astype(np.int32)
    if shape[0] == 1:
        return csr_array((values, columns, np.array([0, len(values)], np.int32)), shape=shape)
    return coo_array((values, (rows.astype(np.int32), columns)), shape=shape).tocsr()


def join_sparse(dense: Floats, blocks: Sequence[Matrix]) -> Matrix:
    """A CSR array of the dense matrix's type."""
    from scipy.sparse import csr_array, hstack

    if len(dense) != 1:
        parts = [csr_array(dense), *blocks] if dense.shape[1] else blocks
        return csr_array(hstack(parts, format="csr", dtype=dense.dtype))
    # SciPy's own checks would take longer than all else that one row needs.
    columns: list[Any] = [np.flatnonzero(dense)]
    values = [dense[0, columns[0]]]
    width = dense.shape[1]
    for block in blocks:
        columns.append(block.indices + width)
        values.append(block.data)
        width += block.shape[1]
    joined = np.concatenate(columns)
    return from_entries(np.concatenate(values, dtype=dense.dtype), joined * 0, joined, (1, width))


@dataclass(frozen=True, eq=False)
class Supervision:
    """The training rows' target. `classes` is 0 for a regression.

    Nothing is stored about a level, word or value that fewer than `fewest` of the rows share.
    """

    y: Values
    weight: Floats | None
    classes: int
    seed: int
    group: Values | None = None
    time: Values | None = None
    fewest: int = 1

    @cached_property
    def weights(self) -> Floats:
        if self.weight is None or not self.weight.sum() > 0:
            return np.ones(len(self.y))
        scaled: Floats = self.weight / self.weight.mean()
        return scaled

    @cached_property
    def followed(self) -> Ints:
        """The classes that have a response: the second of two, or the commonest few of more."""
        if self.classes <= 2:
            return np.array([1] * bool(self.classes), dtype=np.int64)
        counts = np.bincount(self.y.astype(np.intp), minlength=self.classes)
        return np.argsort(-counts, kind="stable")[:MOST_CLASSES]

    @cached_property
    def responses(self) -> Floats:
        """(outputs, rows): the standardised target, or centred indicators of classes."""
        if self.classes:
            values = (self.y == self.followed[:, np.newaxis]).astype(np.float64)
        else:
            values = self.y[np.newaxis] / (np.abs(self.y).max(initial=0.0) or 1.0)
        centred: Floats = values - (values @ self.weights / max(1, len(self.y)))[:, np.newaxis]
        if not self.classes and centred.any():
            centred /= centred.std()
        return centred

    @cached_property
    def folds(self) -> Ints:
        """Each row's inner fold: whole groups, stretches of time, or rows at random."""
        random = np.random.default_rng(self.seed)
        if self.group is not None:
            groups, member_of = np.unique(self.group, return_inverse=True)
            return (random.permutation(len(groups)) % INNER_FOLDS)[member_of]
        if self.time is not None:
            cuts = np.quantile(self.time, np.arange(1, INNER_FOLDS) / INNER_FOLDS, method="lower")
            return np.searchsorted(cuts, self.time)
        return random.permutation(len(self.y)) % INNER_FOLDS

    def take(self, positions: Ints | slice) -> "Supervision":
        weight, group, time = (
            None if values is None else values[positions]
            for values in (self.weight, self.group, self.time)
        )
        return replace(self, y=self.y[positions], weight=weight, group=group, time=time)


def sample_of(rows: int, most: int) -> Ints | slice:
    """Positions of at most so many rows: always the same ones, and following no period."""
    if rows <= most:
        return slice(None)
    return np.sort(np.random.default_rng(0).choice(rows, most, replace=False, shuffle=False))
