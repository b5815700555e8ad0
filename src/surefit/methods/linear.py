"""Least squares or logistic regression, along a path of ridge penalties."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from surefit.methods import penalised
from surefit.methods.ridge_family import RidgeFamily
from surefit.methods.settings import Settings
from surefit.methods.shape import ProblemShape
from surefit.methods.training import Clock, FittedPath, FoldData

if TYPE_CHECKING:
    from surefit.estimators.glm.losses import Loss


class LinearMethod(RidgeFamily):
    name = "linear"
    summary = "Least squares or logistic regression with ridge: quick, readable, and good on text."

    def loss(self, data: FoldData) -> "Loss":
        from surefit.estimators.glm.losses import usual_loss

        return usual_loss(data.y, data.weight, data.classes)

    def leave_one_out(self, settings: Settings, data: FoldData) -> FittedPath | None:
        from surefit.estimators.glm.least_squares import LeastSquares

        is_constrained = data.monotone is not None and data.monotone.any()
        if data.classes or is_constrained or not LeastSquares.can_decompose(data.x):
            return None
        penalties = penalised.ridge_grid(settings["penalty"], data.shape)
        fit = LeastSquares(data.x, data.y, self.loss(data).shares, penalties[-1])
        left_out = fit.leave_one_out(penalties)
        if left_out is None:
            return None
        # The work is done, so the clock has nothing left to save.
        path = penalised.linear_path(
            replace(data, clock=Clock()), penalties, fit.path(penalties), True
        )
        return replace(path, predictions=left_out[: len(path.points), :, np.newaxis])

    def seconds(self, settings: Settings, shape: ProblemShape) -> float:
        if shape.task != "regression" or shape.texts:
            return super().seconds(settings, shape)
        width = penalised.stored_width(settings, shape)
        side = min(width, shape.rows)
        return 2e-3 + shape.rows * width * (8e-9 + 4e-11 * side) + 2e-10 * side**3

    def starts(self, shape: ProblemShape) -> list[Settings]:
        curves_fit = 0 < shape.numbers <= min(100, shape.rows / 20)
        return [{}, {"basis": "spline"}] if curves_fit else [{}]


METHOD = LinearMethod()
