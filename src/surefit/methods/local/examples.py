"""A fold's rows as the examples of a local predictor, and the cost of looking them up."""

import numpy as np

from surefit.arrays import Ints
from surefit.methods.settings import Choice
from surefit.methods.shape import Shape
from surefit.methods.training import Training
from surefit.predictors.distances import Distance
from surefit.predictors.neighbours import Examples

SCALING = Choice(("standard", "quantile", "robust"), "How number columns are put on one scale.")


def example_order(data: Training) -> Ints:
    """The rows that have weight, shuffled: ties must not favour a class that is listed first."""
    order = np.random.default_rng(data.seed).permutation(len(data.y))
    return order if data.weight is None else order[data.weight[order] > 0]


def examples_of(data: Training, distance: Distance = "euclidean") -> Examples:
    order = example_order(data)
    weights = None if data.weight is None else data.weight[order] / data.weight[order].mean()
    targets = data.y[order].astype(np.int32 if data.classes else np.float64)
    return Examples(np.asarray(data.x[order], np.float64), targets, weights, data.classes, distance)


def validation_rows(shape: Shape) -> float:
    return shape.rows / 4
