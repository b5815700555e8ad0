"""From probabilities to a class. Costs enter here, and nowhere else."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from surefit._storage.codec import require, storable
from surefit._utils.arrays import Floats, Ints
from surefit._utils.errors import SurefitError
from surefit.stats._metrics import Metric
from surefit.stats._metrics.base import TunedMetric, balancing_costs
from surefit.stats._outcomes import Outcomes
from surefit.stats._thresholds import BAGS, best_cut, cut_reaching

ThresholdOption = str | float | Mapping[str, float] | None
# How far a rule may lean towards the rare classes, where the probabilities prove not to be true.
_LEANINGS = (1.0, 0.75, 0.5, 0.25, 0.0, 1.25)


@storable("decision")
class Decision:
    """The `positive` class from `threshold` up; else the least expected cost; else the likeliest.

    `costs`, by (true, decided) class, are the user's or those that the metric implies.
    """

    threshold: float | None = None
    positive: int = 1
    costs: Floats | None = None

    def check(self) -> None:
        require(self.threshold is None or self.positive in (0, 1), "a threshold needs two classes")
        if self.costs is not None:
            square = self.costs.ndim == 2 and self.costs.shape[0] == self.costs.shape[1]
            require(square and np.isfinite(self.costs).all(), "costs must be a square matrix")

    def decide(self, probabilities: Floats) -> Ints:
        if self.threshold is not None:
            is_positive = probabilities[:, self.positive] >= self.threshold
            return np.where(is_positive, self.positive, 1 - self.positive)
        if self.costs is None:
            return np.asarray(probabilities.argmax(axis=1))
        # Not a matrix product, whose rounding, and so whose ties, depend on the batch.
        return np.asarray(np.einsum("ik,kj->ij", probabilities, self.costs).argmin(axis=1))

    def applied(self, outcomes: Outcomes) -> Outcomes:
        """The outcomes with this rule's decisions; those of a regression, as they are."""
        if not outcomes.classes:
            return outcomes
        return replace(outcomes, decided=self.decide(outcomes.predicted))


def bayes_decision(costs: Floats, positive: int) -> Decision:
    """The rule of least expected cost, which for two classes is a threshold."""
    if len(costs) == 2:
        negative = 1 - positive
        false_alarm = costs[negative, positive] - costs[negative, negative]
        miss = costs[positive, negative] - costs[positive, positive]
        if false_alarm >= 0 and miss > 0:
            return Decision(float(false_alarm / (false_alarm + miss)), positive, costs)
    return Decision(None, positive, costs)


def plug_in_decision(outcomes: Outcomes, metric: Metric) -> Decision:
    """The best rule if the probabilities are true. It learns only class shares from the labels."""
    positive = outcomes.positive
    if outcomes.costs is not None:
        return bayes_decision(outcomes.costs, positive)
    if not outcomes.classes or not isinstance(metric, TunedMetric):
        return Decision(0.5 if outcomes.classes == 2 else None, positive)
    return bayes_decision(metric.implied_costs(outcomes), positive)


def choose_decision(
    outcomes: Outcomes, metric: Metric, threshold: ThresholdOption = "auto", bags: int = BAGS
) -> Decision:
    """The rule to deliver, from out-of-fold outcomes. A given threshold overrides the costs."""
    positive = outcomes.positive
    if threshold is not None and not isinstance(threshold, str):
        if outcomes.classes != 2:
            raise SurefitError(
                "A threshold needs a target with two classes. Leave it out; with more classes, "
                "costs can shift the decisions."
            )
        if isinstance(threshold, Mapping):
            return Decision(cut_reaching(outcomes, threshold), positive)
        return Decision(float(threshold), positive)
    has_classes = outcomes.classes and np.count_nonzero(outcomes.class_totals) > 1
    if not (has_classes and outcomes.costs is None and isinstance(metric, TunedMetric)):
        return plug_in_decision(outcomes, metric)
    if outcomes.classes == 2:
        return Decision(best_cut(outcomes, metric, bags), positive)
    leaning = (balancing_costs(outcomes.class_shares(), power) for power in _LEANINGS)
    rules = [Decision(None, positive, each) for each in (metric.implied_costs(outcomes), *leaning)]
    sign = -1 if metric.higher_is_better else 1
    return min(rules, key=lambda rule: sign * metric.value(rule.applied(outcomes)))
