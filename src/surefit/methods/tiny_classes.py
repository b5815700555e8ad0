"""For methods that describe each class by itself: the mean of a class of one row is that row."""

from dataclasses import replace

import numpy as np

from surefit.estimators.coarse import FEWEST_ROWS
from surefit.methods.training import FoldData
from surefit.predictors.naive_bayes import dense_columns


def with_tiny_classes_blurred(data: FoldData) -> FoldData:
    """Rounds a class's numbers to whole standard deviations, in a column where it has few.

    A value that several rows share stays as it is.
    """
    numbers = np.flatnonzero([feature.kind == "number" for feature in data.features])
    values, x = dense_columns(data.x, numbers), None
    counted = np.ones(len(data.y), bool) if data.weight is None else data.weight > 0
    for label in range(data.classes):
        rows = np.flatnonzero((data.y == label) & counted)
        is_present = np.isfinite(values[rows])
        for place in np.flatnonzero(is_present.sum(axis=0) < FEWEST_ROWS):
            column = values[np.isfinite(values[:, place]), place]
            for row in rows[is_present[:, place]]:
                if np.count_nonzero(column == values[row, place]) < FEWEST_ROWS:
                    if x is None:
                        x = data.x.copy() if isinstance(data.x, np.ndarray) else data.x.tolil()
                    mean, spread = column.mean(), column.std() or 1.0
                    steps = np.rint((values[row, place] - mean) / spread)
                    x[row, numbers[place]] = mean + spread * steps
    return data if x is None else replace(data, x=x if isinstance(x, np.ndarray) else x.tocsr())
