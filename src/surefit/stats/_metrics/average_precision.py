"""Average precision; with three or more classes, the mean of each against the rest.

Reference: Boyd, Eng and Page (2013), for an interval on the number of positive rows.
"""

from collections.abc import Sequence

import numpy as np

from surefit._utils.arrays import Bools, Floats
from surefit.stats._intervals import (
    Interval,
    LinearisedEstimate,
    effective_count,
    share_hull,
)
from surefit.stats._metrics.base import (
    Metric,
    balanced,
    given_priors,
    ratio,
    weighted_mean,
)
from surefit.stats._metrics.classification import Brier
from surefit.stats._outcomes import Outcomes, shares_of


class AveragePrecision(Metric):
    name, label = "average_precision", "Average precision"
    meaning = "the precision at each positive row's own score, on average"
    aliases: Sequence[str] = ("pr_auc",)
    higher_is_better = uses_ranks = True

    @property
    def surrogate(self) -> Metric:
        return Brier()

    def value(self, outcomes: Outcomes) -> float:
        return weighted_mean(np.array([value for value, _ in _by_class(outcomes)]), None)

    def influence(self, outcomes: Outcomes) -> Floats:
        return given_priors(np.mean([each for _, each in _by_class(outcomes)], axis=0), outcomes)

    def limits(self, outcomes: Outcomes) -> tuple[float, float]:
        return 0.0, 1.0

    def applies(self, outcomes: Outcomes) -> bool:
        return super().applies(outcomes) and bool(outcomes.class_totals.all())

    def interval(self, outcomes: Outcomes, level: float) -> Interval:
        shares, seen = balanced(outcomes).row_shares(), float(np.mean(outcomes.class_totals > 0))
        if outcomes.classes == 2:
            # It is a mean over the positive rows. The others only lend it influence.
            shares = shares_of(len(shares), shares * ((outcomes.codes == outcomes.positive) + 1e-9))
        linearised = LinearisedEstimate.of(
            self.value(outcomes), self.influence(outcomes), shares, outcomes.units
        )
        low, high, _ = share_hull(linearised, level, effective_count(shares))
        return Interval(seen * low, seen * high + 1 - seen)


def _by_class(outcomes: Outcomes) -> list[tuple[float, Floats]]:
    """The value and its influence, for each class that has rows both in and outside it."""
    weight = outcomes.row_shares()
    present = np.flatnonzero(np.bincount(outcomes.codes, weight, outcomes.classes)).tolist()
    codes = [] if len(present) < 2 else [outcomes.positive] if outcomes.classes == 2 else present
    return [_against_rest(outcomes.predicted[:, k], outcomes.codes == k, weight) for k in codes]


def _against_rest(scores: Floats, is_positive: Bools, weight: Floats) -> tuple[float, Floats]:
    ranks = np.unique(-scores, return_inverse=True)[1]
    found = np.bincount(ranks, weight * is_positive).astype(float)
    called = np.cumsum(np.bincount(ranks, weight), dtype=float)
    precision, recall_steps = ratio(np.cumsum(found), called), found / found.sum()
    value = min(float(recall_steps @ precision), 1.0)
    # A row is one of the mean's own terms, and it counts in the precision at every lower score.
    as_term = is_positive * (precision[ranks] - value) / found.sum()
    leverage = ratio(recall_steps, called)
    gain, loss = (np.cumsum(each[::-1])[::-1][ranks] for each in (leverage, leverage * precision))
    return value, weight * (as_term + is_positive * gain - loss)
