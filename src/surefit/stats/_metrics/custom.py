"""A user's own loss per row, as a metric."""

import copy
import math
from collections.abc import Callable, Sequence
from typing import Any, Self

import numpy as np

from surefit._utils.arrays import Floats, Values
from surefit._utils.errors import SurefitError
from surefit._utils.privacy import pooled_values
from surefit.stats._intervals import (
    Interval,
)
from surefit.stats._metrics.base import weighted_mean
from surefit.stats._metrics.mean_loss import MeanLoss
from surefit.stats._outcomes import Outcomes
from surefit.stats._training_loss import TrainingLoss

LossFunction = Callable[[Any, Any], Any]
# A function is probed on pairs of so many of the target's values.
PROBES = 40
# The correlations with a training loss from which a function is like it, and is the same.
ALIKE, SAME = 0.98, 1 - 1e-9


class CustomLoss(MeanLoss):
    _like: TrainingLoss | None = None

    def __init__(
        self,
        name: str,
        function: LossFunction,
        task: str,
        classes: Sequence[object],
        loss_range: Sequence[float] | None,
    ) -> None:
        self.name = self.label = name
        self.task = "regression" if task == "regression" else "classification"
        self._function = function
        self._labels = np.array(classes)
        self._range = _checked_range(loss_range)

    @property
    def in_sentence(self) -> str:
        return self.name

    @property
    def training_loss(self) -> TrainingLoss:
        return self._like or super().training_loss

    def for_target(self, truth: Values) -> Self:
        """With the training loss that the function is most like, if it is like any."""
        if self.task != "regression":
            return self
        values = np.quantile(truth, np.linspace(0.02, 0.98, PROBES))
        true, predicted = (each.ravel() for each in np.meshgrid(values, values[values != 0]))
        with np.errstate(all="ignore"):
            excess = self._probed(true, predicted) - self._probed(true, true + 1e-12 * predicted)
            likeness = {
                loss: np.corrcoef(excess, loss.of(true, predicted))[0, 1]
                for loss in _likely_losses(true, predicted, excess, float(truth.min()))
            }
        alike = [loss for loss in likeness if likeness[loss] >= ALIKE]
        if not alike:
            return self
        changed = copy.copy(self)
        changed._like = max(alike, key=lambda loss: min(likeness[loss], SAME))
        changed.is_smooth = bool(likeness[changed._like] >= SAME)
        return changed

    def best_constant(self, truth: Values, weight: Floats | None) -> float | None:
        if self.task != "regression" or self.is_smooth:
            return None
        pooled = pooled_values(truth)
        constants = np.append(np.average(truth, weights=weight), pooled[:: 1 + len(pooled) // 100])
        with np.errstate(all="ignore"):
            losses = [
                weighted_mean(self._probed(truth, np.full(len(truth), each)), weight)
                for each in constants
            ]
        return float(constants[np.argmin(np.nan_to_num(losses, nan=np.inf))])

    def _probed(self, truth: Values, predicted: Floats) -> Floats:
        """NaN where the function cannot score such predictions, which no model may ever make."""
        try:
            return self.losses(Outcomes(truth, predicted[:, np.newaxis]))
        except SurefitError:
            return np.full(len(truth), np.nan)

    def limits(self, outcomes: Outcomes) -> tuple[float, float]:
        return self._range

    def losses(self, outcomes: Outcomes) -> Floats:
        # Copies, since the function may write to its arguments.
        if outcomes.classes:
            losses = self._call(self._labels[outcomes.codes], outcomes.predicted.astype(float))
        else:
            losses = self._call(outcomes.truth.copy(), outcomes.predicted[:, 0].astype(float))
        if losses.shape != (len(outcomes),):
            raise SurefitError(
                f"The metric {self.name} must return one loss for each of {len(outcomes):,} rows, "
                f"but its result has shape {losses.shape}. {self._usage()}"
            )
        least, most = self._range
        stray = losses[~(np.isfinite(losses) & (losses >= least) & (losses <= most))]
        if len(stray):
            wanted = f"from {least:g} to {most:g}" if math.isfinite(stray[0]) else "finite"
            raise SurefitError(
                f"The metric {self.name} gave a loss of {stray[0]:g}, but each must be {wanted}. "
                "Correct the function, or the range given for it."
            )
        return losses

    def interval(self, outcomes: Outcomes, level: float) -> Interval:
        interval = super().interval(outcomes, level)
        if self._range[0] == -math.inf and self.losses(outcomes).min() >= 0:
            return interval._replace(low=max(interval.low, 0.0))
        return interval

    def _call(self, truth: Any, predicted: Floats) -> Floats:
        try:
            return np.asarray(self._function(truth, predicted), dtype=float)
        except Exception as error:
            raise SurefitError(
                f"The metric {self.name} failed with {type(error).__name__}: {error}. "
                f"{self._usage()}"
            ) from error

    def _usage(self) -> str:
        if self.task == "regression":
            return "It is called with two arrays: the true values and the predicted ones."
        return (
            "It is called with two arrays: the true labels, and the probabilities, which have a "
            "column for each class in sorted order."
        )


def _likely_losses(
    truth: Floats, predicted: Floats, losses: Floats, least: float
) -> list[TrainingLoss]:
    """Those that suit a target whose least value is `least`, the plainest first."""
    gaps = truth - predicted
    if not ((gaps > 0).any() and (gaps < 0).any() and np.isfinite(losses).all()):
        return []
    too_low, too_high = (
        losses[side].sum() / abs(gaps[side].sum()) for side in (gaps > 0, gaps < 0)
    )
    likely = [TrainingLoss("squared"), TrainingLoss("absolute")]
    if too_low > 0 and too_high > 0:
        likely.append(TrainingLoss("quantile", round(float(too_low / (too_low + too_high)), 9)))
    if least >= 0:
        likely += [TrainingLoss("poisson"), TrainingLoss(on_logs=True)]
    if least > 0:
        likely += [TrainingLoss("gamma"), TrainingLoss("absolute", is_relative=True)]
    return likely


def _checked_range(loss_range: Sequence[float] | None) -> tuple[float, float]:
    if loss_range is None:
        return -math.inf, math.inf
    try:
        least, most = map(float, loss_range)
    except (TypeError, ValueError):
        least = most = math.nan
    if not least < most:
        raise SurefitError(
            f"The range of a loss cannot be {loss_range!r}. Give the least and the most that it "
            "can ever be, such as (0, 1)."
        )
    return least, most
