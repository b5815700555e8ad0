"""A metric over batches that were each scored before they were learnt, kept as a few sums.

Each batch's error has mean zero given the batches before it, so the errors' variances add, although
later predictors depend on earlier rows (Dawid, 1984). The intervals match a beta or a gamma law to
that variance (Korn and Graubard, 1998; Fay and Feuer, 1997).
"""

import math

import numpy as np

from surefit._storage.codec import require, storable
from surefit.stats._intervals import binomial_ends, student_quantile
from surefit.stats._metrics import Metric
from surefit.stats._outcomes import Outcomes
from surefit.stats._risk import Risk


@storable("running_total")
class RunningTotal:
    """Sums over the batches, of the metric to its `loss_power` times the batch's weight."""

    rows: int = 0
    # Rows, groups or blocks of time, less one for each batch.
    freedom: int = 0
    weight: float = 0.0
    total: float = 0.0
    variance: float = 0.0
    # The most that one of those has added, rounded up so that it is no row's own loss.
    largest: float = 0.0

    def add(self, metric: Metric, outcomes: Outcomes) -> "RunningTotal":
        """A batch that leaves the metric undefined is passed over."""
        value = metric.value(outcomes)
        if not math.isfinite(value):
            return self
        weight = float(len(outcomes) if outcomes.weight is None else outcomes.weight.sum())
        found = metric.linearised(outcomes)
        slope = weight * metric.loss_power * value ** (metric.loss_power - 1)
        # A lone group shows no spread, so it is taken to be as uncertain as it is large.
        error = found.error if found.count > 1 else abs(value)
        largest = slope * max(float(np.abs(found.influence).max()), abs(value) / found.count)
        return RunningTotal(
            self.rows + len(outcomes),
            self.freedom + found.count - 1,
            self.weight + weight,
            self.total + weight * value**metric.loss_power,
            self.variance + (slope * error) ** 2,
            max(self.largest, math.ldexp(1.0, math.frexp(largest)[1]) if largest else 0.0),
        )

    def risk(self, metric: Metric, limits: tuple[float, float], level: float, claim: str) -> Risk:
        estimate, (low, high) = math.nan, limits
        if self.rows:
            ends = self._ends(metric, limits, (1 - level) / 2)
            estimate, low, high = map(metric.from_mean_loss, (self.total / self.weight, *ends))
            low, high = min(low, estimate), max(high, estimate)
        better = metric.higher_is_better
        return Risk(metric.name, estimate, low, high, level, False, None, better, self.rows, claim)

    def _ends(
        self, metric: Metric, limits: tuple[float, float], tail: float
    ) -> tuple[float, float]:
        from scipy.special import ndtri

        (least, most), mean = limits, self.total / self.weight
        widening = student_quantile(max(self.freedom, 1), 1 - tail) / float(ndtri(1 - tail))
        variance = self.variance * (widening / self.weight) ** 2
        if math.isinf(span := most - least):
            best, away = (most, -1) if metric.higher_is_better else (least, 1)
            near, far = _gamma_ends(abs(mean - best), variance, self.largest / self.weight, tail)
            low, high = sorted((best + away * near, best + away * far))
            return low, high
        share = min(max((mean - least) / (span or 1), 0.0), 1.0)
        rows = share * (1 - share) * span**2 / variance if variance else 0.0
        rows = min(rows, self.rows if metric.uses_decisions else math.inf) or self.freedom + 1
        low, high = binomial_ends(share * rows, rows, tail)
        return least + span * low, least + span * high

    def check(self) -> None:
        sums = (self.rows, self.freedom, self.weight, self.variance, self.largest)
        require(min(sums) >= 0 and bool(self.rows) == bool(self.weight), "a running sum is unfit")


def _gamma_ends(mean: float, variance: float, largest: float, tail: float) -> tuple[float, float]:
    """The upper end allows for one more loss as large as the largest."""
    from scipy.special import gammaincinv

    def quantile(mean: float, variance: float, share: float) -> float:
        if not (mean and variance):
            return mean
        return float(gammaincinv(mean**2 / variance, share) * variance / mean)

    high = quantile(mean + largest, variance + largest**2, 1 - tail) if largest else math.inf
    return quantile(mean, variance, tail), high
