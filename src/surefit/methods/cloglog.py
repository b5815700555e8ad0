"""Binary regression through the complementary log-log link."""

from typing import TYPE_CHECKING

from surefit.methods.ridge_family import RidgeFamily
from surefit.methods.shape import Shape
from surefit.methods.training import Training

if TYPE_CHECKING:
    from surefit.estimators.glm.losses import Loss


class CloglogMethod(RidgeFamily):
    name = "cloglog"
    summary = (
        "A linear model with a lopsided link: for whether an event has happened at least once."
    )
    tasks = ("binary",)

    def loss(self, data: Training) -> "Loss":
        from surefit.estimators.glm.losses import Cloglog

        return Cloglog(data.y, data.weight)

    def suits(self, shape: Shape) -> bool:
        return shape.width <= 200 and not shape.texts


METHOD = CloglogMethod()
