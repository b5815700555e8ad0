"""Growing trees with scikit-learn, and turning them into arrays."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from surefit._models.base import Choice, FoldData, ProblemShape, Range, Settings
from surefit._models.trees.splits import Splits
from surefit._utils.arrays import Bools, Floats, Ints, Values
from surefit._utils.privacy import FEWEST_SHARING, nearest_of, pooled_values

CRITERION = Choice(
    ("gini", "entropy", "squared_error"),
    "The impurity that splits reduce. A number's is always its squared error, which for classes "
    "is the same as Gini.",
)
DEPTH = Range(
    None, 3, 30, "Most splits from root to leaf.", log=True, whole=True, least=1, searched=False
)


def sorted_width(shape: ProblemShape) -> float:
    """Features to search for a split, counting an indicator as a fraction of a number."""
    return max(1.0, shape.columns + 100 * shape.texts + 0.15 * (shape.width - shape.columns))


def library_settings(settings: Settings, data: FoldData) -> dict[str, Any]:
    for_classes = "entropy" if settings["criterion"] == "entropy" else "gini"
    return {
        "criterion": for_classes if data.classes else "squared_error",
        "max_depth": settings["depth"],
        "monotonic_cst": data.monotone,
    }


def standard_target(data: FoldData) -> tuple[Values, float, float]:
    """The target with mean 0 and variance 1, and its mean and scale; classes as they are.

    The libraries square it, or hold it in single precision, and so lose a large or a tiny one.
    """
    if data.classes:
        return data.y, 0.0, 1.0
    center = float(np.average(data.y, weights=data.weight))
    scale = float(np.std(data.y)) or 1.0
    return (data.y - center) / scale, center, scale


class NodeValues:
    """What the nodes of a fold's trees predict. None tells the target of one row, or of a few.

    Where trees grow on `copies` of rows, a node of any size may hold a single one.
    """

    def __init__(self, y: Values, data: FoldData, *, copies: bool = False) -> None:
        weighty = y if data.weight is None else y[data.weight > 0]
        self._levels = None if data.classes else pooled_values(weighty)
        self._is_monotone = data.monotone is not None
        self._copies = copies

    def of(self, tree: Any) -> Floats:
        """(nodes, outputs) for a `tree_`. A small node gets the nearest mean of several targets."""
        values, is_small = tree.value[:, 0], (tree.n_node_samples < FEWEST_SHARING) | self._copies
        if self._levels is None or not is_small.any():
            return np.asarray(values)
        # Moving some nodes and not others could reverse their order.
        moved = is_small | self._is_monotone
        return np.where(moved[:, np.newaxis], nearest_of(self._levels, values), values)

    def quantiles(
        self, tree: Any, x: Floats, y: Floats, weight: Floats | None, level: float
    ) -> Floats:
        """(nodes, 1): in each leaf, the mean of several targets that is nearest to its quantile."""
        assert self._levels is not None
        weight = np.ones(len(y)) if weight is None else weight
        drawn = np.flatnonzero(weight)
        leaf = tree.apply(x[drawn])
        order = np.lexsort((y[drawn], leaf))
        leaf, y, weight = leaf[order], y[drawn][order], weight[drawn][order]
        leaves, firsts, counts = np.unique(leaf, return_index=True, return_counts=True)
        # Each row stands at the middle of its weight, and the quantile lies between two rows.
        middles = np.cumsum(weight) - weight / 2
        wanted = (middles - weight / 2)[firsts] + level * np.add.reduceat(weight, firsts)
        wanted = np.clip(wanted, middles[firsts], middles[firsts + counts - 1])
        values = np.zeros((tree.node_count, 1))
        values[leaves, 0] = nearest_of(self._levels, np.interp(wanted, middles, y))
        return values


def fit_tree(
    x: Floats,
    y: Values,
    weight: Floats | None,
    settings: Mapping[str, Any],
    *,
    has_missing: bool = True,
) -> Any:
    """A fitted estimator for single-precision `x`. Whole numbers in `y` are classes."""
    from sklearn import config_context
    from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

    kind = DecisionTreeRegressor if y.dtype.kind == "f" else DecisionTreeClassifier
    # On a small table the checks cost more than the tree. But they are what finds missing values.
    with config_context(skip_parameter_validation=True), np.errstate(invalid="ignore"):
        return kind(**settings).fit(x, y, sample_weight=weight, check_input=has_missing)


def node_order(tree: Any) -> tuple[Ints, Ints]:
    """The library's numbers for the splits and then the leaves; and the children in that order."""
    is_leaf = tree.children_left < 0
    order = np.argsort(is_leaf, kind="stable")
    position = np.empty(len(order), dtype=np.int32)
    position[order] = np.arange(len(order))
    return order, position[np.column_stack([tree.children_left, tree.children_right])[~is_leaf]]


@dataclass(frozen=True)
class GrownTree:
    """One tree, in a fraction of the library's memory. Children past the splits index `values`."""

    features: Ints
    thresholds: Floats
    missing_left: Bools
    children: Ints
    values: Floats


def grown(tree: Any, values: Floats) -> GrownTree:
    """From a fitted estimator's `tree_`, and the outputs wanted of each of its nodes."""
    order, children = node_order(tree)
    splits, leaves = order[: len(children)], order[len(children) :]
    distinct, positions = distinct_rows(values[leaves])
    nodes = np.append(np.arange(len(splits)), len(splits) + positions).astype(np.int32)
    return GrownTree(
        tree.feature[splits].astype(np.int32),
        tree.threshold[splits],
        tree.missing_go_to_left[splits].astype(bool),
        nodes[children],
        distinct,
    )


def joined(trees: Sequence[GrownTree], width: int) -> tuple[Splits, Floats]:
    """The trees end to end, and the distinct leaves of them all."""
    values, positions = distinct_rows(np.concatenate([tree.values for tree in trees]))
    total = sum(len(tree.features) for tree in trees)
    roots, children = [], []
    first_split = first_leaf = 0
    for tree in trees:
        splits, leaves = len(tree.features), len(tree.values)
        nodes = np.append(
            first_split + np.arange(splits), total + positions[first_leaf : first_leaf + leaves]
        ).astype(np.int32)
        roots.append(nodes[0])
        children.append(nodes[tree.children])
        first_split, first_leaf = first_split + splits, first_leaf + leaves
    whole = Splits.build(
        width,
        np.array(roots),
        np.concatenate([tree.features for tree in trees]),
        np.concatenate([tree.thresholds for tree in trees]),
        np.concatenate([tree.missing_left for tree in trees]),
        np.concatenate(children),
    )
    return whole, values


def distinct_rows(values: Floats) -> tuple[Floats, Ints]:
    """The distinct rows, and each row's position among them.

    One column is left alone: its values seldom repeat, and leaves in order compress better.
    """
    if values.shape[1] == 1:
        return values, np.arange(len(values))
    whole_rows = np.ascontiguousarray(values).view(f"V{values.shape[1] * values.itemsize}")
    _, first, positions = np.unique(whole_rows[:, 0], return_index=True, return_inverse=True)
    return values[first], positions
