"""Trees as the attributes of ONNX's TreeEnsembleRegressor."""

from collections.abc import Mapping
from typing import Any

from surefit._utils.arrays import Bools, Floats, Ints
from surefit._utils.errors import SurefitError

# Leaves are numbered in single precision.
MOST_LEAVES = 2**24


def tree_attributes(
    roots: Ints,
    features: Ints,
    thresholds: Floats,
    missing_left: Bools,
    children: Ints,
    left_levels: Mapping[int, Ints],
) -> dict[str, Any]:
    """Output t is the leaf that tree t reaches. A split on a category tests each level in turn."""
    count = len(features)
    if children.max(initial=0) - count >= MOST_LEAVES:
        raise SurefitError(
            f"A forest of this model has more than {MOST_LEAVES:,} leaves, the limit in ONNX. Fit "
            "again with fewer or smaller trees."
        )
    parts = (features, thresholds, missing_left, children)
    splits = list(zip(*(part.tolist() for part in parts), strict=True))
    # Tree, node, mode, feature, threshold, whether a gap is true, next if true, next if false.
    nodes: list[tuple[Any, ...]] = []
    leaves: list[tuple[int, int, float]] = []
    for tree, root in enumerate(roots.tolist()):
        waiting, used = [(root, 0)], 1
        while waiting:
            split, place = waiting.pop()
            if split >= count:
                nodes.append((tree, place, "LEAF", 0, 0.0, 0, 0, 0))
                leaves.append((tree, place, float(split - count)))
                continue
            feature, cut, gaps_go_left, (left, right) = splits[split]
            mode, cuts = "BRANCH_LEQ", [cut]
            if split in left_levels:
                # No level has the code -1.
                mode, cuts = "BRANCH_EQ", left_levels[split].astype(float).tolist() or [-1.0]
            if_true = used + len(cuts)
            for cut in cuts:
                nodes.append((tree, place, mode, feature, cut, int(gaps_go_left), if_true, used))
                place, used = used, used + 1
            waiting += [(left, if_true), (right, place)]
            used += 1
    fields = (
        "treeids nodeids modes featureids values missing_value_tracks_true truenodeids falsenodeids"
    )
    trees, places, numbers = zip(*leaves, strict=True)
    return {
        **{f"nodes_{f}": [node[i] for node in nodes] for i, f in enumerate(fields.split())},
        "target_treeids": trees,
        "target_nodeids": places,
        "target_ids": trees,
        "target_weights": numbers,
        "n_targets": len(roots),
    }
