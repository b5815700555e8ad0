"""Tags as an indicator for each common item, and vectors as their entries."""

from collections import Counter
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from surefit._features.base import Feature, FeatureSource, Supervision, require_positions, sample_of
from surefit._features.reduction import principal_axes
from surefit._parsing.lists import vector_entries, vector_form
from surefit._schema.columns import Column, Rows
from surefit._storage.codec import require, storable
from surefit._utils.arrays import Floats, Ints, Matrix, Values

MOST_TAGS = 200
# For methods that take no sparse matrix: so many of a sparse vector's entries, and components.
MOST_ENTRIES, COMPONENTS = 200, 24
COMPONENT_ROWS = 3000


@storable("tags")
class TagIndicators(FeatureSource):
    column: int
    name: str
    items: tuple[str, ...]

    def apply(self, rows: Rows) -> Floats:
        x = np.zeros((len(rows), len(self.items) + 1))
        for row, tags in enumerate(rows.texts[self.name].tolist()):
            for tag in (tags or "").split("|"):
                x[row, self._places.get(tag, -1)] = 1.0
        return x[:, :-1]

    @cached_property
    def _places(self) -> dict[str, int]:
        return {item: place for place, item in enumerate(self.items)}

    def describe(self, names: Sequence[str]) -> list[Feature]:
        return [Feature(f"{self.name} has {item}", (self.column,), "binary") for item in self.items]


def common_tags(cells: Values, fewest: int) -> list[str]:
    """The commonest items among those that `fewest` rows have, two at least, and not all."""
    counts = Counter(tag for tags in filter(None, cells.tolist()) for tag in tags.split("|"))
    common = [tag for tag, count in counts.most_common() if max(2, fewest) <= count < len(cells)]
    return sorted(common[:MOST_TAGS])


def fit_tags(rows: Rows, column: int, name: str, fewest: int) -> TagIndicators | None:
    items = common_tags(rows.texts[name], fewest)
    return TagIndicators(column, name, tuple(items)) if items else None


def is_sparse(cells: Values) -> bool:
    return vector_form(next(filter(None, cells), None))[0] == "sparse"


def sparse_matrix(cells: Values, length: int) -> Matrix:
    """Packed vectors as a CSR array, with 0 for whatever is missing or infinite."""
    from scipy.sparse import csr_array

    entries = [vector_entries(cell) for cell in [None, *cells.tolist()]]
    positions, values = map(np.concatenate, zip(*entries, strict=True))
    starts = np.cumsum([len(each) for each, _ in entries], dtype=np.int32)
    values = np.nan_to_num(values, posinf=0.0, neginf=0.0)
    return csr_array((values, positions.astype(np.int32), starts), shape=(len(cells), length))


def _columns_at(x: Matrix, positions: Ints) -> Matrix:
    """`x[:, positions]`, for which SciPy would make an array as long as `x` is wide."""
    from scipy.sparse import csr_array

    places = np.searchsorted(positions[:-1], x.indices).astype(x.indices.dtype)
    values = np.where(positions[places] == x.indices, x.data, 0.0)
    picked = csr_array((values, places, x.indptr), shape=(x.shape[0], len(positions)))
    picked.eliminate_zeros()
    return picked


@storable("vector")
class DenseVector(FeatureSource):
    """Every entry of a vector, with NaN for a missing one."""

    column: int
    name: str
    length: int

    def apply(self, rows: Rows) -> Floats:
        x = np.zeros((len(rows), self.length))
        for row, cell in enumerate(rows.texts[self.name].tolist()):
            positions, values = vector_entries(cell) if cell else (slice(None), np.nan)
            x[row, positions] = values
        return np.where(np.isinf(x), np.nan, x)

    def describe(self, names: Sequence[str]) -> list[Feature]:
        return [Feature(f"{self.name}[{j}]", (self.column,)) for j in range(self.length)]

    def check(self) -> None:
        require(self.column >= 0 and 0 < self.length <= 2**24, "bad vector")


