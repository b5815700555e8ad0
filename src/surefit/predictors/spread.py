"""How large a regression's error is expected to be, row by row."""

import numpy as np

from surefit.arrays import Floats, Ints
from surefit.codec import plain
from surefit.predictors.base import RowPredictor
from surefit.tables.rows import Rows


def with_prediction(rows: Rows, columns: Ints, outputs: Floats) -> Rows:
    """Some columns of the rows, with the predicted value as a last number column."""
    return Rows(np.hstack([rows.values[:, columns], outputs]))


@plain("spread")
class Spread:
    """Predicts the absolute error from some columns and the prediction, never below `least`."""

    predictor: RowPredictor
    columns: Ints
    least: float

    def widths(self, rows: Rows, outputs: Floats) -> Floats:
        errors = self.predictor.predict(with_prediction(rows, self.columns, outputs))
        return np.maximum(errors[:, 0], self.least)
