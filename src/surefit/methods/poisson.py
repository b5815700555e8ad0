"""Regression of counts and rates, whose mean is the exponential of a linear score."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, ClassVar

from surefit.methods import penalised
from surefit.methods.ridge_family import RidgeFamily
from surefit.methods.settings import Setting, Settings
from surefit.methods.shape import ProblemShape
from surefit.methods.training import FoldData

if TYPE_CHECKING:
    from surefit.estimators.glm.losses import Loss


class PoissonMethod(RidgeFamily):
    name = "poisson"
    summary = "A linear model of the logarithm of the mean: for counts, rates and amounts."
    tasks = ("regression",)
    settings: ClassVar[Mapping[str, Setting]] = {
        "penalty": penalised.penalty_setting(
            "weight of the squared standardised coefficients, per unit of the target's mean"
        ),
        "basis": penalised.BASIS,
    }
    bounds_vc_dimension = False

    def loss(self, data: FoldData) -> "Loss":
        from surefit.estimators.glm.losses import Poisson

        return Poisson(data.y, data.weight)

    def in_loss_units(self, penalties: Sequence[float], data: FoldData) -> Sequence[float]:
        # The deviance grows with the target's unit, and one grid must suit cents and millions.
        mean = penalised.target_mean(data) or 1.0
        return [penalty * mean for penalty in penalties]

    def obstacle(self, shape: ProblemShape) -> str | None:
        if shape.task == "regression" and not shape.target_nonnegative:
            return "needs a target that is never negative"
        return super().obstacle(shape)

    def suits(self, shape: ProblemShape) -> bool:
        return shape.metric == "poisson" or shape.target_skew > 0.5

    def starts(self, shape: ProblemShape) -> list[Settings]:
        # Robust scaling reins in far values, whose predictions the exponential would blow up.
        return [{}, {"numbers": "robust"}] if shape.numbers else [{}]


METHOD = PoissonMethod()
