"""Convex losses of linear scores, with their first and second derivatives."""

from abc import ABC, abstractmethod
from typing import ClassVar

import numpy as np
import scipy

from surefit._models.linear.predictors import LARGEST_EXPONENT, Link
from surefit._utils.arrays import Floats, Values

# By default a hinge is a parabola within this distance of its corner, and is exact elsewhere.
ROUNDING = 0.05


class Loss(ABC):
    """A weighted mean over rows. Scores and derivatives have the shape (outputs, rows)."""

    link: ClassVar[Link] = "identity"
    constant_curvature: ClassVar[bool] = False
    outputs = 1

    def __init__(self, y: Values, weight: Floats | None = None) -> None:
        self.y = y
        self.shares: Floats = (
            np.full(len(y), 1 / len(y)) if weight is None else weight / weight.sum()
        )

    @property
    def separable(self) -> bool:
        """Whether a perfect fit needs infinite scores."""
        return self.link not in ("identity", "exp")

    @abstractmethod
    def evaluate(self, scores: Floats) -> tuple[float, Floats]:
        """The loss, and its derivative in each score."""

    @abstractmethod
    def curvature(self, scores: Floats) -> Floats:
        """The second derivative in each score, or a positive number that serves as well."""

    def start(self) -> Floats:
        """The best intercepts for a model without features, or values near them."""
        return np.zeros(self.outputs)

    def _mean(self, losses: Floats, slopes: Floats) -> tuple[float, Floats]:
        slopes *= self.shares
        return float(losses.ravel() @ self.shares), slopes

    def _positive_share(self) -> float:
        return float(np.clip(self.y @ self.shares, 1e-12, 1 - 1e-12))


class Squared(Loss):
    constant_curvature = True

    def evaluate(self, scores: Floats) -> tuple[float, Floats]:
        residuals = scores - self.y
        return self._mean(residuals**2, 2 * residuals)

    def curvature(self, scores: Floats) -> Floats:
        return 2 * self.shares[np.newaxis]

    def start(self) -> Floats:
        return np.array([self.y @ self.shares])


class Logistic(Loss):
    """`y` is the probability of the second class: 0, 1 or a smoothed label between."""

    link = "probabilities"

    def __init__(self, y: Values, weight: Floats | None = None) -> None:
        super().__init__(y.astype(np.float64), weight)

    def evaluate(self, scores: Floats) -> tuple[float, Floats]:
        held = np.minimum(scores, LARGEST_EXPONENT)
        odds = np.exp(held)
        total = odds + 1
        losses = np.log(total) + (scores - held) - self.y * scores
        return self._mean(losses, odds / total - self.y)

    def curvature(self, scores: Floats) -> Floats:
        odds = np.exp(-np.abs(scores))
        curvature: Floats = odds / (1 + odds) ** 2 * self.shares
        return curvature

    def start(self) -> Floats:
        return np.array([scipy.special.logit(self._positive_share())])


class Multinomial(Loss):
    """The one loss whose scores are coupled: its Hessian is diag(p) - pp'."""

    link: ClassVar[Link] = "probabilities"

    def __init__(self, y: Values, weight: Floats | None, classes: int) -> None:
        super().__init__(y, weight)
        self.outputs = classes
        self._true_cells = y.astype(np.intp) * len(y) + np.arange(len(y))

    def evaluate(self, scores: Floats) -> tuple[float, Floats]:
        slopes = np.subtract(scores, scores.max(axis=0), order="C")
        true_scores = slopes.ravel()[self._true_cells]
        totals = np.exp(slopes, out=slopes).sum(axis=0)
        slopes *= self.shares / totals
        slopes.ravel()[self._true_cells] -= self.shares
        return float((np.log(totals) - true_scores) @ self.shares), slopes

    def probabilities(self, scores: Floats) -> Floats:
        chances: Floats = scipy.special.softmax(scores, axis=0)
        return chances

    def curvature(self, scores: Floats) -> Floats:
        chances = self.probabilities(scores)
        return chances * (1 - chances) * self.shares

    def start(self) -> Floats:
        logs: Floats = np.log(np.bincount(self.y, self.shares, self.outputs) + 1e-12)
        return logs - float(logs.mean())


class Probit(Loss):
    link = "probit"

    def _margins_logs_hazards(self, scores: Floats) -> tuple[Floats, Floats, Floats]:
        margins = (2 * self.y - 1) * scores
        hazards = np.sqrt(2 / np.pi) / scipy.special.erfcx(-margins / np.sqrt(2))
        return margins, scipy.special.log_ndtr(margins), hazards

    def evaluate(self, scores: Floats) -> tuple[float, Floats]:
        _, logs, hazards = self._margins_logs_hazards(scores)
        return self._mean(-logs, (1 - 2 * self.y) * hazards)

    def curvature(self, scores: Floats) -> Floats:
        margins, _, hazards = self._margins_logs_hazards(scores)
        return np.clip(hazards * (margins + hazards), 0, 1) * self.shares

    def start(self) -> Floats:
        return np.array([scipy.special.ndtri(self._positive_share())])


class Cloglog(Loss):
    link = "cloglog"

    def evaluate(self, scores: Floats) -> tuple[float, Floats]:
        rates = _rates(scores)
        # The chance of an event is rate * ratio, which keeps its logarithm exact for tiny rates.
        ratios = -np.expm1(-rates) / rates
        of_events = -np.minimum(scores, LARGEST_EXPONENT) - np.log(ratios)
        losses = np.where(self.y, of_events, rates)
        return self._mean(losses, np.where(self.y, -np.exp(-rates) / ratios, rates))

    def curvature(self, scores: Floats) -> Floats:
        rates = _rates(scores)
        inverse_ratios = rates / -np.expm1(-rates)
        of_events = np.exp(-rates) * inverse_ratios * np.maximum(inverse_ratios - 1, 0)
        return np.where(self.y, of_events, rates) * self.shares

    def start(self) -> Floats:
        return np.array([np.log(-np.log1p(-self._positive_share()))])


