"""scikit-learn's fitted trees as plain arrays."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from surefit.arrays import Bools, Floats, Ints
from surefit.predictors.splits import Splits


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
