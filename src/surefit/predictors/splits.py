"""The branching of one tree or many, as arrays that NumPy walks for all trees at once."""

from collections.abc import Iterator

import numpy as np

from surefit.arrays import Bools, Floats, Ints, Matrix
from surefit.codec import require, storable

_LARGEST = float(np.finfo(np.float32).max)
# Pairs of a row and a tree that are walked together: enough to hide NumPy's cost per call, and
# few enough that they and their trees stay in the processor's cache.
_PAIRS, _ROWS = 16_384, 2_048
# Below this many pairs, setting aside those that have reached a leaf costs more than it saves.
_FEW_PAIRS = 1_000


def single_precision(x: Matrix) -> Floats:
    """The matrix as tree libraries see it, with no value made infinite by the cast."""
    if x.dtype == np.float32:
        return np.asarray(x)
    return np.asarray(np.minimum(np.maximum(x, -_LARGEST), _LARGEST), dtype=np.float32)


def is_array(value: object, kinds: str, shape: tuple[int | None, ...]) -> bool:
    """For `check` methods. `kinds` are NumPy's letters; None in `shape` matches any length."""
    return (
        isinstance(value, np.ndarray)
        and value.dtype.kind in kinds
        and value.ndim == len(shape)
        and all(due in (None, length) for due, length in zip(shape, value.shape, strict=True))
    )


@storable("splits")
class Splits:
    """Nodes 0..count-1 are splits, and node count + i is leaf i, which trees may share.

    A row at split s goes left if its feature, in single precision, is at most `thresholds[s]`.
    `inputs[s]` is twice that feature's position, plus one if missing values go right.
    `steps[s]` is how far ahead the left and the right child are. Each of the three arrays ends
    with one more entry, of zeros, which holds a row in place once it is at a leaf.
    """

    width: int
    roots: Ints
    inputs: Ints
    thresholds: Floats
    steps: Ints

    @classmethod
    def build(
        cls,
        width: int,
        roots: Ints,
        features: Ints,
        thresholds: Floats,
        missing_left: Bools,
        children: Ints,
    ) -> "Splits":
        """From an entry per split; `children` (splits, 2) are nodes that follow their parent."""
        exact = np.clip(thresholds, -_LARGEST, _LARGEST)
        cuts = exact.astype(np.float32)
        # Rounding down sends every single-precision value to the same side as the exact cut does.
        np.nextafter(cuts, np.float32(-np.inf), out=cuts, where=cuts > exact)
        inputs = np.append(2 * features.astype(np.int64) + ~missing_left, 0)
        steps = np.zeros((len(cuts) + 1, 2), dtype=np.int32)
        steps[:-1] = children - np.arange(len(cuts), dtype=np.int32)[:, np.newaxis]
        return cls(
            width,
            roots.astype(np.int32),
            inputs.astype(np.min_scalar_type(2 * width)),
            np.append(cuts, np.float32(0)),
            steps,
        )

    @property
    def count(self) -> int:
        return len(self.inputs) - 1

    @property
    def features(self) -> Ints:
        return (self.inputs[:-1] // 2).astype(np.int64)

    @property
    def missing_left(self) -> Bools:
        goes_left: Bools = self.inputs[:-1] % 2 == 0
        return goes_left

    @property
    def children(self) -> Ints:
        return self.steps[:-1] + np.arange(self.count)[:, np.newaxis]

    def leaves(self, x: Matrix, trees: int) -> Iterator[tuple[slice, slice, Ints]]:
        """Blocks of rows and of the first `trees` trees, with the (trees, rows) leaves reached."""
        if x.shape[1] != self.width:
            raise ValueError(f"the trees need {self.width} features, not {x.shape[1]}")
        for first_row in range(0, len(x), _ROWS):
            rows = slice(first_row, first_row + _ROWS)
            block = single_precision(x[rows])
            # Each feature twice, missing as the least and as the greatest value.
            sided = np.empty((*block.shape, 2), dtype=np.float32)
            np.fmax(block, -np.inf, out=sided[:, :, 0])
            np.fmin(block, np.inf, out=sided[:, :, 1])
            together = _PAIRS // len(block)
            for first_tree in range(0, trees, together):
                chosen = slice(first_tree, min(first_tree + together, trees))
                yield rows, chosen, self._walk(sided, self.roots[chosen])

    def _walk(self, sided: Floats, roots: Ints) -> Ints:
        rows, count = len(sided), self.count
        values, steps = sided.reshape(-1), self.steps.reshape(-1)
        ends = nodes = roots.astype(np.intp).repeat(rows)
        starts = np.tile(np.arange(rows) * (2 * self.width), len(roots)) if rows > 1 else None
        walking: Ints | slice = slice(None)
        while len(nodes) and nodes.min() < count:
            for _ in range(3):
                inputs = self.inputs.take(nodes, mode="clip")
                seen = values.take(inputs if starts is None else starts + inputs, mode="clip")
                sides = nodes + nodes
                sides += seen > self.thresholds.take(nodes, mode="clip")
                nodes += steps.take(sides, mode="clip")
            if starts is not None and len(nodes) > _FEW_PAIRS:
                going = np.flatnonzero(nodes < count)
                if len(going) < 0.8 * len(nodes):
                    ends[walking] = nodes
                    walking = going if isinstance(walking, slice) else walking.take(going)
                    nodes, starts = nodes.take(going), starts.take(going)
        ends[walking] = nodes
        return (ends - count).reshape(len(roots), rows)

    def last_leaf(self) -> int:
        return int(max(self.children.max(initial=0), self.roots.max())) - self.count

    def check(self) -> None:
        require(is_array(self.inputs, "u", (None,)) and len(self.inputs), "trees lack features")
        entries = len(self.inputs)
        require(is_array(self.thresholds, "f", (entries,)), "trees need a threshold per split")
        require(is_array(self.steps, "i", (entries, 2)), "trees need two children per split")
        require(is_array(self.roots, "i", (None,)) and len(self.roots), "trees lack roots")
        require(isinstance(self.width, int), "trees lack a number of features")
        require((self.features < self.width).all(), "a tree's feature is out of range")
        require(self.roots.min() >= 0, "a tree's root is out of range")
        forwards = ((self.steps[:-1] > 0) & (self.steps[:-1] < 2**31)).all()
        require(forwards and not self.steps[-1].any(), "a tree has a loop")
