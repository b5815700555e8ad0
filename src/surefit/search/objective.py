"""How the search judges out-of-fold predictions. Lower is better throughout."""

import dataclasses
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from surefit.arrays import Floats, Ints
from surefit.predictors.links import TINY
from surefit.stats.decisions import Decision, plug_in_decision
from surefit.stats.metrics import Metric
from surefit.stats.outcomes import Outcomes

# These reward a blend's every improvement. Others move in steps, and steer poorly on their own.
SMOOTH_METRICS = ("log_loss", "brier", "rmse", "r2", "mae", "poisson")


@dataclass(frozen=True, eq=False)
class Objective:
    """A metric with the truth of the rows that cross-validation predicts."""

    metric: Metric
    # Its `predicted` are placeholders.
    outcomes: Outcomes
    # A cut that the user has fixed.
    threshold: float | None = None

    def __len__(self) -> int:
        return len(self.outcomes.truth)

    def take(self, positions: Ints) -> "Objective":
        return Objective(self.metric, self.outcomes.take(positions), self.threshold)

    @property
    def classification(self) -> bool:
        return self.metric.task == "classification"

    @property
    def smooth(self) -> bool:
        return self.metric.name in SMOOTH_METRICS

    @cached_property
    def weight(self) -> Floats | None:
        return self.outcomes.row_weights()

    def judged(self, outputs: Floats) -> Outcomes:
        outcomes = dataclasses.replace(self.outcomes, predicted=outputs.astype(float, copy=False))
        if not self.metric.uses_decisions:
            return outcomes
        if self.threshold is not None:
            return Decision(self.threshold, outcomes.positive).applied(outcomes)
        return plug_in_decision(outcomes, self.metric).applied(outcomes)

    def value(self, outputs: Floats) -> float:
        """The metric on its own scale."""
        return self.metric.value(self.judged(outputs))

    def loss(self, outputs: Floats) -> float:
        """The metric as a loss. Where these rows leave it undefined, the guide stands in."""
        if self.metric.name == "log_loss":
            return self.guide(self.essence(outputs))
        value = self.value(outputs)
        if np.isnan(value):
            return self.guide(self.essence(outputs))
        return 1 - value if self.metric.higher_is_better else value

    def row_losses(self, outputs: Floats) -> Floats:
        return self.metric.losses(self.judged(outputs))

    def essence(self, outputs: Floats) -> Floats:
        """The part of the outputs that the guide reads. It blends as the outputs do."""
        if not self.classification:
            return outputs[..., 0]
        if self.metric.name == "brier":
            return outputs.reshape(*outputs.shape[:-2], -1)
        return outputs[..., np.arange(len(self)), self.outcomes.truth]

    def guide_losses(self, essence: Floats) -> Floats:
        """Per row, the metric's loss if that is smooth; otherwise log loss or squared error."""
        truth = self.outcomes.truth
        if self.metric.name == "brier":
            outputs = essence.reshape(*essence.shape[:-1], len(self), -1)
            true = outputs[..., np.arange(len(self)), truth]
            return np.asarray(np.square(outputs).sum(axis=-1) - 2 * true + 1)
        if self.classification:
            return -np.log(np.maximum(essence, TINY))
        if self.metric.name == "poisson":
            mean = np.maximum(essence, TINY)
            # From the gap, since the logarithm of a ratio near 1 would lose it in large counts.
            gap = truth - mean
            return np.asarray(truth * np.log1p(np.maximum(gap / mean, TINY - 1)) - gap)
        return np.abs(essence - truth) if self.metric.name == "mae" else np.square(essence - truth)

    def guides(self, essences: Floats) -> Floats:
        """The mean guide loss of each of a stack of essences."""
        losses = self.guide_losses(essences)
        if self.weight is None:
            return np.asarray(losses.mean(axis=-1, dtype=float))
        return np.asarray(losses @ self.weight / self.weight.sum())

    def guide(self, essence: Floats) -> float:
        return float(self.guides(essence))

    def rank(self, outputs: Floats) -> tuple[float, float]:
        """A sort key: the loss, with ties settled by the guide."""
        return self.loss(outputs), self.guide(self.essence(outputs))
