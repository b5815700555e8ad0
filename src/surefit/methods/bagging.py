"""Bagging: the average of full trees, each grown on a bootstrap sample."""

from surefit.methods.settings import Settings
from surefit.methods.shape import ProblemShape
from surefit.methods.trees.forests import SETTINGS, AveragedTrees


class Bagging(AveragedTrees):
    name = "bagging"
    summary = "A steadier version of one tree, where a few of many columns hold the signal."
    settings = SETTINGS

    def usual_features(self, shape: ProblemShape) -> float:
        return 1.0

    def suits(self, shape: ProblemShape) -> bool:
        return shape.rows * shape.width <= 2e5

    def starts(self, shape: ProblemShape) -> list[Settings]:
        return [{}]


METHOD = Bagging()
