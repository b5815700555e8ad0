"""The lasso and ridge penalties together."""

from collections.abc import Mapping
from typing import ClassVar

from surefit.methods import penalised
from surefit.methods.lasso import Lasso
from surefit.methods.settings import Range, Setting, Settings
from surefit.methods.shape import ProblemShape


class ElasticNet(Lasso):
    name = "elastic_net"
    summary = "Between lasso and ridge: drops weak columns, but keeps correlated ones together."
    settings: ClassVar[Mapping[str, Setting]] = {
        "penalty": penalised.penalty_setting(
            "weight of both penalties beside the mean loss, with the features and a numeric target "
            "standardised"
        ),
        "l1_share": Range(
            0.5, 0.05, 0.95, "share of the penalty on absolute, not squared, coefficients", most=1.0
        ),
        "basis": penalised.BASIS,
    }

    def l1_share(self, settings: Settings) -> float:
        return float(settings["l1_share"])

    def seconds(self, settings: Settings, shape: ProblemShape) -> float:
        # It keeps many more words than the lasso does.
        return super().seconds(settings, shape) * (3 if shape.texts else 1)

    def suits(self, shape: ProblemShape) -> bool:
        return super().suits(shape) and not shape.texts


METHOD = ElasticNet()
