"""The few operations that every exported model is made of.

Each gives a matrix of doubles, with a row for each row of the table and NaN for a gap. A row's
result depends on that row alone. Comparisons are false at a gap, and serve only `where`.
"""

import hashlib
import pickle
from collections.abc import Iterable, Sequence
from functools import singledispatch
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from surefit._models.trees.splits import Splits
from surefit._utils.arrays import LARGEST_SINGLE, Floats, Ints
from surefit._utils.errors import SurefitError

# Stands for infinity, which SQL has no literal for.
LARGEST = 1e308
Operand: TypeAlias = "Node | ArrayLike"


class Node:
    """An operation on `inputs`, with constant `data`. Nodes that compute the same share a `key`."""

    # Makes NumPy leave `array * node` to the node.
    __array_ufunc__ = None

    def __init__(self, op: str, width: int, inputs: Sequence["Node"] = (), **data: Any) -> None:
        self.op, self.width, self.inputs, self.data = op, width, tuple(inputs), data
        content = (op, width, [each.key for each in inputs], data)
        self.key: bytes = hashlib.sha256(pickle.dumps(content)).digest()

    def __getitem__(self, columns: slice | ArrayLike) -> "Node":
        """The columns at these positions, which may repeat."""
        every = np.arange(self.width)
        chosen = np.ravel(
            every[columns if isinstance(columns, slice) else np.asarray(columns, int)]
        )
        if np.array_equal(chosen, every):
            return self
        if not len(chosen):
            return NOTHING
        if self.op == "take":
            return self.inputs[0][self.data["columns"][chosen]]
        start = 0
        for part in self.inputs if self.op == "join" else ():
            if start <= chosen.min() and chosen.max() < start + part.width:
                return part[chosen - start]
            start += part.width
        return Node("take", len(chosen), [self], columns=chosen)

    def __add__(self, other: Operand) -> "Node":
        return cellwise("add", self, other)

    def __sub__(self, other: Operand) -> "Node":
        return cellwise("subtract", self, other)

    def __rsub__(self, other: Operand) -> "Node":
        return cellwise("subtract", other, self)

    def __mul__(self, other: Operand) -> "Node":
        return cellwise("multiply", self, other)

    def __truediv__(self, other: Operand) -> "Node":
        """Division by zero gives an infinity or a gap."""
        return cellwise("divide", self, other)

    def __rtruediv__(self, other: Operand) -> "Node":
        return cellwise("divide", other, self)

    def __lt__(self, other: Operand) -> "Node":
        return cellwise("less", self, other)

    def __le__(self, other: Operand) -> "Node":
        return cellwise("at_most", self, other)

    def __gt__(self, other: Operand) -> "Node":
        return cellwise("less", other, self)

    def __ge__(self, other: Operand) -> "Node":
        return cellwise("at_most", other, self)

    def __abs__(self) -> "Node":
        return cellwise("abs", self)

    def __matmul__(self, weights: ArrayLike) -> "Node":
        """With weights (m, k) or (runs, m, k): each run of m columns gives k. It takes no gaps."""
        stacked = np.asarray(weights, float)
        stacked = stacked if stacked.ndim == 3 else stacked[np.newaxis]
        width = self.width // stacked.shape[1] * stacked.shape[2]
        return Node("product", width, [self], weights=stacked) if width else NOTHING

    __radd__ = __add__
    __rmul__ = __mul__


NOTHING = Node("nothing", 0)
# One column of zeros, from which a constant gets its number of rows.
ZEROS = Node("zeros", 1)


@singledispatch
def lower(part: object, x: Node) -> Node:
    """What a feature source, step or predictor makes of `x`. Each shape registers its own."""
    raise SurefitError(
        f"This model cannot be exported, as ONNX and SQL cannot express its {type(part).__name__}. "
        'Fit again with export="onnx" or export="sql", which tries only what they can.'
    )


def in_order(outputs: Iterable[Node]) -> list[Node]:
    """All that the outputs need, once each, and each after its inputs."""
    done: dict[bytes, Node] = {}
    waiting = list(outputs)[::-1]
    while waiting:
        if needed := [each for each in waiting[-1].inputs if each.key not in done]:
            waiting += needed[::-1]
        else:
            node = waiting.pop()
            done.setdefault(node.key, node)
    return list(done.values())


def cellwise(op: str, *operands: Operand, **data: Any) -> Node:
    """An operand is a matrix, a number, or a number for each column. One column is repeated."""
    widths = [each.width if isinstance(each, Node) else np.size(each) for each in operands]
    if not min(widths):
        return NOTHING
    width = max(widths)
    return Node(op, width, [_widened(each, width) for each in operands], **data)


