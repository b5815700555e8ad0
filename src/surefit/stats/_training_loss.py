"""What a metric asks methods to train for."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from surefit._utils.arrays import Floats, Values

# Under a deviance, a prediction of zero or less is scored as this, so that the loss stays finite.
LEAST_MEAN = 1e-9
Kind = Literal["log", "hinge", "squared", "absolute", "quantile", "poisson", "tweedie", "gamma"]


@dataclass(frozen=True)
class TrainingLoss:
    """A loss per row. A method that cannot descend it uses log loss or squared error.

    "log" and "hinge" are for classes, where "squared" is the error of the probabilities.
    """

    kind: Kind = "squared"
    # The level of "quantile", or the power of "tweedie".
    parameter: float = 0.0
    # Whether the loss is that of log(1 + value), and whether it is divided by the truth's size. The
    # runner sees to both, by the target and the weights that it hands to every method.
    on_logs: bool = False
    is_relative: bool = False

    @property
    def level(self) -> float | None:
        """The quantile that it is least at; None if that is a mean."""
        return {"absolute": 0.5, "quantile": self.parameter}.get(self.kind)

    @property
    def power(self) -> float | None:
        """For a deviance, which needs predictions above 0: the variance grows as mean ** power."""
        return {"poisson": 1.0, "tweedie": self.parameter, "gamma": 2.0}.get(self.kind)

    @property
    def for_methods(self) -> "TrainingLoss":
        """What is left once the runner has changed the target and the weights."""
        return replace(self, on_logs=False, is_relative=False)

    def weights(self, truth: Values, weight: Floats | None) -> Floats | None:
        """Those under which `for_methods` is this loss."""
        if not self.is_relative:
            return weight
        return np.asarray((1.0 if weight is None else weight) / np.abs(truth))

    def rates(
        self, counts: Values, weight: Floats | None, exposure: Floats
    ) -> tuple[Floats, Floats]:
        """And the weights under which their deviance is that of the counts with an offset."""
        evidence = exposure ** (2 - (self.power or 1))
        return counts / exposure, evidence if weight is None else evidence * weight

    def of(self, truth: Values, predicted: Floats) -> Floats:
        """The loss of each predicted number. `predicted` may be a stack of such vectors."""
        if self.power is not None:
            return _deviance(truth, np.maximum(predicted, LEAST_MEAN), self.power)
        if self.on_logs:
            truth, predicted = np.log1p(truth), np.log1p(np.maximum(predicted, -0.999999))
        gap = truth - predicted
        if self.kind == "quantile":
            losses = gap * (self.parameter - (gap < 0))
        else:
            losses = np.abs(gap) if self.kind == "absolute" else np.square(gap)
        return np.asarray(losses / np.abs(truth) if self.is_relative else losses)

    def best_constant(self, truth: Values, weight: Floats | None) -> float:
        weight = self.weights(truth, weight)
        if self.level is not None:
            return float(np.quantile(truth, self.level, weights=weight, method="inverted_cdf"))
        if self.on_logs:
            return float(np.expm1(np.average(np.log1p(truth), weights=weight)))
        return float(np.average(truth, weights=weight))

    def best_move(
        self, truth: Values, predicted: Floats, weight: Floats | None
    ) -> tuple[float, float]:
        """For a loss with a `level`: the factor or the offset that serves the predictions best.

        It takes the predictions of a method that can only learn the mean to the wanted quantile.
        """
        weight = np.ones(len(truth)) if weight is None else weight
        plain, weights = self.for_methods, np.asarray(self.weights(truth, weight))
        moves = [(1.0, plain.best_constant(truth - predicted, weights))]
        if predicted.min() > 0:
            moves.append((plain.best_constant(truth / predicted, weights * predicted), 0.0))
        return min(moves, key=lambda move: weight @ self.of(truth, move[0] * predicted + move[1]))

    def draw(self, predicted: Floats, noise: float, rng: np.random.Generator) -> Floats:
        """Targets that it can score, scattered about the predictions by about `noise`."""
        if self.kind == "poisson":
            return np.asarray(rng.poisson(np.clip(predicted, 0, 1e18)), dtype=float)
        drawn = np.asarray(predicted + noise * rng.normal(size=len(predicted)))
        if self.power is None and self == self.for_methods:
            return drawn
        # The other losses explode near zero, or end there.
        return np.where(drawn * np.sign(predicted) > np.abs(predicted) / 4, drawn, predicted)


def _deviance(truth: Values, mean: Floats, power: float) -> Floats:
    # From the gap, which a difference of two logarithms would lose in large values.
    gap = truth - mean
    log_ratio = np.log1p(np.maximum(gap / mean, 1e-15 - 1))
    if power == 1:
        half = truth * log_ratio - gap
    elif power == 2:
        half = gap / mean - np.where(truth > 1e-9 * mean, log_ratio, np.log(truth / mean))
    else:
        rise = (truth / mean) ** (2 - power) - 1
        half = mean ** (2 - power) * (gap / mean - rise / (2 - power)) / (power - 1)
    return np.asarray(np.maximum(2 * half, 0))
