"""The local methods: what to try, and how to train it."""

from collections.abc import Callable, Mapping
from typing import ClassVar

import numpy as np

from surefit._features.base import Recipe
from surefit._models.base import (
    Choice,
    FittedPath,
    FoldData,
    Method,
    ProblemShape,
    Range,
    Setting,
    Settings,
)
from surefit._models.centres import CENTRES, Neighbourhoods, centring_seconds
from surefit._models.distances import DISTANCES, Distance, blocks
from surefit._models.neighbours.predictors import (
    WINDOWS,
    Examples,
    LocalPolynomial,
    NadarayaWatson,
    Neighbours,
    predict_spans,
    require_few_terms,
    term_count,
)
from surefit._utils.arrays import Floats, Ints

NUMBERS = Choice(("standard", "quantile", "robust"), "How number columns are put on one scale.")
COUNTS = (1, 2, 3, 4, 5, 7, 9, 12, 15, 19, 25, 33, 43, 57, 75, 101)
# In standard deviations of a Gaussian window over one column.
BANDWIDTHS = (1.0, 0.7, 0.5, 0.35, 0.25, 0.18, 0.125, 0.09, 0.06, 0.04, 0.025, 0.015)
SMOOTHING = 0.05
SPANS = (1.0, 0.75, 0.5, 0.33, 0.22, 0.15, 0.1, 0.06, 0.035, 0.02, 0.01, 0.005, 0.002, 0.001)
# By default a window holds no more rows than this, which bounds the cost of a prediction.
MOST_WINDOW_ROWS = 2500


def example_order(data: FoldData) -> Ints:
    """The rows that have weight, shuffled: ties must not favour a class that is listed first."""
    order = np.random.default_rng(data.seed).permutation(len(data.y))
    return order if data.weight is None else order[data.weight[order] > 0]


def examples_of(settings: Settings, data: FoldData, distance: Distance = "euclidean") -> Examples:
    data = data.without_copies() if settings["centres"] else data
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


def predict_in_blocks(data: FoldData, predict: Callable[[Floats], Floats]) -> Floats:
    """A whole path's predictions, a few rows at a time. Part of them would be of no use."""
    parts: list[Floats] = []
    for part in blocks(max(len(data.x_valid), 1), 512):
        if parts and data.clock.expired():
            raise TimeoutError
        parts.append(predict(data.x_valid[part]))
    return np.concatenate(parts, axis=1)


def validation_rows(shape: ProblemShape) -> float:
    return shape.rows / 4


class LocalMethod(Method):
    holds_rows = True

    def recipe(self, settings: Settings, shape: ProblemShape) -> Recipe:
        return Recipe(numbers=settings["numbers"])


class NearestNeighbours(LocalMethod):
    """k nearest neighbours. One query for the largest k gives every smaller one."""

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

    def recipe(self, settings: Settings, shape: ProblemShape) -> Recipe:
        if _distance(settings) == "hamming":
            return Recipe(numbers="raw", categories="native")
        return Recipe(numbers=settings["numbers"])

    def train(self, settings: Settings, data: FoldData) -> FittedPath:
        points, predictors = _path(settings, data, spare=0)
        widest, counts = predictors[0], [predictor.k for predictor in predictors]
        nearest = widest.examples.search.nearest
        predictions = predict_in_blocks(data, lambda x: widest.votes(*nearest(x, widest.k), counts))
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


