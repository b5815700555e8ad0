"""The generative methods: what to try, and how to train it."""

from collections.abc import Mapping
from dataclasses import replace
from typing import ClassVar, Literal

import numpy as np

from surefit._features.base import Recipe
from surefit._models.base import (
    CLASSIFICATION,
    FittedPath,
    FoldData,
    Method,
    ProblemShape,
    Range,
    Setting,
    Settings,
)
from surefit._models.bayes.predictors import Gaussians, dense_columns
from surefit._models.bayes.solvers import (
    ClassHistograms,
    ClassLabels,
    DiscreteCounts,
    FeatureKinds,
    Moments,
    linear_discriminants,
    quadratic_discriminants,
)
from surefit._models.linear.methods.base import PathBuilder, linear_path, stored_width
from surefit._utils.arrays import Matrix
from surefit._utils.privacy import FEWEST_SHARING

SHRINKAGES = (1.0, 0.9, 0.7, 0.5, 0.3, 0.2, 0.1, 0.05, 0.02, 0.01, 0.003, 0.001, 1e-4, 1e-5)
SHRINKAGE = Range(
    None,
    0.0,
    1.0,
    "share by which the covariance moves towards a multiple of the identity",
    most=1.0,
    searched=False,
)
# A table wider than this is cut to this many principal components, unless the user says otherwise.
WIDE = 150
USUAL_COMPONENTS = 50
SMOOTHINGS = (10.0, 3.0, 1.0, 0.3, 0.1, 0.03, 0.01)
SMOOTHING_HELP = "count added to each level and each word in each class"
RECIPE = Recipe(numbers="raw", categories="native", text="counts")
BANDWIDTHS = (8.0, 5.0, 3.0, 2.0, 1.5, 1.0, 0.7, 0.5, 0.3)
KNOTS = 256


def with_tiny_classes_blurred(data: FoldData) -> FoldData:
    """Rounds a class's numbers to whole standard deviations, in a column where it has few.

    The mean of a class of one row is that row. A value that several rows share stays as it is.
    Oversampled copies, which would make a class look large, become weights.
    """
    data = data.without_copies()
    numbers = np.flatnonzero([feature.kind == "number" for feature in data.features])
    values, x = dense_columns(data.x, numbers), None
    counted = np.ones(len(data.y), bool) if data.weight is None else data.weight > 0
    for label in range(data.classes):
        rows = np.flatnonzero((data.y == label) & counted)
        is_present = np.isfinite(values[rows])
        for place in np.flatnonzero(is_present.sum(axis=0) < FEWEST_SHARING):
            column = values[np.isfinite(values[:, place]), place]
            for row in rows[is_present[:, place]]:
                if np.count_nonzero(column == values[row, place]) < FEWEST_SHARING:
                    if x is None:
                        x = data.x.copy() if isinstance(data.x, np.ndarray) else data.x.tolil()
                    mean, spread = column.mean(), column.std() or 1.0
                    steps = np.rint((values[row, place] - mean) / spread)
                    x[row, numbers[place]] = mean + spread * steps
    return data if x is None else replace(data, x=x if isinstance(x, np.ndarray) else x.tocsr())


def shrinkages(settings: Settings) -> list[float]:
    return sorted(set(settings["shrinkage"] or SHRINKAGES), reverse=True)


def scaling(shape: ProblemShape) -> Literal["imputed", "standard"]:
    """Pixels share a unit, and standardising would blow up those at the edge."""
    return "imputed" if shape.pixels else "standard"


class Lda(Method):
    """Linear discriminant analysis, along a path of shrinkage."""

    name = "lda"
    summary = "Normal classes with one covariance: very quick, and steady on few rows."
    tasks = CLASSIFICATION
    settings: ClassVar[Mapping[str, Setting]] = {"shrinkage": SHRINKAGE}
    path_setting = "shrinkage"
    bounds_vc_dimension = True

    def recipe(self, settings: Settings, shape: ProblemShape) -> Recipe:
        return Recipe(numbers=scaling(shape))

    def train(self, settings: Settings, data: FoldData) -> FittedPath:
        data = with_tiny_classes_blurred(data)
        points = shrinkages(settings)
        fits = linear_discriminants(data.x, ClassLabels(data.y, data.weight, data.classes), points)
        # Its likelihood is of the features too, so AIC on the labels alone would not apply.
        return replace(linear_path(data, points, fits, listed=True), parameters=None)

    def seconds(self, settings: Settings, shape: ProblemShape) -> float:
        side = min(shape.rows, shape.width)
        per_row = shape.width * (1e-8 + 5e-11 * side) + 1e-7 * shape.classes
        return 2e-3 + shape.rows * per_row + 3e-10 * side**2 * shape.width

    def complexity(self, settings: Settings, point: float, shape: ProblemShape) -> float:
        return shape.outputs * (shape.width * (2 - point) / 2 + 1)

    def suits(self, shape: ProblemShape) -> bool:
        return min(shape.rows, shape.width) <= 2000 and shape.rows <= 100_000


