"""A user's own loss per row, as a metric."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from surefit._utils.arrays import Floats
from surefit._utils.errors import SurefitError
from surefit.stats._intervals import (
    Interval,
)
from surefit.stats._metrics.mean_loss import MeanLoss
from surefit.stats._outcomes import Outcomes

LossFunction = Callable[[Any, Any], Any]


class CustomLoss(MeanLoss):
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
