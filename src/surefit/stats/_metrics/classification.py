"""Metrics for classes that have a loss per row."""

import math
from collections.abc import Sequence

import numpy as np

from surefit._utils.arrays import Floats
from surefit._utils.errors import SurefitError
from surefit.stats._intervals import (
    Interval,
    effective_count,
)
from surefit.stats._metrics.base import (
    Metric,
    TunedMetric,
    absent_classes,
    balanced,
    balancing_costs,
    ratio,
)
from surefit.stats._metrics.mean_loss import MeanLoss
from surefit.stats._outcomes import Outcomes
from surefit.stats._training_loss import TrainingLoss

# As in scikit-learn: a probability of zero for what then happens costs 36, not infinity.
_LEAST_PROBABILITY = float(np.finfo(float).eps)


def _probability_of_truth(outcomes: Outcomes) -> Floats:
    return outcomes.predicted[np.arange(len(outcomes)), outcomes.codes].astype(float, copy=False)


class LogLoss(MeanLoss):
    name, label = "log_loss", "Log loss"
    meaning = "how surprised the probabilities are by the truth"
    aliases: Sequence[str] = ("neg_log_loss",)
    is_smooth = is_routine = True

    def losses(self, outcomes: Outcomes) -> Floats:
        return 0.0 - np.log(np.clip(_probability_of_truth(outcomes), _LEAST_PROBABILITY, 1))

    def beyond(self, high: float, losses: Floats, outcomes: Outcomes, level: float) -> float:
        """Its tail is light, but surprises may be too rare to have been seen.

        Each would cost what the predictor itself expects a less likely class to cost.
        """
        shares = outcomes.row_shares()
        others = np.clip(np.sort(outcomes.predicted)[:, :-1].astype(float), _LEAST_PROBABILITY, 1)
        cost = shares @ (others * -np.log(others)).sum(axis=1) / (shares @ others.sum(axis=1))
        unseen = -math.expm1(math.log((1 - level) / 2) / effective_count(shares))
        return max(high, float(shares @ losses + unseen * cost))


class Brier(MeanLoss):
    """The squared error of the positive class's probability; summed over three or more classes."""

    name, label = "brier", "Brier score"
    meaning = "the squared error of the probabilities"
    aliases: Sequence[str] = ("neg_brier_score",)
    is_smooth = is_routine = True

    @property
    def training_loss(self) -> TrainingLoss:
        return TrainingLoss("squared")

    def losses(self, outcomes: Outcomes) -> Floats:
        truth = _probability_of_truth(outcomes)
        if outcomes.classes == 2:
            return (1 - truth) ** 2
        squares = np.einsum("ij,ij->i", outcomes.predicted, outcomes.predicted, dtype=float)
        losses: Floats = np.maximum(squares - 2 * truth + 1, 0)
        return losses

    def limits(self, outcomes: Outcomes) -> tuple[float, float]:
        return 0.0, 1.0 if outcomes.classes == 2 else 2.0


class Error(MeanLoss):
    name, label = "error", "Error"
    meaning = "the share of rows put in the wrong class"
    phrase = "was wrong {} of the time"
    aliases: Sequence[str] = ("accuracy", "f1_micro")
    uses_decisions = is_share = is_plain = is_routine = True

    @property
    def training_loss(self) -> TrainingLoss:
        return TrainingLoss("log" if self.tunes_decision else "hinge")

    def losses(self, outcomes: Outcomes) -> Floats:
        wrong: Floats = (outcomes.decisions != outcomes.codes).astype(float)
        return wrong

    def limits(self, outcomes: Outcomes) -> tuple[float, float]:
        return 0.0, 1.0

    def possible_losses(self, outcomes: Outcomes) -> Floats:
        return 1 - np.eye(outcomes.classes)


class BalancedError(Error, TunedMetric):
    """The error where all classes are equally common."""

    name, label = "balanced_error", "Balanced error"
    meaning = "the error rate if all classes were equally common"
    phrase = ""
    aliases: Sequence[str] = ("balanced_accuracy", "recall_macro")
    has_fixed_baseline = True

    @property
    def monitored(self) -> Metric:
        return Error()

    def value(self, outcomes: Outcomes) -> float:
        return Error().value(balanced(outcomes))

    def losses(self, outcomes: Outcomes) -> Floats:
        """Each error, scaled by how rare its class is among these rows."""
        shares = np.bincount(outcomes.codes, outcomes.row_shares(), outcomes.classes)
        scale = 1 / (np.where(shares > 0, shares, np.inf) * max(np.count_nonzero(shares), 1))
        losses: Floats = super().losses(outcomes) * scale[outcomes.codes]
        return losses

    def influence(self, outcomes: Outcomes) -> Floats:
        return Error().influence(balanced(outcomes))

    def interval(self, outcomes: Outcomes, level: float) -> Interval:
        return Error().interval(balanced(outcomes), level)

    def applies(self, outcomes: Outcomes) -> bool:
        return super().applies(outcomes) and not absent_classes(balanced(outcomes))

    def caveat(self, outcomes: Outcomes) -> str:
        return Error().caveat(balanced(outcomes))

    def of_confusion(self, matrices: Floats, positive: int) -> Floats:
        found = ratio(np.diagonal(matrices, axis1=-2, axis2=-1), matrices.sum(axis=-1))
        return np.asarray(1 - found.mean(axis=-1))

    def implied_costs(self, outcomes: Outcomes) -> Floats:
        return balancing_costs(outcomes.class_shares())


class Cost(MeanLoss):
    name, label = "cost", "Cost"
    meaning = "the mean cost of a decision"
    phrase = "cost {} per row"
    uses_decisions = needs_costs = is_plain = is_routine = True

    def losses(self, outcomes: Outcomes) -> Floats:
        return self.possible_losses(outcomes)[outcomes.codes, outcomes.decisions]

    def limits(self, outcomes: Outcomes) -> tuple[float, float]:
        costs = self.possible_losses(outcomes)
        return float(costs.min()), float(costs.max())

    def possible_losses(self, outcomes: Outcomes) -> Floats:
        if outcomes.costs is None:
            raise SurefitError(
                'The metric "cost" needs costs, such as costs={"bad": 5, "good": 1}: what it '
                "costs to get each true class wrong."
            )
        return np.asarray(outcomes.costs, dtype=float)

    def applies(self, outcomes: Outcomes) -> bool:
        return super().applies(outcomes) and outcomes.costs is not None
