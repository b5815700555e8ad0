"""Figures that are no measure of quality, but whose gaps between groups matter."""

import math

import numpy as np

from surefit.arrays import Floats
from surefit.stats.metrics import Metric, applicable_metrics
from surefit.stats.metrics.mean import MeanLoss
from surefit.stats.outcomes import Outcomes


class SelectionRate(MeanLoss):
    """The share of rows that are given the positive class."""

    name, label = "selection_rate", "Selection rate"
    binary_only = uses_decisions = is_share = True

    def losses(self, outcomes: Outcomes) -> Floats:
        selected: Floats = (outcomes.decisions == outcomes.positive).astype(float)
        return selected

    def limits(self, outcomes: Outcomes) -> tuple[float, float]:
        return 0.0, 1.0

    def possible_losses(self, outcomes: Outcomes) -> Floats:
        return np.tile(np.eye(2)[outcomes.positive], (2, 1))


class Bias(MeanLoss):
    """The mean of prediction less truth."""

    name, label, task = "bias", "Mean overestimate", "regression"

    def losses(self, outcomes: Outcomes) -> Floats:
        excess: Floats = outcomes.predicted[:, 0] - outcomes.truth
        return excess

    def limits(self, outcomes: Outcomes) -> tuple[float, float]:
        return -math.inf, math.inf


def group_metrics(outcomes: Outcomes) -> list[Metric]:
    extra = [metric for metric in (SelectionRate(), Bias()) if metric.applies(outcomes)]
    return [*applicable_metrics(outcomes), *extra]
