"""A position in coefficient space, and the line search that moves it."""

from collections.abc import Callable

import numpy as np

from surefit.arrays import Floats, Matrix
from surefit.estimators.glm.design import gradient_of, scores_of
from surefit.estimators.glm.losses import Loss
from surefit.predictors.linear import Linear

# Where classes can be separated the loss has no minimum. It is followed down to this share.
SEPARATED = 1e-6


class Descent:
    """Coefficients `theta` (outputs, features + 1), with their scores, loss and its gradient."""

    def __init__(self, x: Matrix, loss: Loss) -> None:
        self.x, self.loss = x, loss
        self.theta = np.zeros((loss.outputs, x.shape[1] + 1))
        self.theta[:, -1] = loss.start()
        self.scores: Floats = np.repeat(self.theta[:, -1:], x.shape[0], axis=1)
        self.value, slopes = loss.evaluate(self.scores)
        self.gradient = gradient_of(x, slopes)
        self.null_value = self.value

    def advance(self, step: Floats, promised: float, cost: Callable[[Floats], float]) -> float:
        """Go along `step` as far as lowers the loss plus `cost` of the weights; return the share.

        `promised` is the fall that the whole step would bring if the loss were linear.
        """
        before = self.value + cost(self.theta[:, :-1])
        change = scores_of(self.x, step)
        length = 1.0
        for _ in range(30):
            theta = self.theta + length * step
            scores = self.scores + (change if length == 1 else length * change)
            value, slopes = self.loss.evaluate(scores)
            rise = value + cost(theta[:, :-1]) - before
            if rise <= -1e-4 * length * promised:
                self.theta, self.scores, self.value = theta, scores, value
                self.gradient = gradient_of(self.x, slopes)
                return length
            # The lowest point of the parabola through what is known, within reason.
            shrink = 0.5 * length * promised / (rise + length * promised)
            length *= min(shrink, 0.5) if shrink > 0.1 else 0.1
        return 0.0

    def is_negligible(self, fall: float, tolerance: float) -> bool:
        is_separated = self.loss.separable and self.value + fall <= SEPARATED * self.null_value
        return is_separated or fall <= tolerance * (self.value + 1e-3 * self.null_value)

    def linear(self) -> Linear:
        return Linear(self.theta[:, :-1].T.copy(), self.theta[:, -1].copy(), self.loss.link)
