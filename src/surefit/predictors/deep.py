"""The network that `deep` leaves, predicting in NumPy."""

import numpy as np

from surefit.arrays import Floats
from surefit.codec import plain
from surefit.predictors.links import probabilities


@plain("network_outputs")
class Outputs:
    """From members' scores to their mean probabilities or, given `limits`, to their mean value."""

    limits: tuple[float, float] | None
    center: float = 0.0
    scale: float = 1.0

    def finish(self, scores: Floats) -> Floats:
        """`scores` are (members, rows, scores)."""
        if self.limits is None:
            shares: Floats = probabilities(scores).sum(axis=0) / len(scores)
            return shares
        values: Floats = self.center + self.scale / len(scores) * scores.sum(axis=0)
        return np.minimum(np.maximum(values, self.limits[0]), self.limits[1])


class DeepNetwork: ...
