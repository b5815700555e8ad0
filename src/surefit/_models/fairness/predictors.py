"""Probabilities tilted so that one threshold on them is a fair rule."""

import numpy as np

from surefit._models.predictors import TINY, Chain, Predictor, RowPredictor, SideBySide, softmax
from surefit._storage.codec import require, storable
from surefit._utils.arrays import Floats, Matrix, is_array


@storable("fairness_tilt")
class FairnessTilt(Predictor):
    """From the probabilities of two classes, followed by those of each group.

    The log-odds of the second class move by the sum of `multipliers` (class, group) times the
    chances that the row is of that class and of that group.
    """

    multipliers: Floats

    def predict(self, x: Matrix) -> Floats:
        scores = np.log(np.maximum(x[:, :2], TINY))
        scores[:, 1] += np.einsum("ik,kg,ig->i", x[:, :2], self.multipliers, x[:, 2:])
        return softmax(scores)

    def over(self, classes: RowPredictor, groups: RowPredictor) -> RowPredictor:
        return Chain(SideBySide((classes, groups)), self)

    def check(self) -> None:
        fits = is_array(self.multipliers, "f", (2, None)) and np.isfinite(self.multipliers).all()
        require(fits, "a tilt is malformed")
