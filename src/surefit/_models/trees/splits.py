"""The one layout of every tree, forest and booster, and the way to the kernel that evaluates it."""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from surefit._models.trees import _kernel
from surefit._storage.codec import DamagedError, require, storable
from surefit._utils.arrays import (
    LARGEST_SINGLE,
    Bools,
    Floats,
    Ints,
    Matrix,
    is_array,
    single_precision,
)

# The most cells that are converted at a time. Between blocks, Python can answer Ctrl-C.
_BLOCK_CELLS = 1 << 22
# No branch is taken to be rarer than this.
_LEAST_SHARE = 1e-6


class _Prepared(NamedTuple):
    trees: object
    leaf_count: int
    depth: int


@storable("tree_splits")
class Splits:
    """The branching of one tree or many, over a matrix of `width` features.

    Nodes 0..count-1 are splits, and node count + i is leaf i. What a leaf predicts is row i of a
    table that the predictor holds; several branches may end in one leaf. Tree t starts at node
    `roots[t]`, which is a leaf if the tree has no split. The trees' splits lie end to end, and each
    comes after its one parent.

    A row at split s goes to `children[s, 0]` (left) or `children[s, 1]` (right), by its value of
    feature `features[s]`, rounded to single precision:

    - A missing value (NaN) goes left if `missing_left[s]`.
    - If s is `category_splits[j]`, the value is a level's code, and goes left if it is one of
      `left_levels(j)`. `missing_left[s]` is false there, and `thresholds[s]` unused.
    - Otherwise it goes left if it is at most `thresholds[s]`, a finite single-precision number.
    """

    width: int
    roots: Ints
    features: Ints
    thresholds: Floats
    missing_left: Bools
    children: Ints
    category_splits: Ints
    # A row of bytes for each category split: level c is bit c % 8 of byte c // 8.
    category_sets: Ints

    @classmethod
    def build(
        cls,
        width: int,
        roots: ArrayLike,
        features: Ints,
        thresholds: Floats,
        missing_left: Bools,
        children: Ints,
        category_splits: ArrayLike = (),
        category_sets: Ints | None = None,
    ) -> "Splits":
        """From arrays of any precision."""
        exact = np.clip(thresholds, -LARGEST_SINGLE, LARGEST_SINGLE)
        cuts = exact.astype(np.float32)
        # Rounding down sends every single-precision value to the same side as the exact cut does.
        np.nextafter(cuts, np.float32(-np.inf), out=cuts, where=cuts > exact)
        require(((features >= 0) & (features < width)).all(), "a tree's feature is out of range")
        return cls(
            width,
            np.array(roots, np.int32),
            features.astype(np.min_scalar_type(width) if width < 2**16 else np.int32),
            cuts,
            missing_left.astype(bool),
            children.astype(np.int32),
            np.array(category_splits, np.int32),
            np.zeros((0, 0), np.uint8) if category_sets is None else category_sets,
        )

    @property
    def count(self) -> int:
        return len(self.features)

    @property
    def leaf_count(self) -> int:
        """The rows that a table of leaves must have."""
        return self._prepared.leaf_count

    def left_levels(self, position: int) -> Ints:
        """The codes that the split `category_splits[position]` sends left."""
        return np.flatnonzero(np.unpackbits(self.category_sets[position], bitorder="little"))

    def sums(self, x: Matrix, values: Floats, trees: range, outputs: int) -> Floats:
        """(rows, outputs): the `values` (leaves, k) that each row reaches, summed over the trees.

        Trees take turns among the outputs: tree t adds to the k from (t * k) % outputs on. They are
        added in their order, in double precision.
        """
        totals, values = np.empty((x.shape[0], outputs)), np.ascontiguousarray(values)
        for rows, block in self._blocks(x):
            _kernel.sums(self._prepared.trees, block, values, trees.start, trees.stop, totals[rows])
        return totals

    def leaves(self, x: Matrix, trees: int) -> Ints:
        """(rows, trees): the leaf that each row reaches in each of the first trees."""
        numbers = np.arange(self.leaf_count, dtype=float)[:, np.newaxis]
        return self.sums(x, numbers, range(trees), trees).astype(np.intp)

    def shapley_values(
        self, x: Matrix, values: Floats, trees: int, outputs: int, left_shares: Floats
    ) -> Floats:
        """(rows, outputs, width + 1): each feature's share of `sums`, and then the rest.

        A feature that is left out sends `left_shares[s]` of a row left at its split s (Lundberg
        and others, 2020, "From local explanations to global understanding").
        """
        # Enough points for a polynomial with a factor for each feature on a path, less one.
        count = min(self._prepared.depth, self.width) // 2 + 1
        points, weights = np.polynomial.legendre.leggauss(count)
        rule = np.append(0.0, (points + 1) / 2), np.append(0.0, weights / 2)
        shares = np.clip(left_shares, _LEAST_SHARE, 1 - _LEAST_SHARE).astype(np.float32)
        found = np.zeros((x.shape[0], outputs, self.width + 1))
        values, prepared = np.ascontiguousarray(values), self._prepared.trees
        for rows, block in self._blocks(x):
            _kernel.shapley_values(prepared, block, values, trees, shares, *rule, found[rows])
        return found

    def left_shares(self, x: Matrix) -> Floats:
        """For each split, the share of these rows that go left. Branches must share no leaf."""
        leaves = self.leaves(x, len(self.roots)).ravel()
        # The small addition gives a split that no row reaches even shares.
        reach = np.bincount(self.count + leaves, minlength=self.count + self.leaf_count) + 1e-3
        for _ in range(self._prepared.depth):
            reach[: self.count] = reach[self.children].sum(axis=1)
        shares: Floats = reach[self.children[:, 0]] / reach[: self.count]
        return shares

    def first(self, trees: int) -> tuple["Splits", Ints | slice]:
        """The first trees alone, and the rows of the table of leaves that are theirs."""
        if trees == len(self.roots):
            return self, slice(None)
        count = int(min(self.roots[trees:].min(), self.count))
        nodes: Ints = np.append(self.children[:count], self.roots[:trees])
        at_leaf = nodes >= self.count
        used, renumbered = np.unique(nodes[at_leaf] - self.count, return_inverse=True)
        nodes[at_leaf] = count + renumbered
        has_set = self.category_splits < count
        kept = Splits.build(
            self.width,
            nodes[2 * count :],
            self.features[:count],
            self.thresholds[:count],
            self.missing_left[:count],
            nodes[: 2 * count].reshape(count, 2),
            self.category_splits[has_set],
            self.category_sets[has_set],
        )
        return kept, used

    def _blocks(self, x: Matrix) -> Iterator[tuple[slice, Floats]]:
        size = _BLOCK_CELLS // (self.width + 1) + 1
        for start in range(0, x.shape[0], size):
            rows = slice(start, start + size)
            block = x[rows] if isinstance(x, np.ndarray) else x[rows].toarray()
            yield rows, np.ascontiguousarray(single_precision(block))

    @cached_property
    def _prepared(self) -> _Prepared:
        arrays = (
            np.ascontiguousarray(self.roots, np.int32),
            np.ascontiguousarray(self.features, np.int32),
            np.ascontiguousarray(self.thresholds, np.float32),
            np.ascontiguousarray(self.missing_left, bool),
            np.ascontiguousarray(self.children, np.int32),
            np.ascontiguousarray(self.category_splits, np.int32),
            np.ascontiguousarray(self.category_sets, np.uint8),
        )
        try:
            return _Prepared(*_kernel.prepare(self.width, *arrays))
        except ValueError as error:
            raise DamagedError(str(error)) from None

    def check(self) -> None:
        """The kernel tests the indices, on a copy of its own, whenever it is first called."""
        expected = [
            (self.roots, np.int32, (None,)),
            (self.features, np.int32, (None,)),
            (self.thresholds, np.float32, (self.count,)),
            (self.missing_left, np.bool_, (self.count,)),
            (self.children, np.int32, (self.count, 2)),
            (self.category_splits, np.int32, (None,)),
            (self.category_sets, np.uint8, (len(self.category_splits), None)),
        ]
        for array, dtype, shape in expected:
            fits = is_array(array, "biuf", shape) and np.can_cast(array.dtype, dtype)
            require(fits, "an array of trees has the wrong shape or type")
        require(np.isfinite(self.thresholds).all(), "a threshold is not finite")
        require(self.leaf_count, "there are no trees")
