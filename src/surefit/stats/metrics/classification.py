"""Losses per row for classes."""

import math
from dataclasses import replace

import numpy as np

from surefit.arrays import Floats
from surefit.errors import SurefitError
from surefit.stats.approximate import effective_count
from surefit.stats.exact import Interval
from surefit.stats.metrics.base import absent_classes
from surefit.stats.metrics.mean import MeanLoss
from surefit.stats.outcomes import Outcomes

# As in scikit-learn: a probability of zero for what then happens costs 36, not infinity.
_LEAST_PROBABILITY = float(np.finfo(float).eps)


def _probability_of_truth(outcomes: Outcomes) -> Floats:
    return outcomes.predicted[np.arange(len(outcomes)), outcomes.codes].astype(float, copy=False)


class LogLoss(MeanLoss):
    name, label = "log_loss", "Log loss"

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
    uses_decisions = is_share = True

    def losses(self, outcomes: Outcomes) -> Floats:
        wrong: Floats = (outcomes.decisions != outcomes.codes).astype(float)
        return wrong

    def limits(self, outcomes: Outcomes) -> tuple[float, float]:
        return 0.0, 1.0

    def possible_losses(self, outcomes: Outcomes) -> Floats:
        return 1 - np.eye(outcomes.classes)


class BalancedError(Error):
    """The error where all classes are equally common."""

    name, label = "balanced_error", "Balanced error"

    def value(self, outcomes: Outcomes) -> float:
        return Error().value(_balanced(outcomes))

    def losses(self, outcomes: Outcomes) -> Floats:
        """Each error, scaled by how rare its class is among these rows."""
        shares = np.bincount(outcomes.codes, outcomes.row_shares(), outcomes.classes)
        scale = 1 / (np.where(shares > 0, shares, np.inf) * max(np.count_nonzero(shares), 1))
        losses: Floats = super().losses(outcomes) * scale[outcomes.codes]
        return losses

    def influence(self, outcomes: Outcomes) -> Floats:
        return Error().influence(_balanced(outcomes))

    def interval(self, outcomes: Outcomes, level: float) -> Interval:
        return Error().interval(_balanced(outcomes), level)

    def applies(self, outcomes: Outcomes) -> bool:
        return super().applies(outcomes) and not absent_classes(_balanced(outcomes))

    def caveat(self, outcomes: Outcomes) -> str:
        return Error().caveat(_balanced(outcomes))


def _balanced(outcomes: Outcomes) -> Outcomes:
    return replace(outcomes, priors=np.full(outcomes.classes, 1 / outcomes.classes))


class Cost(MeanLoss):
    name, label = "cost", "Cost"
    uses_decisions = True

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
