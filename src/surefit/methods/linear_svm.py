"""Linear support vector classification and regression, along a path of C."""

from collections.abc import Iterator, Mapping, Sequence
from typing import ClassVar

import numpy as np

from surefit.arrays import Ints
from surefit.features.recipe import Recipe
from surefit.methods import penalised
from surefit.methods.base import Method
from surefit.methods.held_out import calibrated_path
from surefit.methods.settings import Range, Setting, Settings
from surefit.methods.shape import ProblemShape
from surefit.methods.training import FittedPath, FoldData
from surefit.predictors.linear import Linear

# The rounding of the hinge already costs more than this share of the loss.
TOLERANCE = 1e-4


class LinearSvm(Method):
    name = "linear_svm"
    summary = (
        "The plane with the widest margin: good on text, and a regression that resists outliers."
    )
    settings: ClassVar[Mapping[str, Setting]] = {
        "C": Range(
            None,
            1e-4,
            100.0,
            "cost of a row beyond the margin",
            log=True,
            least=1e-12,
            searched=False,
        ),
        "epsilon": Range(
            0.1,
            0.0,
            0.5,
            "regression: errors that cost nothing, in standard deviations of the target",
        ),
    }
    path_setting = "C"
    obeys_monotone = True
    bounds_vc_dimension = True
    anytime = True

    def recipe(self, settings: Settings, shape: ProblemShape) -> Recipe:
        return Recipe(text="sparse")

    def train(self, settings: Settings, data: FoldData) -> FittedPath:
        listed = settings["C"] is not None
        high = 30.0 if data.shape.texts else min(30.0, 3e4 / data.shape.rows)
        low = 1 / (data.shape.rows * max(data.shape.width, 5) ** 0.5)
        costs = penalised.falling_grid(settings["C"], high, low, (3, 1))[::-1]
        if data.classes:
            return calibrated_path(
                data, costs, lambda rows: _svm_scorers(data, rows, costs), listed
            )
        return _regression_path(data, costs, settings["epsilon"], listed)

    def seconds(self, settings: Settings, shape: ProblemShape) -> float:
        fits = {"regression": 1, "binary": 2, "multiclass": 4}[shape.task]
        return fits * penalised.ridge_seconds(penalised.stored_width(settings, shape), shape)

    def memory(self, settings: Settings, shape: ProblemShape) -> float:
        return 2 * penalised.ridge_memory(penalised.stored_width(settings, shape), shape)

    def complexity(self, settings: Settings, point: float, shape: ProblemShape) -> float:
        width = penalised.stored_width(settings, shape)
        return penalised.ridge_complexity(1 / (2 * shape.rows * point), width, shape)

    def suits(self, shape: ProblemShape) -> bool:
        return shape.texts > 0 or shape.width > shape.rows or shape.metric in ("mae", "error")


def _penalties(costs: Sequence[float], rows: int) -> list[float]:
    return [1 / (2 * rows * cost) for cost in costs]


def _svm_scorers(
    data: FoldData, rows: Ints, costs: Sequence[float]
) -> Iterator[tuple[Linear, bool]]:
    from surefit.estimators.glm.margins import Hinge, JointHinge
    from surefit.estimators.glm.ridge import ridge_path

    y, weight = data.y[rows], None if data.weight is None else data.weight[rows]
    loss = Hinge(y, weight) if data.classes == 2 else JointHinge(y, weight, data.classes)
    unit = 1.0 if data.classes == 2 else JointHinge.SOFTNESS
    for fit in ridge_path(
        data.x[rows],
        loss,
        [unit * penalty for penalty in _penalties(costs, len(rows))],
        signs=data.monotone,
        expired=data.clock.expired,
        tolerance=TOLERANCE,
    ):
        yield fit.linear, fit.converged


def _regression_path(
    data: FoldData, costs: Sequence[float], epsilon: float, listed: bool
) -> FittedPath:
    from surefit.estimators.glm.margins import Insensitive
    from surefit.estimators.glm.ridge import ridge_path

    mean, spread = penalised.target_mean(data), penalised.target_spread(data)
    to_target = Linear(np.array([[spread]]), np.array([mean]))
    builder = penalised.PathBuilder(data, costs, listed)
    for fit in ridge_path(
        data.x,
        Insensitive((data.y - mean) / spread, data.weight, epsilon),
        _penalties(costs, len(data.y)),
        signs=data.monotone,
        expired=data.clock.expired,
        tolerance=TOLERANCE,
    ):
        if not builder.add(fit.linear.then(to_target), fit.converged):
            break
    return builder.path()


METHOD = LinearSvm()
