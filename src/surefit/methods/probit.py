"""Binary regression through the normal distribution function."""

from typing import TYPE_CHECKING

from surefit.methods.ridge_family import RidgeFamily
from surefit.methods.shape import ProblemShape
from surefit.methods.training import FoldData

if TYPE_CHECKING:
    from surefit.estimators.glm.losses import Loss


class ProbitMethod(RidgeFamily):
    name = "probit"
    summary = (
        "A linear model with a normal link: for an outcome that is a threshold on a hidden score."
    )
    tasks = ("binary",)

    def loss(self, data: FoldData) -> "Loss":
        from surefit.estimators.glm.losses import Probit

        return Probit(data.y, data.weight)

    def suits(self, shape: ProblemShape) -> bool:
        return shape.width <= 200 and not shape.texts


METHOD = ProbitMethod()