class NadarayaWatsonMethod(LocalMethod):
    """Nadaraya-Watson smoothing, for both tasks, along a path of bandwidths."""

    name = "nadaraya_watson"
    summary = "A weighted mean of nearby rows: for one to a few columns with a smooth effect."
    settings: ClassVar[Mapping[str, Setting]] = {
        "bandwidth": Range(
            None, 0.02, 3, "The window's radius, in scaled units.", log=True, least=1e-9, most=1e9
        ),
        "kernel": Choice(WINDOWS, "The shape of the window."),
        "numbers": NUMBERS,
        "centres": CENTRES,
    }
    path_setting = "bandwidth"

    def train(self, settings: Settings, data: FoldData) -> FittedPath:
        examples, points = examples_of(settings, data), _bandwidths(settings, data.shape)
        fits = [NadarayaWatson(examples, point, settings["kernel"], SMOOTHING) for point in points]
        return FittedPath(
            points, fits, predict_in_blocks(data, lambda x: fits[0].at_bandwidths(x, points))
        )

    def seconds(self, settings: Settings, shape: ProblemShape) -> float:
        per_point = (2e-9 if settings["kernel"] == "gaussian" else 4e-9) + 5e-11 * shape.classes
        per_pair = 3e-9 + 4e-11 * shape.width + per_point * len(_bandwidths(settings, shape))
        return examples_seconds(settings, shape) + validation_rows(shape) * shape.rows * per_pair

    def memory(self, settings: Settings, shape: ProblemShape) -> float:
        return 1e8 + shape.rows * (40.0 * shape.width + 60 * shape.outputs + 400)

    def complexity(self, settings: Settings, point: float, shape: ProblemShape) -> float:
        # About the number of windows that cover the rows.
        windows = np.exp(min(shape.width * np.log1p(2 / point), 50.0))
        return float(shape.outputs * shape.rows * windows / (windows + shape.rows))

    def suits(self, shape: ProblemShape) -> bool:
        return shape.rows <= 10_000 and shape.width <= 20


def _bandwidths(settings: Settings, shape: ProblemShape) -> list[float]:
    # Distances grow with the columns, and a window with an edge must reach further.
    reach = shape.width**0.25 if settings["kernel"] == "gaussian" else 2.5 * shape.width**0.5
    usual = [float(f"{reach * bandwidth:.2g}") for bandwidth in BANDWIDTHS]
    return sorted(set(settings["bandwidth"] or usual), reverse=True)


class LoessMethod(LocalMethod):
    """LOESS: local polynomial regression, along a path of spans."""

    name = "loess"
    summary = "A line or parabola fitted around each row: for a curve in one to a few columns."
    tasks = ("regression",)
    exportable = False
    settings: ClassVar[Mapping[str, Setting]] = {
        "span": Range(
            None, 0.01, 1, "Share of the rows in a window.", log=True, least=1e-9, most=1
        ),
        "degree": Range(1, 0, 2, "Of the local polynomial.", whole=True, most=2),
        "penalty": Range(1e-4, 1e-6, 0.03, "A ridge that steadies the local fits.", log=True),
        "numbers": NUMBERS,
        "centres": CENTRES,
    }
    path_setting = "span"

    def train(self, settings: Settings, data: FoldData) -> FittedPath:
        require_few_terms(data.x.shape[1], settings["degree"])
        examples, spans = examples_of(settings, data), _spans(settings, data.shape)
        fits = [
            LocalPolynomial(examples, span, settings["degree"], settings["penalty"])
            for span in spans
        ]
        return FittedPath(spans, fits, predict_in_blocks(data, lambda x: predict_spans(fits, x)))

    def seconds(self, settings: Settings, shape: ProblemShape) -> float:
        terms, spans = term_count(shape.width, settings["degree"]), _spans(settings, shape)
        per_row = 2e-9 + 1e-7 * spans[0] + sum(spans) * (5e-8 + 1e-8 * terms + 5e-11 * terms**2)
        solving = len(spans) * (2e-6 + 5e-11 * terms**3)
        return examples_seconds(settings, shape) + validation_rows(shape) * (
            shape.rows * per_row + solving
        )

    def memory(self, settings: Settings, shape: ProblemShape) -> float:
        window = shape.rows * _spans(settings, shape)[0]
        terms = term_count(shape.width, settings["degree"])
        return 1e8 + 40.0 * (shape.rows * shape.width + window * terms)

    def complexity(self, settings: Settings, point: float, shape: ProblemShape) -> float:
        return min(1.2 * term_count(shape.width, settings["degree"]) / point, shape.rows)

    def suits(self, shape: ProblemShape) -> bool:
        return shape.rows <= 5000 and shape.width <= 12

    def starts(self, shape: ProblemShape) -> list[Settings]:
        return [{}, {"degree": 2}] if shape.width <= 4 else [{}]


def _spans(settings: Settings, shape: ProblemShape) -> list[float]:
    fewest = 2 * term_count(shape.width, settings["degree"]) + 2
    usual = [span for span in SPANS if fewest <= span * shape.rows <= MOST_WINDOW_ROWS]
    fallback = [min(1.0, float(f"{max(fewest, MOST_WINDOW_ROWS) / shape.rows:.2g}"))]
    return sorted(set(settings["span"] or usual or fallback), reverse=True)
