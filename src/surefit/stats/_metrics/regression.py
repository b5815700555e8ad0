"""Metrics for numbers. None has a bounded loss, so every interval is approximate."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from surefit._utils.arrays import Floats, Values
from surefit.stats._intervals import (
    Interval,
    LinearisedEstimate,
    hull,
)
from surefit.stats._intervals.serial import rise_ahead, step_correlation
from surefit.stats._intervals.tails import unseen_loss
from surefit.stats._metrics.base import Metric, weighted_mean
from surefit.stats._metrics.mean_loss import MeanLoss
from surefit.stats._outcomes import Outcomes, unit_sums
from surefit.stats._training_loss import LEAST_MEAN, TrainingLoss


def _residuals(outcomes: Outcomes) -> Floats:
    residuals: Floats = np.subtract(outcomes.truth, outcomes.predicted[:, 0], dtype=float)
    return residuals


class _OfResiduals(Metric):
    task = "regression"
    is_smooth = True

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


class NumberLoss(_OfResiduals, MeanLoss):
    """The mean of its `training_loss`."""

    def losses(self, outcomes: Outcomes) -> Floats:
        if self.unscorable(outcomes.truth):
            return np.full(len(outcomes), np.nan)
        truth, predicted = (v.astype(float) for v in (outcomes.truth, outcomes.predicted[:, 0]))
        return self.training_loss.of(truth, predicted)

    def applies(self, outcomes: Outcomes) -> bool:
        return super().applies(outcomes) and not self.unscorable(outcomes.truth)


class AbsoluteError(NumberLoss):
    name, label = "mae", "MAE"
    meaning = "how far off a prediction is, on average"
    phrase = "was off by {} on average"
    aliases: Sequence[str] = ("neg_mean_absolute_error",)
    is_plain = is_routine = True

    @property
    def training_loss(self) -> TrainingLoss:
        return TrainingLoss("absolute")


class RootSquaredError(NumberLoss):
    name, label = "rmse", "RMSE"
    meaning = "the root of the mean squared error"
    aliases: Sequence[str] = ("neg_root_mean_squared_error", "neg_mean_squared_error", "mse")
    is_routine = True
    loss_power = 2

    def value(self, outcomes: Outcomes) -> float:
        return self.from_mean_loss(super().value(outcomes))

    def influence(self, outcomes: Outcomes) -> Floats:
        return super().influence(outcomes) / (2 * self.value(outcomes) or 1.0)

    def interval(self, outcomes: Outcomes, level: float) -> Interval:
        return super().interval(outcomes, level).through(self.from_mean_loss)


class PoissonDeviance(NumberLoss):
    name, label = "poisson", "Poisson deviance"
    meaning = "the error of predicted counts, relative to their size"
    aliases: Sequence[str] = ("neg_mean_poisson_deviance",)
    is_routine = True

    @property
    def training_loss(self) -> TrainingLoss:
        return TrainingLoss("poisson")

    def unscorable(self, truth: Values) -> str:
        return "negative values" if np.any(truth < 0) else ""

    def applies(self, outcomes: Outcomes) -> bool:
        return super().applies(outcomes) and bool(np.all(outcomes.predicted > 0))

    def caveat(self, outcomes: Outcomes) -> str:
        if np.any(outcomes.predicted <= 0):
            return f"predictions of zero or less were scored as {LEAST_MEAN:g}"
        return super().caveat(outcomes)


class TweedieDeviance(PoissonDeviance):
    name, label = "tweedie", "Tweedie deviance"
    meaning = "the error of predicted amounts that are often zero, relative to their size"
    aliases: Sequence[str] = ()
    is_routine = False
    option: str | None = "power"
    parameter = 1.5

    @property
    def training_loss(self) -> TrainingLoss:
        ends = {1.0: TrainingLoss("poisson"), 2.0: TrainingLoss("gamma")}
        return ends.get(self.parameter, TrainingLoss("tweedie", self.parameter))

    def unscorable(self, truth: Values) -> str:
        has_zeros = self.parameter == 2 and np.any(truth == 0)
        return super().unscorable(truth) or ("zeros" if has_zeros else "")


class GammaDeviance(TweedieDeviance):
    name, label = "gamma", "Gamma deviance"
    meaning = "the error of predicted positive amounts, as a ratio"
    aliases: Sequence[str] = ("neg_mean_gamma_deviance",)
    option, parameter = None, 2.0


class PinballLoss(NumberLoss):
    name, label = "pinball", "Pinball loss"
    meaning = "the error of a predicted quantile, which is dearer on one side than on the other"
    is_plain = True
    option: str | None = "quantile"
    parameter = 0.5

    @property
    def training_loss(self) -> TrainingLoss:
        return TrainingLoss("quantile", self.parameter)


class MeanPinballLoss(PinballLoss):
    """The mean over several quantiles. Of a prediction without them, it is the median's."""

    option = None

    def __init__(self, levels: Sequence[float]) -> None:
        self.levels = np.array(levels)

    def losses(self, outcomes: Outcomes) -> Floats:
        if outcomes.quantile_gaps is None:
            return super().losses(outcomes)
        gaps = _residuals(outcomes)[:, np.newaxis] - outcomes.quantile_gaps
        return np.asarray(np.mean(gaps * (self.levels - (gaps < 0)), axis=1))

    def caveat(self, outcomes: Outcomes) -> str:
        mean = f"it is the mean over the quantiles {', '.join(map(str, self.levels))}"
        return "; ".join(filter(None, (mean, super().caveat(outcomes))))


class PercentageError(NumberLoss):
    name, label = "mape", "MAPE"
    meaning = "how far off a prediction is as a share of the truth, on average"
    phrase = "was off by {} of the truth on average"
    aliases: Sequence[str] = ("neg_mean_absolute_percentage_error",)
    is_share = is_plain = True

    @property
    def training_loss(self) -> TrainingLoss:
        return TrainingLoss("absolute", is_relative=True)

    def unscorable(self, truth: Values) -> str:
        return "zeros" if np.any(truth == 0) else ""


class RootSquaredLogError(RootSquaredError):
    name, label = "rmsle", "RMSLE"
    meaning = "the root of the mean squared error of log(1 + value)"
    aliases: Sequence[str] = ("neg_root_mean_squared_log_error", "neg_mean_squared_log_error")
    is_routine = False

    @property
    def training_loss(self) -> TrainingLoss:
        return TrainingLoss(on_logs=True)

    def unscorable(self, truth: Values) -> str:
        return "negative values" if np.any(truth < 0) else ""


class RSquared(_OfResiduals):
    """One less the ratio of two mean squares. The interval is made for that ratio's logarithm."""

    name, label = "r2", "R²"
    meaning = "the share of the target's variance that is explained"
    higher_is_better = is_routine = True

    @property
    def surrogate(self) -> Metric:
        return RootSquaredError()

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
