"""Linear support vector classification and regression, along a path of C."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import ClassVar

import numpy as np

from surefit.arrays import Ints
from surefit.features.recipe import Recipe
from surefit.methods import penalised
from surefit.methods.base import Method
from surefit.methods.held_out import calibrated_path
from surefit.methods.settings import Range, Setting, Settings
from surefit.methods.shape import Shape
from surefit.methods.training import Path, Training
from surefit.predictors.linear import Linear

# The rounding of the hinge already costs more than this share of the loss.
TOLERANCE = 1e-5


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

    def recipe(self, settings: Settings, shape: Shape) -> Recipe:
        return Recipe(text="sparse")

    def train(self, settings: Settings, data: Training) -> Path:
        listed = settings["C"] is not None
        high = 30.0 if data.shape.texts else min(30.0, 3e4 / data.shape.rows)
        low = 1 / (data.shape.rows * max(data.shape.width, 5) ** 0.5)
        costs = penalised.falling_grid(settings["C"], high, low, (3, 1))[::-1]
        if data.classes:
            return calibrated_path(data, costs, lambda rows: _scorers(data, rows, costs), listed)
        return _regression_path(data, costs, settings["epsilon"], listed)

    def seconds(self, settings: Settings, shape: Shape) -> float:
        fits = 1 if shape.task == "regression" else 2 * shape.outputs
        width = penalised.stored_width(settings, shape)
        return 1.5 * fits * penalised.ridge_seconds(width, replace(shape, task="binary"))

    def memory(self, settings: Settings, shape: Shape) -> float:
        width = penalised.stored_width(settings, shape)
        return shape.rows * 32 * width + shape.outputs * (
            100 * shape.rows + 32 * min(width, 1500) ** 2
        )

    def complexity(self, settings: Settings, point: float, shape: Shape) -> float:
        width = penalised.stored_width(settings, shape)
        return penalised.ridge_complexity(1 / (2 * shape.rows * point), width, shape)

    def suits(self, shape: Shape) -> bool:
        return shape.texts > 0 or shape.width > shape.rows or shape.metric in ("mae", "error")


def _penalties(costs: Sequence[float], rows: int) -> list[float]:
    return [1 / (2 * rows * cost) for cost in costs]


def _scorers(data: Training, rows: Ints, costs: Sequence[float]) -> Iterator[tuple[Linear, bool]]:
    """Each class against the rest, or the second against the first."""
    from surefit.estimators.glm.margins import Hinge
    from surefit.estimators.glm.ridge import ridge_path

    x, y = data.x[rows], data.y[rows]
    weight = None if data.weight is None else data.weight[rows]
    paths = [
        ridge_path(
            x,
            Hinge(y == positive, weight),
            _penalties(costs, len(rows)),
            signs=data.monotone,
            expired=data.clock.expired,
            tolerance=TOLERANCE,
        )
        for positive in (range(data.classes) if data.classes > 2 else [1])
    ]
    for fits in zip(*paths, strict=True):
        weights = np.hstack([fit.linear.weights for fit in fits])
        intercept = np.hstack([fit.linear.intercept for fit in fits])
        yield Linear(weights, intercept), all(fit.converged for fit in fits)


def _regression_path(data: Training, costs: Sequence[float], epsilon: float, listed: bool) -> Path:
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