class Qda(Method):
    """Quadratic discriminant analysis, along a path of shrinkage."""

    name = "qda"
    summary = "A normal density for each class: quick curved boundaries, for measured numbers."
    tasks = CLASSIFICATION
    settings: ClassVar[Mapping[str, Setting]] = {
        "shrinkage": SHRINKAGE,
        "pooling": Range(
            0.0, 0.0, 0.95, "share by which each covariance moves towards the common one", most=1.0
        ),
        "components": Range(
            None,
            10,
            100,
            f"principal components used, or 0 for the features; {USUAL_COMPONENTS} on a wide table",
            whole=True,
            searched=False,
        ),
    }
    path_setting = "shrinkage"

    def recipe(self, settings: Settings, shape: ProblemShape) -> Recipe:
        return Recipe(numbers=scaling(shape), pca=_components(settings, shape))

    def train(self, settings: Settings, data: FoldData) -> FittedPath:
        data = with_tiny_classes_blurred(data)
        points, labels = shrinkages(settings), ClassLabels(data.y, data.weight, data.classes)
        family = quadratic_discriminants(data.x, labels, points, settings["pooling"])
        return FittedPath(points, family, Gaussians.predict_each(data.x_valid, family))

    def seconds(self, settings: Settings, shape: ProblemShape) -> float:
        width = _width(settings, shape)
        per_class = shape.rows * (1e-7 + width * (2e-9 + 3e-11 * width)) + 3e-10 * width**3
        return 2e-3 + shape.classes * per_class + 1e-8 * shape.rows * shape.width

    def memory(self, settings: Settings, shape: ProblemShape) -> float:
        per_class = 32 * _width(settings, shape) ** 2 + 100 * shape.rows
        return super().memory(settings, shape) + shape.classes * per_class

    def complexity(self, settings: Settings, point: float, shape: ProblemShape) -> float:
        width = _width(settings, shape)
        return shape.classes * (1 + width + (1 - point) * width * (width + 1) / 2)

    def suits(self, shape: ProblemShape) -> bool:
        return shape.numbers > shape.categories and shape.rows >= 10 * shape.classes

    def starts(self, shape: ProblemShape) -> list[Settings]:
        return [{}, {"pooling": 0.5}]


def _components(settings: Settings, shape: ProblemShape) -> int:
    if settings["components"] is not None:
        return int(settings["components"])
    return USUAL_COMPONENTS if shape.width > WIDE else 0


def _width(settings: Settings, shape: ProblemShape) -> int:
    return min(_components(settings, shape) or shape.width, shape.width)


def count_discrete(data: FoldData) -> tuple[ClassLabels, DiscreteCounts]:
    numbers, categories = [], []
    words: dict[tuple[int, ...], list[int]] = {}
    for position, feature in enumerate(data.features):
        if feature.kind == "count":
            words.setdefault(feature.sources, []).append(position)
        elif feature.kind == "category":
            categories.append(position)
        else:
            numbers.append(position)
    labels = ClassLabels(data.y, data.weight, data.classes)
    kinds = FeatureKinds(_without_rarities(data.x, numbers), categories, list(words.values()))
    return labels, DiscreteCounts(data.x, kinds, labels)


