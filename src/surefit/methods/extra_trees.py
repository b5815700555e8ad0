"""Extremely randomised trees: each split is the best of a few cuts drawn at random."""

import math

from surefit.methods.shape import ProblemShape
from surefit.methods.trees.forests import AveragedTrees


class ExtraTrees(AveragedTrees):
    name = "extra_trees"
    summary = "Like a random forest but quicker and smoother; good where columns are numbers."
    random_cuts = True

    def usual_features(self, shape: ProblemShape) -> float:
        root = 1 / math.sqrt(max(shape.width, 1))
        if shape.width > 200:
            return 2 * root
        return min(1.0, 1.5 * root) if shape.classes else max(root, 0.7)


METHOD = ExtraTrees()
