"""The perceptron, along a path of passes over the rows."""

from collections.abc import Iterator, Mapping, Sequence
from typing import ClassVar

import numpy as np

from surefit.arrays import Ints
from surefit.features.recipe import Recipe
from surefit.methods import penalised
from surefit.methods.base import CLASSIFICATION, Method
from surefit.methods.held_out import calibrated_path
from surefit.methods.settings import Choice, Range, Setting, Settings
from surefit.methods.shape import ProblemShape
from surefit.methods.training import FittedPath, FoldData
from surefit.predictors.linear import Linear

PASSES = (1, 2, 4, 8, 16)


class Perceptron(Method):
    name = "perceptron"
    summary = "The classic mistake-driven linear rule: for classes that a plane nearly separates."
    tasks = CLASSIFICATION
    settings: ClassVar[Mapping[str, Setting]] = {
        "passes": Range(None, 1, 100, "passes over the rows", whole=True, least=1, searched=False),
        "averaged": Choice((True, False), "whether to keep the mean of the weights, not the last"),
    }
    path_setting = "passes"
    bounds_vc_dimension = True
    anytime = True

    def recipe(self, settings: Settings, shape: ProblemShape) -> Recipe:
        return Recipe(text="sparse")

    def train(self, settings: Settings, data: FoldData) -> FittedPath:
        passes = sorted(set(settings["passes"] or PASSES))
        return calibrated_path(
            data,
            passes,
            lambda rows: _perceptron_scorers(data, rows, passes, settings["averaged"]),
            listed=settings["passes"] is not None,
        )

    def seconds(self, settings: Settings, shape: ProblemShape) -> float:
        one_pass = 1e-3 + shape.rows * (1e-7 + 3e-9 * penalised.stored_width(settings, shape))
        return float(0.02 + 2 * max(settings["passes"] or PASSES) * shape.outputs * one_pass)

    def complexity(self, settings: Settings, point: float, shape: ProblemShape) -> float:
        return (penalised.stored_width(settings, shape) + 1) * shape.outputs

    def suits(self, shape: ProblemShape) -> bool:
        return shape.texts > 0


def _perceptron_scorers(
    data: FoldData, rows: Ints, passes: Sequence[int], averaged: bool
) -> Iterator[tuple[Linear, bool]]:
    from sklearn.linear_model import SGDClassifier

    from surefit.estimators.glm.design import with_short_indices

    x = with_short_indices(data.x[rows])
    weight = None if data.weight is None else data.weight[rows]
    learner = SGDClassifier(
        loss="perceptron",
        penalty=None,
        learning_rate="constant",
        eta0=1.0,
        average=averaged,
        random_state=np.random.RandomState(data.seed),
    )
    for done in range(1, passes[-1] + 1):
        learner.partial_fit(x, data.y[rows], np.arange(data.classes), weight)
        if done in passes or data.clock.expired():
            weights = np.array(learner.coef_.T, dtype=np.float64, order="C")
            yield Linear(weights, learner.intercept_.astype(np.float64)), done in passes


METHOD = Perceptron()