def _without_rarities(x: Matrix, numbers: list[int]) -> list[int]:
    """Leaves out a number that is the same in all but a few rows: its counts would list theirs."""
    ordered = np.sort(dense_columns(x, np.array(numbers, dtype=int)), axis=0)
    present = np.isfinite(ordered).sum(axis=0)
    middle = np.take_along_axis(ordered, np.maximum(present - 1, 0)[np.newaxis] // 2, axis=0)
    others = present - (ordered == middle).sum(axis=0)
    return [each for each, count in zip(numbers, others, strict=True) if count >= FEWEST_SHARING]


class NaiveBayesMethod(Method):
    """Naive Bayes over normal numbers, two-valued columns, categories and word counts."""

    name = "naive_bayes"
    summary = "Treats columns as independent within a class: quick, and good on text and few rows."
    tasks = CLASSIFICATION
    settings: ClassVar[Mapping[str, Setting]] = {
        "smoothing": Range(None, 0.01, 10.0, SMOOTHING_HELP, log=True, searched=False),
        "added_variance": Range(
            0.01, 1e-4, 1.0, "share of a number's variance added to that of each class", log=True
        ),
    }
    path_setting = "smoothing"

    def recipe(self, settings: Settings, shape: ProblemShape) -> Recipe:
        return RECIPE

    def train(self, settings: Settings, data: FoldData) -> FittedPath:
        has_levels = data.shape.categories or data.shape.texts
        points = sorted(set(settings["smoothing"] or (SMOOTHINGS if has_levels else [1.0])))[::-1]
        data = with_tiny_classes_blurred(data)
        labels, discrete = count_discrete(data)
        normal = None
        if discrete.continuous:
            normal = Moments(data.x, discrete.continuous, labels).likelihood(
                settings["added_variance"]
            )
        builder = PathBuilder(data, points, listed=True)
        for smoothing in points:
            if not builder.add(discrete.predictor(smoothing, normal)):
                break
        return builder.path()

    def seconds(self, settings: Settings, shape: ProblemShape) -> float:
        per_row = 3e-8 * shape.numbers + 2e-7 * shape.categories + 2e-6 * shape.texts
        return 2e-3 + 0.01 * shape.texts + shape.rows * per_row * (1 + shape.classes / 10)

    def complexity(self, settings: Settings, point: float, shape: ProblemShape) -> float:
        return shape.classes * (stored_width(settings, shape) + shape.numbers + 1)

    def suits(self, shape: ProblemShape) -> bool:
        return shape.texts > 0 or (shape.rows <= 5000 and not shape.pixels)


class KdeBayes(Method):
    """Naive Bayes with a kernel density estimate of each number, along a path of bandwidths."""

    name = "kde_bayes"
    summary = (
        "Naive Bayes with a smooth density for each number: for skewed or many-peaked columns."
    )
    tasks = CLASSIFICATION
    settings: ClassVar[Mapping[str, Setting]] = {
        "bandwidth": Range(
            None,
            0.3,
            8.0,
            "multiple of Silverman's bandwidth",
            log=True,
            least=1e-3,
            searched=False,
        ),
        "smoothing": Range(1.0, 0.01, 10.0, SMOOTHING_HELP, log=True),
    }
    path_setting = "bandwidth"
    anytime = True

    def recipe(self, settings: Settings, shape: ProblemShape) -> Recipe:
        return RECIPE

    def train(self, settings: Settings, data: FoldData) -> FittedPath:
        points = sorted(set(settings["bandwidth"] or BANDWIDTHS), reverse=True)
        data = with_tiny_classes_blurred(data)
        labels, discrete = count_discrete(data)
        histograms = ClassHistograms(data.x, discrete.continuous, labels, KNOTS)
        usual = histograms.usual_bandwidths()
        builder = PathBuilder(data, points, settings["bandwidth"] is not None)
        for multiple in points:
            curves = histograms.likelihood(multiple * usual) if discrete.continuous else None
            if not builder.add(discrete.predictor(settings["smoothing"], curves)):
                break
        return builder.path()

    def seconds(self, settings: Settings, shape: ProblemShape) -> float:
        per_column = 3e-4 + 1.5e-4 * shape.classes + shape.rows * (2e-7 + 1e-8 * shape.classes)
        return 2e-3 + (shape.columns + 20 * shape.texts) * per_column

    def memory(self, settings: Settings, shape: ProblemShape) -> float:
        return super().memory(settings, shape) + 150.0 * KNOTS * shape.numbers * shape.classes

    def complexity(self, settings: Settings, point: float, shape: ProblemShape) -> float:
        bumps = 2 + 2 * (shape.rows / shape.classes) ** 0.2 / point
        return float(shape.classes * (stored_width(settings, shape) + shape.numbers * bumps))

    def suits(self, shape: ProblemShape) -> bool:
        return 0 < shape.numbers * shape.classes <= 500 and shape.rows <= 20_000 and not shape.texts
