"""Generalised linear models along a path of ridge penalties."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import ClassVar, cast

import numpy as np

from surefit._features.base import Recipe
from surefit._models.base import (
    Clock,
    FittedPath,
    FoldData,
    Method,
    ProblemShape,
    Setting,
    Settings,
)
from surefit._models.linear.methods.base import (
    BASIS,
    linear_path,
    linear_recipe,
    penalty_setting,
    ridge_complexity,
    ridge_grid,
    ridge_memory,
    ridge_seconds,
    stored_width,
    target_mean,
)
from surefit._models.linear.predictors import Linear
from surefit._models.linear.solvers.losses import (
    Cloglog,
    Loss,
    Pinball,
    Poisson,
    Probit,
    usual_loss,
)
from surefit._models.linear.solvers.ridge import LeastSquares, ridge_path


class RidgeFamily(Method):
    """A generalised linear model along a path of ridge penalties. Subclasses name the loss."""

    settings: ClassVar[Mapping[str, Setting]] = {
        "penalty": penalty_setting(
            "weight of the squared standardised coefficients beside the mean loss; 0 for none"
        ),
        "basis": BASIS,
    }
    path_setting = "penalty"
    obeys_monotone = True
    counts_parameters = True
    bounds_vc_dimension = True
    anytime = True

    @abstractmethod
    def loss(self, data: FoldData) -> Loss: ...

    def in_loss_units(self, penalties: Sequence[float], data: FoldData) -> Sequence[float]:
        return penalties

    def recipe(self, settings: Settings, shape: ProblemShape) -> Recipe:
        return linear_recipe(settings)

    def train(self, settings: Settings, data: FoldData) -> FittedPath:
        listed = settings["penalty"]
        penalties = ridge_grid(listed, data.shape)
        solutions = ridge_path(
            data.x,
            self.loss(data),
            self.in_loss_units(penalties, data),
            signs=data.monotone,
            expired=data.clock.expired,
        )
        return linear_path(data, penalties, solutions, listed is not None)

    def seconds(self, settings: Settings, shape: ProblemShape) -> float:
        return ridge_seconds(stored_width(settings, shape), shape)

    def memory(self, settings: Settings, shape: ProblemShape) -> float:
        return ridge_memory(stored_width(settings, shape), shape)

    def complexity(self, settings: Settings, point: float, shape: ProblemShape) -> float:
        return ridge_complexity(point, stored_width(settings, shape), shape)


class LinearMethod(RidgeFamily):
    """Least squares, quantile or logistic regression, along a path of ridge penalties."""

    name = "linear"
    summary = "Least squares or logistic regression with ridge: quick, readable, and good on text."

    def loss(self, data: FoldData) -> Loss:
        if (level := data.shape.loss.level) is not None:
            return Pinball(data.y, data.weight, level)
        return usual_loss(data.y, data.weight, data.classes)

    def leave_one_out(self, settings: Settings, data: FoldData) -> FittedPath | None:
        is_constrained = data.monotone is not None and data.monotone.any()
        is_least_squares = not data.classes and data.shape.loss.level is None
        if not is_least_squares or is_constrained or not LeastSquares.can_decompose(data.x):
            return None
        penalties = ridge_grid(settings["penalty"], data.shape)
        fit = LeastSquares(data.x, data.y, self.loss(data).shares, penalties[-1])
        left_out = fit.leave_one_out(penalties)
        if left_out is None:
            return None
        # The work is done, so the clock has nothing left to save.
        path = linear_path(replace(data, clock=Clock()), penalties, fit.path(penalties), True)
        return replace(path, predictions=left_out[: len(path.points), :, np.newaxis])

    def seconds(self, settings: Settings, shape: ProblemShape) -> float:
        if shape.task != "regression" or shape.texts or shape.loss.level is not None:
            return super().seconds(settings, shape)
        width = stored_width(settings, shape)
        side = min(width, shape.rows)
        return 2e-3 + shape.rows * width * (8e-9 + 4e-11 * side) + 2e-10 * side**3

    def starts(self, shape: ProblemShape) -> list[Settings]:
        curves_fit = 0 < shape.numbers <= min(100, shape.rows / 20)
        return [{}, {"basis": "spline"}] if curves_fit else [{}]


class ProbitMethod(RidgeFamily):
    """Binary regression through the normal distribution function."""

    name = "probit"
    summary = (
        "A linear model with a normal link: for an outcome that is a threshold on a hidden score."
    )
    tasks = ("binary",)

    def loss(self, data: FoldData) -> Loss:
        return Probit(data.y, data.weight)

    def suits(self, shape: ProblemShape) -> bool:
        return shape.width <= 200 and not shape.texts


class CloglogMethod(RidgeFamily):
    """Binary regression through the complementary log-log link."""

    name = "cloglog"
    summary = (
        "A linear model with a lopsided link: for whether an event has happened at least once."
    )
    tasks = ("binary",)

    def loss(self, data: FoldData) -> Loss:
        return Cloglog(data.y, data.weight)

    def train(self, settings: Settings, data: FoldData) -> FittedPath:
        if data.shape.positive:
            return super().train(settings, data)
        # The event is the positive class, which the loss takes to be the second.
        signs = None if data.monotone is None else -data.monotone
        swapped = replace(data, y=1 - data.y, y_valid=1 - data.y_valid, monotone=signs)
        path = super().train(settings, swapped)
        fits = cast("list[Linear]", path.predictors)
        mirrored = [Linear(-fit.weights, -fit.intercept, "loglog") for fit in fits]
        return replace(path, predictors=mirrored, predictions=path.predictions[..., ::-1])

    def suits(self, shape: ProblemShape) -> bool:
        return shape.width <= 200 and not shape.texts


class PoissonMethod(RidgeFamily):
    """Regression of counts and rates, whose mean is the exponential of a linear score."""

    name = "poisson"
    summary = "A linear model of the logarithm of the mean: for counts, rates and amounts."
    tasks = ("regression",)
    settings: ClassVar[Mapping[str, Setting]] = {
        "penalty": penalty_setting(
            "weight of the squared standardised coefficients, per unit of the target's mean"
        ),
        "basis": BASIS,
    }
    bounds_vc_dimension = False

    def loss(self, data: FoldData) -> Loss:
        return Poisson(data.y, data.weight)

    def in_loss_units(self, penalties: Sequence[float], data: FoldData) -> Sequence[float]:
        # The deviance grows with the target's unit, and one grid must suit cents and millions.
        mean = target_mean(data) or 1.0
        return [penalty * mean for penalty in penalties]

    def obstacle(self, shape: ProblemShape) -> str | None:
        if shape.task == "regression" and not shape.target_nonnegative:
            return "needs a target that is never negative"
        return super().obstacle(shape)

    def suits(self, shape: ProblemShape) -> bool:
        return shape.loss.power is not None or shape.target_skew > 0.5

    def starts(self, shape: ProblemShape) -> list[Settings]:
        # Robust scaling reins in far values, whose predictions the exponential would blow up.
        return [{}, {"numbers": "robust"}] if shape.numbers else [{}]
