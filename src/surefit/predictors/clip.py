"""The last step of a regression whose target has a range."""

import numpy as np

from surefit.arrays import Floats, Matrix
from surefit.codec import require, storable
from surefit.predictors.links import Floor


@storable("clip")
class Clip(Floor):
    """A floor with a ceiling. Either may be infinite."""

    most: float

    def predict(self, x: Matrix) -> Floats:
        clipped: Floats = np.clip(x, self.least, self.most)
        return clipped

    def check(self) -> None:
        require(self.least < self.most, "a range must have its low end first")
