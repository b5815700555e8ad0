"""A bound on the VC dimension of the binary trees with a given number of leaves."""

import math
from collections.abc import Sequence

from surefit.features.recipe import Feature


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
