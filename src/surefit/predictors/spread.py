"""How large a regression's error is expected to be, row by row and on each side."""

import numpy as np

from surefit.arrays import Floats, Ints
from surefit.codec import require, storable
from surefit.predictors.base import RowPredictor
from surefit.tables.rows import Rows


def with_prediction(rows: Rows, columns: Ints, outputs: Floats) -> Rows:
    """Some columns of the rows, with the predicted value as a last number column."""
    return Rows(np.hstack([rows.values[:, columns], outputs]))


@storable("spread")
class ErrorScale:
    """A product of three factors: by the prediction's size, by the columns, and by the side."""

    # From some columns and the prediction, never below `least`. None where columns tell nothing.
    predictor: RowPredictor | None
    columns: Ints
    least: float
    # Errors grow as (prediction + shift) ** power.
    power: float = 0.0
    shift: float = 1.0
    # Rows of an increasing prediction, and how far the truth reaches below and above it there.
    sides: Floats | None = None

    def widths(self, rows: Rows, outputs: Floats) -> Floats:
        """(rows, 2): below the prediction, and above it."""
        predicted = outputs[:, 0].astype(float)
        size = (np.maximum(predicted, 0) + self.shift) ** self.power
        if self.predictor is not None:
            errors = self.predictor.predict(with_prediction(rows, self.columns, outputs))
            size *= np.maximum(errors[:, 0], self.least)
        if self.sides is None:
            return np.column_stack([size, size])
        knots, *reaches = self.sides.T
        return np.column_stack([size * np.interp(predicted, knots, reach) for reach in reaches])

    def check(self) -> None:
        require(self.shift > 0, "a spread's shift must be positive")
        require(self.sides is None or self.sides.shape[1:] == (3,), "a spread has two sides")
