"""A fold's rows as the examples of a local predictor, and the cost of looking them up."""

from collections.abc import Callable

import numpy as np

from surefit.arrays import Floats, Ints
from surefit.methods.centres import Neighbourhoods, centring_seconds
from surefit.methods.settings import Choice, Settings
from surefit.methods.shape import ProblemShape
from surefit.methods.training import FoldData
from surefit.predictors.distances import Distance, blocks
from surefit.predictors.neighbours import Examples

NUMBERS = Choice(("standard", "quantile", "robust"), "How number columns are put on one scale.")


def example_order(data: FoldData) -> Ints:
    """The rows that have weight, shuffled: ties must not favour a class that is listed first."""
    order = np.random.default_rng(data.seed).permutation(len(data.y))
    return order if data.weight is None else order[data.weight[order] > 0]


def examples_of(settings: Settings, data: FoldData, distance: Distance = "euclidean") -> Examples:
    order = example_order(data)
    weights = None if data.weight is None else data.weight[order] / data.weight[order].mean()
    targets = data.y[order].astype(np.int32 if data.classes else np.float64)
    rows = np.asarray(data.x[order], np.float64)
    if not settings["centres"]:
        return Examples(rows, targets, weights, data.classes, distance)
    y = np.asarray(targets, np.float64)
    near = Neighbourhoods.of(rows, len(rows), y, data.classes)
    return Examples(
        near.means(rows),
        targets[near.members[:, 0]] if data.classes else near.means(y[:, np.newaxis])[:, 0],
        None if weights is None else near.means(weights[:, np.newaxis])[:, 0],
        data.classes,
        distance,
        of_rows=False,
    )


def examples_seconds(settings: Settings, shape: ProblemShape) -> float:
    return 0.002 + (centring_seconds(shape, shape.rows) if settings["centres"] else 0.0)


def in_time(data: FoldData, predict: Callable[[Floats], Floats]) -> Floats:
    """A whole path's predictions, a few rows at a time. Part of them would be of no use."""
    parts: list[Floats] = []
    for part in blocks(max(len(data.x_valid), 1), 512):
        if parts and data.clock.expired():
            raise TimeoutError
        parts.append(predict(data.x_valid[part]))
    return np.concatenate(parts, axis=1)


def validation_rows(shape: ProblemShape) -> float:
    return shape.rows / 4
