"""Metrics for classes."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from surefit._utils.arrays import Bools, Floats, Ints
from surefit._utils.errors import SurefitError
from surefit.stats._intervals import (
    Interval,
    LinearisedEstimate,
    binomial_ends,
    effective_count,
    share_hull,
)
from surefit.stats._intervals.exact import exact_interval
from surefit.stats._metrics.base import Metric, absent_classes, given_priors, weighted_mean
from surefit.stats._metrics.mean_loss import MeanLoss
from surefit.stats._outcomes import Outcomes, shares_of
from surefit.stats._training_loss import TrainingLoss

# As in scikit-learn: a probability of zero for what then happens costs 36, not infinity.
_LEAST_PROBABILITY = float(np.finfo(float).eps)
# The cells of a binary confusion matrix, numbered 2 * (truly positive) + (decided positive).
TRUE_NEGATIVE, FALSE_POSITIVE, FALSE_NEGATIVE, TRUE_POSITIVE = range(4)


# Losses per row for classes.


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


class BalancedError(Error):
    """The error where all classes are equally common."""

    name, label = "balanced_error", "Balanced error"
    meaning = "the error rate if all classes were equally common"
    phrase = ""
    aliases: Sequence[str] = ("balanced_accuracy", "recall_macro")
    tunes_decision = True

    @property
    def monitored(self) -> Metric:
        return Error()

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


# Shares of the confusion matrix: sensitivity, specificity, precision, NPV and F1.
#
# Each is the share of right decisions among certain rows. Given how many such rows there are, the
# number right is binomial, so Clopper-Pearson is exact. That holds for a binary F1 too: it is 2J /
# (1 + J), where J is the share right among rows that are positive in truth or by decision.


class _DecisionScore(Metric):
    higher_is_better = uses_decisions = True

    @property
    def surrogate(self) -> Metric:
        return Error()

    def limits(self, outcomes: Outcomes) -> tuple[float, float]:
        return 0.0, 1.0

    def applies(self, outcomes: Outcomes) -> bool:
        return super().applies(outcomes) and not math.isnan(self.value(outcomes))


class Rate(_DecisionScore):
    """The share of the `right` cell among itself and the `wrong` ones."""

    right: int
    wrong: tuple[int, ...]
    binary_only = is_share = is_routine = True
    can_choose = False

    def value(self, outcomes: Outcomes) -> float:
        outcomes = self._relevant(outcomes)
        if outcomes.priors is not None and absent_classes(outcomes):
            return math.nan
        return self.of_cells(np.bincount(_cells(outcomes), outcomes.row_weights(), 4).astype(float))

    def of_cells(self, cells: Floats) -> float:
        total = float(cells[self.right] + cells[list(self.wrong)].sum())
        return float(cells[self.right]) / total if total else math.nan

    def influence(self, outcomes: Outcomes) -> Floats:
        gaps = (_cells(outcomes) == self.right) - self.value(outcomes)
        return given_priors(self._shares(outcomes) * gaps, outcomes)

    def rows(self, outcomes: Outcomes) -> int:
        return int(self._counted(outcomes).sum())

    def interval(self, outcomes: Outcomes, level: float) -> Interval:
        outcomes = self._relevant(outcomes)
        if not outcomes.independent:
            shares, influence = self._shares(outcomes), self.influence(outcomes)
            if outcomes.priors is not None:
                # The rows outside the rate then have influence too, through their class's weight.
                shares = shares + 1e-9 * outcomes.row_shares()
            linearised = LinearisedEstimate.of(
                self.value(outcomes), influence, shares, outcomes.units
            )
            return share_hull(linearised, level, effective_count(shares))
        cells = np.bincount(_cells(outcomes), minlength=4).astype(float)
        if outcomes.priors is None:
            rows = self.rows(outcomes)
            return exact_interval(lambda tail: binomial_ends(cells[self.right], rows, tail), level)
        prior = float(outcomes.priors[outcomes.positive])
        return exact_interval(lambda tail: self._ends_under(prior, cells, tail), level)

    def _ends_under(self, prior: float, cells: Floats, tail: float) -> tuple[float, float]:
        """Every rate rises with both sensitivity and specificity, so their ends give its ends."""
        found = binomial_ends(cells[TRUE_POSITIVE], cells[2:].sum(), tail / 2)
        cleared = binomial_ends(cells[TRUE_NEGATIVE], cells[:2].sum(), tail / 2)
        scale = np.array([1 - prior, 1 - prior, prior, prior])
        low, high = (
            self.of_cells(scale * [specificity, 1 - specificity, 1 - sensitivity, sensitivity])
            for sensitivity, specificity in zip(found, cleared, strict=True)
        )
        return 0.0 if math.isnan(low) else low, 1.0 if math.isnan(high) else high

    def _relevant(self, outcomes: Outcomes) -> Outcomes:
        """Priors cannot change a rate within one true class."""
        one_class = all(cell // 2 == self.right // 2 for cell in self.wrong)
        has_priors = outcomes.priors is not None
        return replace(outcomes, priors=None) if one_class and has_priors else outcomes

    def _counted(self, outcomes: Outcomes) -> Bools:
        return np.isin(_cells(outcomes), [self.right, *self.wrong])

    def _shares(self, outcomes: Outcomes) -> Floats:
        weights = self._relevant(outcomes).row_shares() * self._counted(outcomes)
        return shares_of(len(outcomes), weights)


def _cells(outcomes: Outcomes) -> Ints:
    positive = outcomes.positive
    return np.asarray(2 * (outcomes.codes == positive) + (outcomes.decisions == positive))


class Sensitivity(Rate):
    name, label = "sensitivity", "Sensitivity"
    meaning = "the share of positive rows that are found"
    aliases: Sequence[str] = ("recall",)
    right, wrong = TRUE_POSITIVE, (FALSE_NEGATIVE,)


class Specificity(Rate):
    name, label = "specificity", "Specificity"
    meaning = "the share of negative rows that are cleared"
    right, wrong = TRUE_NEGATIVE, (FALSE_POSITIVE,)


class Precision(Rate):
    name, label = "precision", "Precision"
    meaning = "the share of rows called positive that are"
    right, wrong = TRUE_POSITIVE, (FALSE_POSITIVE,)


class NegativePredictiveValue(Rate):
    name, label = "npv", "NPV"
    meaning = "the share of rows called negative that are"
    right, wrong = TRUE_NEGATIVE, (FALSE_NEGATIVE,)


class _Overlap(Rate):
    right, wrong = TRUE_POSITIVE, (FALSE_POSITIVE, FALSE_NEGATIVE)


_OVERLAP = _Overlap()


def _f1_of(overlap: float) -> float:
    return 2 * overlap / (1 + overlap)


class F1(_DecisionScore):
    """The positive class's F1; with three or more classes, the mean over those that occur."""

    name, label = "f1", "F1"
    meaning = "the harmonic mean of precision and sensitivity"
    tunes_decision = is_routine = True

    def value(self, outcomes: Outcomes) -> float:
        if outcomes.classes == 2:
            return _f1_of(_OVERLAP.value(outcomes))
        scores, sizes = _by_class(outcomes)
        return weighted_mean(scores[sizes > 0], None)

    def influence(self, outcomes: Outcomes) -> Floats:
        if outcomes.classes == 2:
            return _OVERLAP.influence(outcomes) * 2 / (1 + _OVERLAP.value(outcomes)) ** 2
        scores, sizes = _by_class(outcomes)
        scale = 1 / (np.where(sizes > 0, sizes, np.inf) * np.count_nonzero(sizes))
        truth, decided = outcomes.codes, outcomes.decisions
        gain = 2 * (truth == decided) * scale[truth]
        influence: Floats = gain - (scores * scale)[truth] - (scores * scale)[decided]
        return given_priors(outcomes.row_shares() * influence, outcomes)

    def interval(self, outcomes: Outcomes, level: float) -> Interval:
        if outcomes.classes == 2:
            return _OVERLAP.interval(outcomes, level).through(_f1_of)
        sizes = _by_class(outcomes)[1]
        # A mean over classes is no steadier than the rows of its rarest ones allow.
        balanced = replace(outcomes, priors=np.full(outcomes.classes, 1 / outcomes.classes))
        shares, influence = balanced.row_shares(), self.influence(outcomes)
        linearised = LinearisedEstimate.of(self.value(outcomes), influence, shares, outcomes.units)
        low, high, _ = share_hull(linearised, level, effective_count(shares))
        seen = float(np.mean(sizes > 0))
        return Interval(seen * low, seen * high + 1 - seen)

    def applies(self, outcomes: Outcomes) -> bool:
        return super().applies(outcomes) and (outcomes.classes == 2 or not absent_classes(outcomes))


def _by_class(outcomes: Outcomes) -> tuple[Floats, Floats]:
    """Each class's F1, and its denominator: the class's share in truth plus that by decision."""
    shares, classes = outcomes.row_shares(), outcomes.classes
    truth, decided = outcomes.codes, outcomes.decisions
    sizes = (np.bincount(truth, shares, classes) + np.bincount(decided, shares, classes)) * 1.0
    right = np.bincount(truth, shares * (truth == decided), classes)
    return 2 * right / np.where(sizes > 0, sizes, np.inf), sizes
