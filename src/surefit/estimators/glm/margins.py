"""The losses of support vector machines, with their corners rounded for a smooth solver."""

import numpy as np

from surefit.arrays import Floats, Values
from surefit.estimators.glm.losses import Loss, Multinomial

# The hinge is replaced by a parabola within this distance of its corner, and is exact elsewhere.
ROUNDING = 0.05


def _hinge(excess: Floats) -> tuple[Floats, Floats]:
    """max(excess, 0) and its slope."""
    slopes = np.clip(excess / (2 * ROUNDING) + 0.5, 0, 1)
    return slopes * (excess + ROUNDING * (1 - slopes)), slopes


def _hinge_curvature(excess: Floats) -> Floats:
    """A bell in place of the true box, so that a Hessian stays useful as rows cross the margin."""
    spread = excess**2 + ROUNDING**2
    bell: Floats = ROUNDING**2 / (2 * spread * np.sqrt(spread))
    return bell


class Hinge(Loss):
    """`y` says whether a row is of the positive class."""

    def __init__(self, y: Values, weight: Floats | None = None) -> None:
        super().__init__(np.where(y, 1.0, -1.0), weight)

    def evaluate(self, scores: Floats) -> tuple[float, Floats]:
        losses, slopes = _hinge(1 - self.y * scores)
        return self._mean(losses, -self.y * slopes)

    def curvature(self, scores: Floats) -> Floats:
        return _hinge_curvature(1 - self.y * scores) * self.shares

    def start(self) -> Floats:
        return np.array([np.sign(self.y @ self.shares)])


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

    def __init__(self, y: Values, weight: Floats | None, epsilon: float) -> None:
        super().__init__(y, weight)
        self.epsilon = epsilon

    def evaluate(self, scores: Floats) -> tuple[float, Floats]:
        over, rising = _hinge(scores - self.y - self.epsilon)
        under, falling = _hinge(self.y - scores - self.epsilon)
        return self._mean(over + under, rising - falling)

    def curvature(self, scores: Floats) -> Floats:
        return _hinge_curvature(np.abs(scores - self.y) - self.epsilon) * self.shares

    def start(self) -> Floats:
        return np.array([np.median(self.y)])
