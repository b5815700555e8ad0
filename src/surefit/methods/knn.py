"""k nearest neighbours. One query for the largest k gives every smaller one."""

from collections.abc import Mapping
from typing import ClassVar

import numpy as np

from surefit.arrays import Floats, Ints
from surefit.features.recipe import Recipe
from surefit.methods.base import Method
from surefit.methods.centres import CENTRES
from surefit.methods.local.examples import (
    NUMBERS,
    example_order,
    examples_of,
    examples_seconds,
    in_time,
    validation_rows,
)
from surefit.methods.settings import Choice, Range, Setting, Settings
from surefit.methods.shape import ProblemShape
from surefit.methods.training import FittedPath, FoldData
from surefit.predictors.distances import DISTANCES, Distance, blocks
from surefit.predictors.neighbours import Neighbours

COUNTS = (1, 2, 3, 4, 5, 7, 9, 12, 15, 19, 25, 33, 43, 57, 75, 101)


class NearestNeighbours(Method):
    name = "knn"
    summary = "Few columns, all of which matter, and rows dense enough to have close neighbours."
    settings: ClassVar[Mapping[str, Setting]] = {
        "k": Range(None, 1, 101, "Neighbours consulted.", log=True, whole=True, least=1),
        "weights": Choice(("distance", "uniform"), "Whether nearer neighbours count for more."),
        "distance": Choice(DISTANCES, "Hamming counts the columns in which two rows differ."),
        "numbers": NUMBERS,
        "smoothing": Range(
            0.1, 0.02, 1, "Worth of one more vote, split by the class shares.", log=True, least=1e-9
        ),
        "centres": CENTRES,
    }
    path_setting = "k"
    holds_rows = True

    def recipe(self, settings: Settings, shape: ProblemShape) -> Recipe:
        if _distance(settings) == "hamming":
            return Recipe(numbers="raw", categories="native")
        return Recipe(numbers=settings["numbers"])

    def train(self, settings: Settings, data: FoldData) -> FittedPath:
        points, predictors = _path(settings, data, spare=0)
        widest, counts = predictors[0], [predictor.k for predictor in predictors]
        nearest = widest.examples.search.nearest
        predictions = in_time(data, lambda x: widest.votes(*nearest(x, widest.k), counts))
        return FittedPath(points, predictors, predictions)

    def leave_one_out(self, settings: Settings, data: FoldData) -> FittedPath | None:
        order = example_order(data)
        if len(order) < 2 or settings["centres"]:
            return None
        points, predictors = _path(settings, data, spare=1)
        widest, counts = predictors[0], [predictor.k for predictor in predictors]
        own = np.full(len(data.y), -1)
        own[order] = np.arange(len(order))
        predictions = np.empty((len(points), len(own), max(data.classes, 1)))
        for part in blocks(len(own), widest.k // 16):
            found = widest.examples.search.nearest(data.x[part], widest.k + 1)
            predictions[:, part] = widest.votes(*_without(own[part], *found), counts)
        return FittedPath(points, predictors, predictions)

    def seconds(self, settings: Settings, shape: ProblemShape) -> float:
        per_column = 4e-11 if settings["distance"] == "euclidean" else 4e-10
        scan = shape.rows * (1.5e-9 + per_column * shape.width)
        vote = _counts(settings, shape)[0] * (1e-7 + 2e-9 * shape.width)
        return examples_seconds(settings, shape) + validation_rows(shape) * (scan + vote)

    def memory(self, settings: Settings, shape: ProblemShape) -> float:
        outputs = len(_counts(settings, shape)) * validation_rows(shape) * max(shape.classes, 1)
        return 2e8 + 40.0 * shape.rows * shape.width + 8 * outputs

    def complexity(self, settings: Settings, point: float, shape: ProblemShape) -> float:
        return shape.outputs * max(shape.rows / point, 1.0)

    def suits(self, shape: ProblemShape) -> bool:
        return shape.rows * shape.rows * (40 + shape.width) <= 4e11

    def starts(self, shape: ProblemShape) -> list[Settings]:
        mostly_categories = shape.categories + shape.codes > shape.columns / 2
        return [{}, {"distance": "hamming" if mostly_categories else "manhattan"}]


def _distance(settings: Settings) -> Distance:
    """Means of rows are never equal to a row. On indicators, Manhattan counts differences too."""
    distance: Distance = settings["distance"]
    return "manhattan" if settings["centres"] and distance == "hamming" else distance


def _counts(settings: Settings, shape: ProblemShape) -> list[int]:
    """From the most neighbours, which is the simplest predictor, to the fewest."""
    usual = [count for count in COUNTS if count <= max(shape.rows // 2, 1)]
    return sorted({int(count) for count in settings["k"] or usual}, reverse=True)


def _path(settings: Settings, data: FoldData, spare: int) -> tuple[list[int], list[Neighbours]]:
    examples = examples_of(settings, data, _distance(settings))
    points = _counts(settings, data.shape)
    by_distance, most = settings["weights"] == "distance", len(examples.rows) - spare
    return points, [
        Neighbours(examples, min(k, most), by_distance, settings["smoothing"]) for k in points
    ]


def _without(own: Ints, positions: Ints, distances: Floats) -> tuple[Ints, Floats]:
    """Drops each row from among its own neighbours or, where it is not there, the farthest."""
    dropped = positions == own[:, np.newaxis]
    dropped[:, -1] |= ~dropped.any(axis=1)
    return positions[~dropped].reshape(len(own), -1), distances[~dropped].reshape(len(own), -1)


METHOD = NearestNeighbours()
