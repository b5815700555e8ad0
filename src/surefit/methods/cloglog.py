"""Binary regression through the complementary log-log link."""

from dataclasses import replace
from typing import TYPE_CHECKING, cast

from surefit.methods.ridge_family import RidgeFamily
from surefit.methods.settings import Settings
from surefit.methods.shape import ProblemShape
from surefit.methods.training import FittedPath, FoldData
from surefit.predictors.linear import Linear

if TYPE_CHECKING:
    from surefit.estimators.glm.losses import Loss


class CloglogMethod(RidgeFamily):
    name = "cloglog"
    summary = (
        "A linear model with a lopsided link: for whether an event has happened at least once."
    )
    tasks = ("binary",)

    def loss(self, data: FoldData) -> "Loss":
        from surefit.estimators.glm.losses import Cloglog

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


METHOD = CloglogMethod()
