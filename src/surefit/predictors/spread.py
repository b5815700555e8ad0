"""How large a regression's error is expected to be, row by row."""

import numpy as np

from surefit.arrays import Floats
from surefit.codec import plain
from surefit.predictors.base import RowPredictor
from surefit.tables.rows import Rows


def with_prediction(rows: Rows, outputs: Floats) -> Rows:
    """The rows with the predicted value as a last number column."""
    return Rows(np.hstack([rows.values, outputs]), rows.texts, rows.blocks)


@plain("spread")
class Spread:
    """Predicts the absolute error from a row and its prediction, never below `least`."""

    predictor: RowPredictor
    least: float

    def widths(self, rows: Rows, outputs: Floats) -> Floats:
        return np.maximum(self.predictor.predict(with_prediction(rows, outputs))[:, 0], self.least)
