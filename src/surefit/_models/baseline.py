"""The prediction that ignores every column."""

import dataclasses

import numpy as np

from surefit._features.base import Recipe
from surefit._models.base import FittedPath, FoldData, Method, ProblemShape, Settings
from surefit._models.predictors import Constant
from surefit._utils.arrays import Floats, Values
from surefit._utils.privacy import FEWEST_SHARING
from surefit.stats._training_loss import TrainingLoss


def best_constant(y: Values, weight: Floats | None, classes: int, loss: TrainingLoss) -> Floats:
    """The class shares, or the number with the least loss."""
    if classes:
        totals = np.bincount(y, weights=weight, minlength=classes)
        return np.asarray(totals / totals.sum())
    best = loss.best_constant(y, weight)
    if loss.level is not None and np.count_nonzero(y == best) < FEWEST_SHARING:
        # A quantile is one row's target. The mean of those around it is as good.
        best = float(y[np.argsort(np.abs(y - best), kind="stable")[:FEWEST_SHARING]].mean())
    return np.array([best])


class Baseline(Method):
    name = "baseline"
    summary = "The class shares or the mean: what any other method has to beat."
    obeys_monotone = True
    reads_columns = False

    def recipe(self, settings: Settings, shape: ProblemShape) -> Recipe:
        return Recipe()

    def train(self, settings: Settings, data: FoldData) -> FittedPath:
        outputs = best_constant(data.y, data.weight, data.classes, data.shape.loss)
        path = FittedPath.single(Constant(outputs), data)
        return dataclasses.replace(path, parameters=[max(1, data.classes - 1)], vc_dimensions=[1])

    def leave_one_out(self, settings: Settings, data: FoldData) -> FittedPath | None:
        if data.shape.loss.level is not None:
            return None
        weight = np.ones((len(data.y), 1)) if data.weight is None else data.weight[:, np.newaxis]
        own = weight * (np.eye(data.classes)[data.y] if data.classes else data.y[:, np.newaxis])
        others = (own.sum(axis=0) - own) / (weight.sum() - weight)
        return dataclasses.replace(self.train(settings, data), predictions=others[np.newaxis])

    def seconds(self, settings: Settings, shape: ProblemShape) -> float:
        return 1e-4 + 1e-8 * shape.rows

    def memory(self, settings: Settings, shape: ProblemShape) -> float:
        return 32.0 * shape.rows

    def complexity(self, settings: Settings, point: float, shape: ProblemShape) -> float:
        return 0.0
