"""Cost-complexity pruning at many penalties at once, and the capacity of the trees it leaves."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from surefit._features.base import Feature
from surefit._models.trees.predictors import Tree
from surefit._utils.arrays import Floats, Ints, Matrix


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
    appears = np.insert(tree.stages[parents[1:]], 0, 0)
    nodes = tree.deepest_nodes(x)
    outputs = []
    for stage in reversed(range(stages)):
        while len(pruned := np.flatnonzero(appears[nodes] > stage)):
            nodes[pruned] = parents[nodes[pruned]]
        outputs.append(tree.outputs_at(nodes, x))
    return np.array(outputs[::-1])


def vc_dimension(leaves: int, features: Sequence[Feature], linear_features: int = 0) -> int:
    """The most points for which the trees could have as many labellings as there are.

    On n points, a split on a number has at most 2(n + 1) outcomes, counting the side for missing
    values, and one on a category of L levels 2^(L + 1). A tree is one of fewer than 4^splits
    shapes, an outcome for each split, and a label for each leaf. A linear leaf is a half-space in
    four pieces of each feature (low, middle, high and missing), whose ends it also picks.
    """
    sets = [len(feature.levels) + 1 for feature in features if feature.kind == "category"]
    numbers = len(features) - len(sets)
    set_bits = max(sets) + math.log2(len(sets)) if sets else -math.inf

    def labelling_bits(points: float) -> float:
        cut_bits = math.log2(2 * numbers * (points + 1)) if numbers else -math.inf
        most, least = max(cut_bits, set_bits), min(cut_bits, set_bits)
        split_bits = most + math.log2(1 + 2 ** (least - most))
        leaf_bits = (6 * linear_features + 1) * math.log2(points + 1) if linear_features else 1
        return (leaves - 1) * (2 + split_bits) + leaves * leaf_bits

    # The bits grow as a logarithm, so this falls from above to the last n with 2^n labellings.
    points = 1e18
    for _ in range(20):
        points = labelling_bits(points)
    return math.floor(points)
