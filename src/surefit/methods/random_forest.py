"""Random forests: trees on bootstrap samples, each split chosen among a few random features."""

import math

from surefit.methods.shape import ProblemShape
from surefit.methods.trees.forests import AveragedTrees


class RandomForest(AveragedTrees):
    name = "random_forest"
    summary = "A dependable choice for most tables, with little to tune."

    def usual_features(self, shape: ProblemShape) -> float:
        root = 1 / math.sqrt(max(shape.width, 1))
        return root if shape.classes or shape.width > 200 else max(root, 0.4)


METHOD = RandomForest()