@storable("sparse_vector")
class SparseVector(FeatureSource):
    """A CSR array of the entries at the rising `positions`, divided by `scale`."""

    column: int
    name: str
    length: int
    positions: Ints
    scale: Floats
    # Whether no entry was negative in training.
    are_counts: bool = False

    def apply(self, rows: Rows) -> Matrix:
        x = _columns_at(sparse_matrix(rows.texts[self.name], self.length), self.positions)
        x.data = np.clip(x.data / self.scale[x.indices], 0 if self.are_counts else -1e6, 1e6)
        return x

    def describe(self, names: Sequence[str]) -> list[Feature]:
        return [
            Feature(
                f"{self.name}[{j}]",
                (self.column,),
                "count" if self.are_counts else "number",
                scale=scale,
            )
            for j, scale in zip(self.positions.tolist(), self.scale.tolist(), strict=True)
        ]

    def check(self) -> None:
        require_positions(self.positions, self.length)
        require(len(self.positions) > 0 and (np.diff(self.positions) > 0).all(), "bad positions")
        require(self.scale.shape == self.positions.shape and (self.scale > 0).all(), "bad scale")


@storable("reduced_vector")
class ReducedVector(FeatureSource):
    """The `kept` entries of a sparse vector, then all its entries times `loadings`."""

    entries: SparseVector
    kept: Ints
    loadings: Floats

    def apply(self, rows: Rows) -> Floats:
        x = self.entries.apply(rows)
        return np.hstack([x[:, self.kept].toarray(), x @ self.loadings])

    def describe(self, names: Sequence[str]) -> list[Feature]:
        entries, name = self.entries.describe(names), self.entries.name
        return [entries[j] for j in self.kept] + [
            Feature(f"{name}: component {j + 1}", (self.entries.column,), linear=False)
            for j in range(self.loadings.shape[1])
        ]

    def check(self) -> None:
        require_positions(self.kept, len(self.entries.positions))
        require(
            self.loadings.ndim == 2 and len(self.loadings) == len(self.entries.scale),
            "bad loadings",
        )


def fit_sparse(
    rows: Rows, position: int, column: Column, fewest: int, *, counts: bool
) -> SparseVector | None:
    """The entries that `fewest` rows have. With `counts`, unscaled if none is negative."""
    length = column.spelling.length
    x = sparse_matrix(rows.texts[column.name], length)
    used, owners, holders = np.unique(x.indices, return_inverse=True, return_counts=True)
    kept = holders >= fewest
    if not kept.any():
        return None
    are_counts = bool(counts and (x.data >= 0).all())
    # The entry's mean size in the rows that have it, to a power of two.
    sizes = np.bincount(owners, np.abs(x.data))[kept] / holders[kept]
    scale = np.ones(len(sizes)) if are_counts else np.ldexp(1.0, np.frexp(sizes)[1])
    return SparseVector(position, column.name, length, used[kept], scale, are_counts)


def reduce_sparse(entries: SparseVector, rows: Rows, target: Supervision) -> ReducedVector:
    """The entries that follow the target most closely and, if some are left out, components."""
    x = entries.apply(rows)
    width = x.shape[1]
    if width <= MOST_ENTRIES:
        return ReducedVector(entries, np.arange(width), np.empty((width, 0)))
    variance = (x * x).mean(axis=0) - x.mean(axis=0) ** 2
    covariance = x.T @ (target.responses * target.weights).T
    relevance = (covariance**2).sum(axis=1) / np.maximum(variance, 1e-12)
    kept = np.sort(np.argsort(-relevance, kind="stable")[:MOST_ENTRIES])
    sample = x[sample_of(len(rows), COMPONENT_ROWS)].astype(np.float32)
    return ReducedVector(entries, kept, principal_axes(sample, COMPONENTS, passes=2))
