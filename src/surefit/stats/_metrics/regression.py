"""Metrics for numbers. None has a bounded loss, so every interval is approximate."""

import math
from dataclasses import replace

import numpy as np

from surefit._utils.arrays import Floats
from surefit.stats._intervals import (
    Interval,
    LinearisedEstimate,
    hull,
    rise_ahead,
    step_correlation,
)
from surefit.stats._metrics.base import MeanLoss, Metric, unseen_loss, weighted_mean
from surefit.stats._outcomes import Outcomes, unit_sums

# A predicted count of zero or less is scored as this, so that the deviance stays finite.
_LEAST_COUNT = 1e-9


def _residuals(outcomes: Outcomes) -> Floats:
    residuals: Floats = np.subtract(outcomes.truth, outcomes.predicted[:, 0], dtype=float)
    return residuals


class _OfResiduals(Metric):
    task = "regression"

    def spell_correlation(self, outcomes: Outcomes) -> float:
        """A slow wander shows better in the errors than in their sizes, which have its square."""
        shares, residuals = outcomes.row_shares(), _residuals(outcomes)
        of_errors = step_correlation(shares * (residuals - shares @ residuals))
        return max(super().spell_correlation(outcomes), of_errors**2)

    def worsening(self, outcomes: Outcomes, level: float) -> float:
        """A growing bias shows in the errors long before it does in their sizes."""
        shares, units = outcomes.row_shares(), outcomes.units
        totals = unit_sums(shares, units)
        biases = unit_sums(shares * _residuals(outcomes), units) / np.where(totals, totals, np.nan)
        growth = rise_ahead(biases, level) - rise_ahead(-biases, level)
        later = replace(outcomes, predicted=outcomes.predicted - growth)
        change = self.value(later) - self.value(outcomes) if growth and self.applies(later) else 0
        return max(super().worsening(outcomes, level), -change if self.higher_is_better else change)


class AbsoluteError(_OfResiduals, MeanLoss):
    name, label = "mae", "MAE"

    def losses(self, outcomes: Outcomes) -> Floats:
        return np.abs(_residuals(outcomes))


class RootSquaredError(_OfResiduals, MeanLoss):
    """Its `losses` are squared errors: their mean is the square of its `value`."""

    name, label = "rmse", "RMSE"

    def losses(self, outcomes: Outcomes) -> Floats:
        return _residuals(outcomes) ** 2

    def value(self, outcomes: Outcomes) -> float:
        return math.sqrt(super().value(outcomes))

    def influence(self, outcomes: Outcomes) -> Floats:
        return super().influence(outcomes) / (2 * self.value(outcomes) or 1.0)

    def interval(self, outcomes: Outcomes, level: float) -> Interval:
        return super().interval(outcomes, level).through(lambda mean: math.sqrt(max(mean, 0)))


class PoissonDeviance(_OfResiduals, MeanLoss):
    name, label = "poisson", "Poisson deviance"

    def losses(self, outcomes: Outcomes) -> Floats:
        truth = np.asarray(outcomes.truth, dtype=float)
        mean = np.maximum(outcomes.predicted[:, 0].astype(float), _LEAST_COUNT)
        # From the gap, which a difference of two logarithms would lose in large counts.
        gap = truth - mean
        deviance = np.maximum(2 * (truth * np.log1p(np.maximum(gap / mean, 1e-15 - 1)) - gap), 0)
        return np.where(truth < 0, np.nan, deviance)

    def applies(self, outcomes: Outcomes) -> bool:
        defined = np.all(outcomes.truth >= 0) and np.all(outcomes.predicted > 0)
        return super().applies(outcomes) and bool(defined)

    def caveat(self, outcomes: Outcomes) -> str:
        if np.any(outcomes.predicted <= 0):
            return f"predictions of zero or less were scored as {_LEAST_COUNT:g}"
        return super().caveat(outcomes)


class RSquared(_OfResiduals):
    """One less the ratio of two mean squares. The interval is made for that ratio's logarithm."""

    name, label = "r2", "R²"
    higher_is_better = True

    @property
    def surrogate(self) -> str:
        return "rmse"

    def losses(self, outcomes: Outcomes) -> Floats:
        return _residuals(outcomes) ** 2

    def value(self, outcomes: Outcomes) -> float:
        if not _varies(outcomes):
            return math.nan
        variance = weighted_mean(_deviations(outcomes), outcomes.weight)
        return 1 - weighted_mean(self.losses(outcomes), outcomes.weight) / (variance or math.nan)

    def influence(self, outcomes: Outcomes) -> Floats:
        shares, deviations = outcomes.row_shares(), _deviations(outcomes)
        unexplained = (1 - self.value(outcomes)) * deviations
        return shares * (unexplained - self.losses(outcomes)) / float(shares @ deviations)

    def limits(self, outcomes: Outcomes) -> tuple[float, float]:
        return -math.inf, 1.0

    def interval(self, outcomes: Outcomes, level: float) -> Interval:
        linearised = self.linearised(outcomes)
        # Two rows lie equally far from their mean, which hides all of the variance's own error.
        if len(outcomes) < 3 or linearised.count < 2:
            return Interval(-math.inf, 1.0)
        ratio = 1 - linearised.estimate
        if ratio <= 0:
            return Interval(1.0, 1.0)
        logarithm = LinearisedEstimate(
            -math.log(ratio), linearised.influence / ratio, linearised.shares
        )
        ends = hull(logarithm, level).through(lambda x: 1 - math.exp(-x) if x > -700 else -math.inf)
        variance = weighted_mean(_deviations(outcomes), outcomes.weight)
        return ends._replace(low=ends.low - unseen_loss(self.losses(outcomes), outcomes) / variance)

    def applies(self, outcomes: Outcomes) -> bool:
        return super().applies(outcomes) and math.isfinite(self.value(outcomes))


def _varies(outcomes: Outcomes) -> bool:
    truth = outcomes.truth if outcomes.weight is None else outcomes.truth[outcomes.weight > 0]
    return len(truth) > 1 and bool(truth.min() < truth.max())


def _deviations(outcomes: Outcomes) -> Floats:
    truth = np.asarray(outcomes.truth, dtype=float)
    return np.asarray((truth - weighted_mean(truth, outcomes.weight)) ** 2)
