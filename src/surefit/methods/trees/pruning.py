"""Cost-complexity pruning at many penalties at once."""

from collections.abc import Iterator

import numpy as np

from surefit.arrays import Floats, Ints, Matrix
from surefit.predictors.tree import Tree


def layers(children: Ints) -> Iterator[Ints]:
    """The nodes at each depth. Those of a layer are the children of the splits above, in pairs."""
    nodes: Ints = np.zeros(1, dtype=np.intp)
    while len(nodes):
        yield nodes
        nodes = children[nodes[nodes < len(children)]].ravel()


def pruning_stages(children: Ints, losses: Floats, penalties: Floats) -> Ints:
    """For each split, the first of the falling `penalties` at which it is kept.

    At each penalty the tree kept is the smallest that minimises total loss + penalty * leaves.
    `losses` are each node's, were it a leaf. A split that is never kept gets len(penalties).
    """
    count = len(children)
    stages = np.empty(count, dtype=np.int32)
    by_depth = list(layers(children))
    below = np.empty((0, len(penalties)))
    for nodes in reversed(by_depth):
        costs = losses[nodes, np.newaxis] + penalties
        is_split = nodes < count
        as_leaf, as_split = costs[is_split], below[0::2] + below[1::2]
        # The margin keeps rounding from passing off a useless split as a gain.
        stages[nodes[is_split]] = (as_leaf <= as_split * (1 + 1e-12)).sum(axis=1)
        costs[is_split] = np.minimum(as_leaf, as_split)
        below = costs
    inherited = np.append(stages, np.zeros(count + 1, dtype=np.int32))
    for nodes in by_depth:
        splits = nodes[nodes < count]
        ahead = children[splits]
        inherited[ahead] = np.maximum(inherited[ahead], inherited[splits, np.newaxis])
    return inherited[:count]


def staged_outputs(tree: Tree, x: Matrix, stages: int) -> Floats:
    """(stages, rows, outputs), from one walk down the tree and one back up."""
    count = tree.splits.count
    parents = np.zeros(2 * count + 1, dtype=np.intp)
    parents[tree.splits.children] = np.arange(count)[:, np.newaxis]
    appears = np.append(0, tree.stages[parents[1:]])
    nodes = tree.deepest_nodes(x)
    outputs = []
    for stage in reversed(range(stages)):
        while len(pruned := np.flatnonzero(appears[nodes] > stage)):
            nodes[pruned] = parents[nodes[pruned]]
        outputs.append(tree.outputs_at(nodes, x))
    return np.array(outputs[::-1])
