"""The always-valid test of the loss against the model's stated risk."""

from dataclasses import dataclass

import numpy as np

from surefit.arrays import Floats, Ints, Values
from surefit.record.run import Run
from surefit.stats.metrics import Metric, get_metric
from surefit.stats.monitoring import LossMonitor
from surefit.stats.outcomes import Outcomes, unit_sums

# Standard errors by which neighbouring labels must agree for a batch to count as sorted.
SORTED_AT = 5.0


@dataclass(frozen=True)
class MonitoredLoss:
    """A model's loss per row, as the test needs it: never negative, with a limit on its mean."""

    metric: Metric
    # The upper end of the stated interval, on the metric's usual scale.
    stated: float
    least: float

    @classmethod
    def of(cls, run: Run) -> "MonitoredLoss":
        name = run.metric().surrogate
        # The balanced error of a row depends on the other rows in its batch.
        name = "error" if name == "balanced_error" else name
        costs = run.framing.costs if name == "cost" else None
        least = 0.0 if costs is None else float(costs.min(initial=0))
        return cls(get_metric(name), run.risks[name].high, least)

    @property
    def has_limit(self) -> bool:
        return self.least < self.stated < 1e150

    def start(self) -> LossMonitor:
        return LossMonitor(self.stated**self._power - self.least)

    def losses(self, outcomes: Outcomes, units: Ints | None = None) -> Floats:
        """One for each row or, given their `units`, for each of those.

        Priors are left out: they say what the rows will be like in use, and these rows are.
        """
        losses = self.metric.losses(outcomes) - self.least
        if outcomes.weight is None and units is None:
            return losses
        weight = np.ones(len(losses)) if outcomes.weight is None else outcomes.weight
        # Their mean is above the limit exactly when the weighted mean of the losses is.
        limit = self.start().limit
        excess = unit_sums(weight * (losses - limit), units)
        weighted: Floats = limit + excess / unit_sums(weight, units).max()
        return np.maximum(weighted, 0)

    def on_usual_scale(self, mean_loss: float) -> float:
        """From the mean of the metric's own losses."""
        return float(mean_loss ** (1 / self._power))

    @property
    def _power(self) -> int:
        return 2 if self.metric.name == "rmse" else 1


def looks_sorted(y: Values) -> bool:
    """Whether like labels sit together. A run of the hard class would then pass for a rise."""
    ranks = np.unique(y, return_inverse=True)[1].astype(float)
    ranks -= ranks.mean()
    least = min(0.7, SORTED_AT / np.sqrt(len(y))) * (ranks @ ranks)
    return len(y) >= 20 and bool(ranks[1:] @ ranks[:-1] > least > 0)
