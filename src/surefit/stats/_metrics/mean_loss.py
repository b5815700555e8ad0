"""Metrics that are the mean of a loss per row."""

import math
from abc import abstractmethod

import numpy as np

from surefit._utils.arrays import Floats
from surefit.stats._intervals import (
    Interval,
    LinearisedEstimate,
    effective_count,
    hull,
    share_hull,
)
from surefit.stats._intervals.exact import bounded_ends, exact_interval
from surefit.stats._intervals.tails import unseen_loss
from surefit.stats._metrics.base import Metric, absent_classes, given_priors, weighted_mean
from surefit.stats._outcomes import Outcomes


class MeanLoss(Metric):
    """Exact where the loss is bounded and the rows are independent and unweighted."""

    @abstractmethod
    def losses(self, outcomes: Outcomes) -> Floats: ...

    def value(self, outcomes: Outcomes) -> float:
        return weighted_mean(self.losses(outcomes), outcomes.row_weights())

    def limits(self, outcomes: Outcomes) -> tuple[float, float]:
        return 0.0, math.inf

    def possible_losses(self, outcomes: Outcomes) -> Floats | None:
        """The loss by (true, decided) class, if it depends on nothing else."""
        return None

    def influence(self, outcomes: Outcomes) -> Floats:
        return mean_influence(self.losses(outcomes), outcomes)

    def interval(self, outcomes: Outcomes, level: float) -> Interval:
        losses, limits = self.losses(outcomes), self.limits(outcomes)
        interval = mean_interval(losses, outcomes, level, limits, self.possible_losses(outcomes))
        if limits[1] < math.inf:
            return interval
        return interval._replace(high=self.beyond(interval.high, losses, outcomes, level))

    def beyond(self, high: float, losses: Floats, outcomes: Outcomes, level: float) -> float:
        """An unbounded loss's upper end, raised for losses larger than any that were seen."""
        return high + unseen_loss(losses, outcomes)

    def caveat(self, outcomes: Outcomes) -> str:
        if outcomes.priors is not None and absent_classes(outcomes):
            return "the estimate leaves out a class with no rows, and the interval allows for it"
        unbounded = self.limits(outcomes)[1] == math.inf
        if unbounded and len(outcomes) > 1 and np.ptp(self.losses(outcomes)) == 0:
            return "every row had the same loss, so it cannot allow for rarer, larger ones"
        return ""


def mean_influence(losses: Floats, outcomes: Outcomes) -> Floats:
    shares = outcomes.row_shares()
    return given_priors(shares * (losses - shares @ losses), outcomes)


def mean_interval(
    losses: Floats,
    outcomes: Outcomes,
    level: float,
    limits: tuple[float, float],
    possible: Floats | None = None,
) -> Interval:
    least, most = limits
    bounded = math.isfinite(most - least)
    if bounded and outcomes.independent:
        return _exact(losses, outcomes, level, limits, possible)
    if least == most:
        return Interval(least, most)
    shares = outcomes.row_shares()
    if bounded:
        scaled = (losses - least) / (most - least)
        linearised = LinearisedEstimate.of(
            float(shares @ scaled), mean_influence(scaled, outcomes), shares, outcomes.units
        )
        counts_errors = possible is not None and len(np.unique(possible)) <= 2
        most_rows = effective_count(shares) if counts_errors else math.inf
        interval = share_hull(linearised, level, most_rows).through(
            lambda share: least + share * (most - least)
        )
    else:
        influence = mean_influence(losses, outcomes)
        interval = hull(
            LinearisedEstimate.of(float(shares @ losses), influence, shares, outcomes.units), level
        )
    if outcomes.priors is None or not absent_classes(outcomes):
        return interval
    unseen = float(outcomes.priors[outcomes.class_totals == 0].sum())
    return Interval(
        (1 - unseen) * interval.low + unseen * least, (1 - unseen) * interval.high + unseen * most
    )


def _exact(
    losses: Floats,
    outcomes: Outcomes,
    level: float,
    limits: tuple[float, float],
    possible: Floats | None,
) -> Interval:
    """Under priors, the weighted sum of an interval per class, sharing the chance of error."""
    if outcomes.priors is None:
        parts = [(1.0, losses, possible)]
    else:
        parts = [
            (float(share), losses[outcomes.codes == k], None if possible is None else possible[k])
            for k, share in enumerate(outcomes.priors)
            if share > 0
        ]

    def ends(tail: float) -> tuple[float, float]:
        total = np.zeros(2)
        for share, part, values in parts:
            span = limits if values is None else (float(values.min()), float(values.max()))
            two_valued = values is not None and len(np.unique(values)) <= 2
            total += share * np.array(bounded_ends(part, span, two_valued, tail / len(parts)))
        return float(total[0]), float(total[1])

    return exact_interval(ends, level)