class Poisson(Loss):
    """Half the deviance."""

    link = "exp"

    def __init__(self, y: Values, weight: Floats | None = None) -> None:
        super().__init__(y, weight)
        self._logs = np.log(np.where(y > 0, y, 1.0))

    def evaluate(self, scores: Floats) -> tuple[float, Floats]:
        rates = _rates(scores)
        # From the log ratio, or the terms of large counts would cancel to rounding noise.
        ratios = np.minimum(scores, LARGEST_EXPONENT) - self._logs
        losses = np.where(self.y > 0, self.y * (np.expm1(ratios) - ratios), rates)
        return self._mean(losses, rates - self.y)

    def curvature(self, scores: Floats) -> Floats:
        return _rates(scores) * self.shares

    def start(self) -> Floats:
        return np.array([np.log(max(float(self.y @ self.shares), 1e-12))])


def _rates(scores: Floats) -> Floats:
    rates: Floats = np.exp(np.clip(scores, -LARGEST_EXPONENT, LARGEST_EXPONENT))
    return rates


def usual_loss(y: Values, weight: Floats | None, classes: int) -> Loss:
    """Squared error for a regression (no classes), and log loss otherwise."""
    if classes > 2:
        return Multinomial(y, weight, classes)
    return Logistic(y, weight) if classes else Squared(y, weight)


def _hinge(excess: Floats, rounding: float) -> tuple[Floats, Floats]:
    """max(excess, 0), with its corner rounded for a smooth solver, and its slope."""
    slopes = np.clip(excess / (2 * rounding) + 0.5, 0, 1)
    return slopes * (excess + rounding * (1 - slopes)), slopes


def _hinge_curvature(excess: Floats, rounding: float) -> Floats:
    """A bell in place of the true box, so that a Hessian stays useful as rows cross the margin."""
    spread = excess**2 + rounding**2
    bell: Floats = rounding**2 / (2 * spread * np.sqrt(spread))
    return bell


class Hinge(Loss):
    """`y` says whether a row is of the positive class: once, or for each of several scores."""

    def __init__(self, y: Values, weight: Floats | None = None, rounding: float = ROUNDING) -> None:
        super().__init__(np.where(y, 1.0, -1.0).reshape(len(y), -1), weight)
        self._signs, self.rounding = np.ascontiguousarray(self.y.T), rounding
        self.outputs = len(self._signs)

    def evaluate(self, scores: Floats) -> tuple[float, Floats]:
        losses, slopes = _hinge(1 - self._signs * scores, self.rounding)
        return self._mean(losses.sum(axis=0), -self._signs * slopes)

    def curvature(self, scores: Floats) -> Floats:
        return _hinge_curvature(1 - self._signs * scores, self.rounding) * self.shares

    def start(self) -> Floats:
        return np.asarray(np.sign(self._signs @ self.shares))


class JointHinge(Multinomial):
    """Crammer and Singer's loss: by how much the best rival comes within the margin of the truth.

    The maximum over rivals is a soft one. Scores are in units of its softness, `SOFTNESS`, so a
    penalty on their weights must be multiplied by that.
    """

    link = "identity"
    SOFTNESS = 0.1

    def __init__(self, y: Values, weight: Floats | None, classes: int) -> None:
        super().__init__(y, weight, classes)
        self._margins = (np.arange(classes)[:, np.newaxis] != y) / self.SOFTNESS

    def evaluate(self, scores: Floats) -> tuple[float, Floats]:
        return super().evaluate(scores + self._margins)

    def probabilities(self, scores: Floats) -> Floats:
        return super().probabilities(scores + self._margins)


class Insensitive(Loss):
    """The absolute error beyond `epsilon`, for a target whose spread is about 1."""

    def __init__(
        self, y: Values, weight: Floats | None, epsilon: float, rounding: float = ROUNDING
    ) -> None:
        super().__init__(y, weight)
        self.epsilon, self.rounding = epsilon, rounding

    def evaluate(self, scores: Floats) -> tuple[float, Floats]:
        over, rising = _hinge(scores - self.y - self.epsilon, self.rounding)
        under, falling = _hinge(self.y - scores - self.epsilon, self.rounding)
        return self._mean(over + under, rising - falling)

    def curvature(self, scores: Floats) -> Floats:
        return _hinge_curvature(np.abs(scores - self.y) - self.epsilon, self.rounding) * self.shares

    def start(self) -> Floats:
        return np.array([np.median(self.y)])


class Pinball(Loss):
    """For the quantile at `level`, with its corner rounded.

    It is in the units of squared error, so that the same penalties suit it.
    """

    def __init__(self, y: Values, weight: Floats | None, level: float) -> None:
        super().__init__(y, weight)
        gaps = np.abs(y - np.median(y))
        # By the bulk of the rows, which one wild value does not change.
        spread = float(np.median(gaps[gaps > 0])) if gaps.any() else 1.0
        self.level, self.rounding, self.unit = level, ROUNDING * spread, 4 * spread

    def evaluate(self, scores: Floats) -> tuple[float, Floats]:
        over, rising = _hinge(scores - self.y, self.rounding)
        losses = over + self.level * (self.y - scores)
        return self._mean(self.unit * losses, self.unit * (rising - self.level))

    def curvature(self, scores: Floats) -> Floats:
        return self.unit * _hinge_curvature(scores - self.y, self.rounding) * self.shares

    def start(self) -> Floats:
        return np.array([np.quantile(self.y, self.level)])
