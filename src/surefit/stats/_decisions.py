"""From probabilities to a class. Costs enter here, and nowhere else."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from surefit._storage.codec import require, storable
from surefit._utils.arrays import Floats, Ints
from surefit._utils.errors import SurefitError, quoted, warn
from surefit.stats._metrics import Metric
from surefit.stats._metrics.classification import F1, BalancedError
from surefit.stats._outcomes import Outcomes

BAGS = 25
# The best cut of many rows is steady enough without all the bags.
_MOST_BAGGED_ROWS = 1_000_000
ThresholdOption = str | float | Mapping[str, float] | None
# How far each rule leans towards the rare classes: 0 not at all, 1 as if all were equally common.
_LEANINGS = {"balanced_error": (1.0, 0.75, 1.25, 0.5), "f1": (0.0, 0.25, 0.5, 0.75, 1.0)}


# Where to cut the positive class's probability, learnt from out-of-fold predictions.


class Confusion(NamedTuple):
    """The weight in each cell, at every cut from the lowest to the highest."""

    tp: Floats
    fp: Floats
    fn: Floats
    tn: Floats


def _share(right: Floats, wrong: Floats) -> Floats:
    total = right + wrong
    return np.divide(right, total, out=np.zeros_like(total), where=total > 0)


# Higher is better in each.
CURVES: dict[str, Callable[[Confusion], Floats]] = {
    "f1": lambda c: _share(2 * c.tp, c.fp + c.fn),
    "balanced_error": lambda c: _share(c.tp, c.fn) + _share(c.tn, c.fp),
}
# With each, whether the cut should be the highest that reaches the goal, or the lowest.
GOALS: dict[str, tuple[Callable[[Confusion], Floats], bool]] = {
    "sensitivity": (lambda c: _share(c.tp, c.fn), True),
    "specificity": (lambda c: _share(c.tn, c.fp), False),
    "precision": (lambda c: _share(c.tp, c.fp), False),
    "npv": (lambda c: _share(c.tn, c.fn), True),
}


class Cuts:
    """Every cut that sorts the rows differently, each midway between two probabilities."""

    def __init__(self, outcomes: Outcomes) -> None:
        scores = outcomes.predicted[:, outcomes.positive].astype(float)
        distinct, self._ranks = np.unique(scores, return_inverse=True)
        self._is_positive = outcomes.codes == outcomes.positive
        above = np.nextafter(distinct, 2)
        between = np.maximum((distinct + np.append(distinct[1:], 1.0)) / 2, above)
        self.thresholds = np.concatenate([[0.0], between])

    def confusion(self, weight: Floats) -> Confusion:
        fn, tn = (
            np.concatenate([[0.0], np.cumsum(np.bincount(self._ranks, weight * side))])
            for side in (self._is_positive, ~self._is_positive)
        )
        return Confusion(fn[-1] - fn, tn[-1] - tn, fn, tn)


def best_cut(outcomes: Outcomes, metric: str, bags: int = BAGS) -> float:
    """The median of the best cuts of reweighted rows, since the one best cut is noisy."""
    cuts, shares = Cuts(outcomes), outcomes.row_shares()
    rng = np.random.default_rng(0)
    bags = min(bags, _MOST_BAGGED_ROWS // len(shares))
    weights = [shares, *(shares * rng.exponential(size=len(shares)) for _ in range(bags - 1))]
    best = sorted(int(np.argmax(CURVES[metric](cuts.confusion(each)))) for each in weights)
    return float(cuts.thresholds[best[len(best) // 2]])


def cut_reaching(outcomes: Outcomes, goal: Mapping[str, float]) -> float:
    """The cut that just reaches a wanted rate, and gives up the least for it."""
    name, wanted = next(iter(goal.items()), ("", 0.0))
    if len(goal) != 1 or name not in GOALS or not 0 < wanted <= 1:
        raise SurefitError(
            f"threshold cannot be {dict(goal)}. Give one of {quoted(GOALS)} with a fraction, "
            'such as {"sensitivity": 0.9}.'
        )
    curve, highest = GOALS[name]
    cuts = Cuts(outcomes)
    rates = curve(cuts.confusion(outcomes.row_shares()))
    if rates.max() < wanted - 1e-9:
        warn(
            f"No threshold reached a {name} of {wanted:.1%} in cross-validation, so the one that "
            f"came nearest ({rates.max():.1%}) is used. Ask for less, or add rows or columns."
        )
    reaching = np.flatnonzero(rates >= min(wanted, rates.max()) - 1e-9)
    return float(cuts.thresholds[reaching[-1 if highest else 0]])


def expected_f1_cut(outcomes: Outcomes) -> float:
    """For true probabilities the best cut is half the best F1, which needs no labels to find."""
    scores, shares = outcomes.predicted[:, outcomes.positive], outcomes.row_shares()
    expected = shares * scores
    cut, positives = 0.0, float(expected.sum())
    for _ in range(5):
        chosen = scores >= cut
        cut = float(expected @ chosen) / (positives + float(shares @ chosen) or 1.0)
    return cut or 0.5


@storable("decision")
class Decision:
    """The `positive` class from `threshold` up; else the least expected cost; else the likeliest.

    `costs`, by (true, decided) class, are the user's or those that serve a class-balanced metric.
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
    if outcomes.classes > 2 and metric.name in _LEANINGS:
        return _leaning(outcomes, _LEANINGS[metric.name][0])
    if outcomes.classes != 2:
        return Decision(None, positive)
    if isinstance(metric, BalancedError):
        return Decision(float(outcomes.class_shares()[positive]), positive)
    return Decision(expected_f1_cut(outcomes) if isinstance(metric, F1) else 0.5, positive)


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
    tunable = outcomes.costs is None and outcomes.classes and metric.name in CURVES
    if not tunable or np.count_nonzero(outcomes.class_totals) < 2:
        return plug_in_decision(outcomes, metric)
    if outcomes.classes == 2:
        return Decision(best_cut(outcomes, metric.name, bags), positive)
    sign = -1 if metric.higher_is_better else 1
    rules = [_leaning(outcomes, power) for power in _LEANINGS[metric.name]]
    return min(rules, key=lambda rule: sign * metric.value(rule.applied(outcomes)))


def _leaning(outcomes: Outcomes, power: float) -> Decision:
    shares = outcomes.class_shares()
    # A class without rows has no share to go by, and is not favoured.
    shares = np.where(shares > 0, shares, 1.0)
    costs = shares[:, np.newaxis] ** -power * (1 - np.eye(len(shares)))
    return Decision(None, outcomes.positive, costs if power else None)