def _widened(operand: Operand, width: int) -> Node:
    if isinstance(operand, Node):
        assert operand.width in (1, width)
        return operand if operand.width == width else operand[np.zeros(width)]
    values = np.clip(np.ravel(operand).astype(float), -LARGEST, LARGEST)
    return Node("constant", width, values=values[:1] if (values == values[0]).all() else values)


def join(parts: Iterable[Node]) -> Node:
    """Side by side."""
    kept = [part for part in parts if part.width]
    if len(kept) < 2:
        return kept[0] if kept else NOTHING
    if {part.op for part in kept} == {"take"} and len({part.inputs[0].key for part in kept}) == 1:
        return kept[0].inputs[0][np.concatenate([part.data["columns"] for part in kept])]
    return Node("join", sum(part.width for part in kept), kept)


def where(condition: Node, chosen: Operand, otherwise: Operand) -> Node:
    return cellwise("where", condition, chosen, otherwise)


def equal(x: Node, other: Operand) -> Node:
    return cellwise("equal", x, other)


def is_missing(x: Node) -> Node:
    return cellwise("is_missing", x)


def fill(x: Node, values: Operand) -> Node:
    return cellwise("fill", x, values)


def clip(x: Node, low: Operand = -LARGEST, high: Operand = LARGEST) -> Node:
    """A gap stays a gap."""
    return cellwise("clip", x, low, high)


def exp(x: Node) -> Node:
    return cellwise("exp", x)


def log(x: Node) -> Node:
    return cellwise("log", x)


def sqrt(x: Node) -> Node:
    return cellwise("sqrt", x)


def sin(x: Node) -> Node:
    return cellwise("sin", x)


def tanh(x: Node) -> Node:
    return cellwise("tanh", x)


def floor(x: Node) -> Node:
    return cellwise("floor", x)


def single(x: Node) -> Node:
    """Rounded to single precision."""
    return x if x.op == "single" else cellwise("single", clip(x, -LARGEST_SINGLE, LARGEST_SINGLE))


def row_sum(x: Node, run: int = 0) -> Node:
    """In every column, the sum of its row, or of its run of so many columns."""
    return cellwise("row_sum", x, run=run or x.width)


def row_max(x: Node, run: int = 0) -> Node:
    return cellwise("row_max", x, run=run or x.width)


def smallest(x: Node, count: int) -> Node:
    """1 at so many of each row's smallest cells, the earlier of equal ones first; else 0."""
    return cellwise("smallest", x, count=count)


def sum_runs(x: Node, width: int) -> Node:
    """The sum of the consecutive runs of so many columns."""
    return x if x.width == width else Node("sum_runs", width, [x])


def distances(x: Node, centres: Floats, term: str) -> Node:
    """To each centre, the sum of each difference's "square", "abs", or 1 if it "differs"."""
    return Node("distances", len(centres), [x], centres=np.asarray(centres, float), term=term)


def lookup(x: Node, tables: Sequence[tuple[ArrayLike, ArrayLike]]) -> Node:
    """By the keys and values given for each column; a gap where the key is not listed."""
    pairs = [np.vstack([np.column_stack(table), [LARGEST, np.nan]]) for table in tables]
    ordered = [each[np.argsort(each[:, 0])] for each in pairs]
    return _by_column("lookup", x, ordered)


def piecewise(x: Node, pieces: Sequence[Floats]) -> Node:
    """For each column, rows of a rising start and a polynomial in x - start, constant term first.

    No value is missing, or lies before the first start.
    """
    return _by_column("piecewise", x, pieces)


def _by_column(op: str, x: Node, tables: Sequence[Floats]) -> Node:
    if not x.width:
        return NOTHING
    owners: Ints = np.repeat(np.arange(x.width), [len(table) for table in tables])
    return Node(op, x.width, [x], owners=owners, table=np.vstack(tables).astype(float))


def interpolate(x: Node, curves: Sequence[tuple[Floats, Floats]]) -> Node:
    """As `np.interp`, with the knots and values given for each column."""
    pieces = []
    for knots, values in curves:
        steps = np.diff(knots)
        slopes = np.append(np.diff(values) / np.where(steps > 0, steps, 1), 0.0)
        pieces.append(np.column_stack([knots, values, slopes]))
    low, high = np.transpose([(knots[0], knots[-1]) for knots, _ in curves])
    return piecewise(clip(x, low, high), pieces)


def tree_sums(x: Node, splits: Splits, values: Floats, outputs: int) -> Node:
    """As `Splits.sums`, over all its trees."""
    members = [splits.left_levels(place) for place in range(len(splits.category_splits))]
    return Node(
        "trees",
        outputs,
        [single(x)],
        roots=splits.roots,
        features=splits.features,
        thresholds=splits.thresholds,
        missing_left=splits.missing_left,
        children=splits.children,
        left_levels=dict(zip(splits.category_splits.tolist(), members, strict=True)),
        values=np.asarray(values, float),
    )
