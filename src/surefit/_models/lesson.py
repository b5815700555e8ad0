"""New rows for a fitted predictor, and what stands in for the rows that it learnt before.

The old rows are gone, so the predictor's own outputs take the place of their labels, with the
weight of them all. A fit to both is close to a fit to all the rows, and a small batch moves it
little.
"""

import dataclasses
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import scipy

from surefit._features.base import Feature
from surefit._models.predictors import Calibrate
from surefit._utils.arrays import Floats, Matrix, Values

# A batch of this many rows stands for the old ones as well as made-up rows do.
TELLING_ROWS = 100
# Made-up rows always keep this share, for the places that a batch does not reach.
LEAST_USUAL_SHARE = 0.1


@dataclass(frozen=True)
class Lesson:
    x: Matrix
    # Class codes or numbers, as the predictor learnt them.
    y: Values
    # With mean 1.
    weight: Floats
    # Rows like those of training, without labels.
    usual: Matrix
    # How many rows were learnt before.
    earlier: float
    features: Sequence[Feature]
    # What its probabilities go through later. They must be right after that, not before.
    calibration: Calibrate | None = None

    def through(self, mapping: Callable[[Matrix], Matrix]) -> "Lesson":
        return dataclasses.replace(self, x=mapping(self.x), usual=mapping(self.usual), features=())

    def as_calibrated(self, link: str) -> tuple[float, Floats | float]:
        """The factor and the offsets that take scores under this link to calibrated ones."""
        if self.calibration is None or link != "probabilities":
            return 1.0, 0.0
        offsets = self.calibration.offsets
        return self.calibration.sharpness, offsets if len(offsets) > 2 else np.diff(offsets)

    def targets(self, outputs: Floats, held: float) -> Floats:
        """The truth, beside the predictor's `outputs` with the weight of `held` rows in all."""
        count = outputs.shape[1]
        truth = np.eye(count)[self.y] if count > 1 else self.y[:, np.newaxis]
        return np.asarray(outputs + (truth - outputs) * len(self.y) / (len(self.y) + held))

    def rehearsal(self, predict: Callable[[Matrix], Floats]) -> tuple[Matrix, Floats, Floats]:
        """The rows, targets and weights that stand for the old rows and the new together."""
        rows, usual = len(self.y), self.usual.shape[0]
        of_usual = self.earlier * max(LEAST_USUAL_SHARE, TELLING_ROWS / (TELLING_ROWS + rows))
        held = self.earlier - of_usual
        stack = np.vstack if isinstance(self.x, np.ndarray) else scipy.sparse.vstack
        return (
            stack([self.x, self.usual]),
            np.vstack([self.targets(predict(self.x), held), predict(self.usual)]),
            np.append(self.weight * (1 + held / rows), np.full(usual, of_usual / usual)),
        )
