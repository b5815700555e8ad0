"""Naive Bayes over normal numbers, two-valued columns, categories and word counts."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from surefit.arrays import Matrix
from surefit.estimators.coarse import FEWEST_ROWS
from surefit.features.recipe import Recipe
from surefit.methods import penalised
from surefit.methods.base import CLASSIFICATION, Method
from surefit.methods.settings import Range, Setting, Settings
from surefit.methods.shape import ProblemShape
from surefit.methods.tiny_classes import with_tiny_classes_blurred
from surefit.methods.training import FittedPath, FoldData
from surefit.predictors.naive_bayes import dense_columns

if TYPE_CHECKING:
    from surefit.estimators.densities.marginals import ClassLabels
    from surefit.estimators.densities.mixed import DiscreteCounts

SMOOTHINGS = (10.0, 3.0, 1.0, 0.3, 0.1, 0.03, 0.01)
SMOOTHING_HELP = "count added to each level and each word in each class"
RECIPE = Recipe(numbers="raw", categories="native", text="counts")


def count_discrete(data: FoldData) -> tuple["ClassLabels", "DiscreteCounts"]:
    from surefit.estimators.densities.marginals import ClassLabels
    from surefit.estimators.densities.mixed import DiscreteCounts, FeatureKinds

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
    """Leaves out a number that is the same in all but a few rows: a tally would list theirs."""
    ordered = np.sort(dense_columns(x, np.array(numbers, dtype=int)), axis=0)
    present = np.isfinite(ordered).sum(axis=0)
    middle = np.take_along_axis(ordered, np.maximum(present - 1, 0)[np.newaxis] // 2, axis=0)
    others = present - (ordered == middle).sum(axis=0)
    return [each for each, count in zip(numbers, others, strict=True) if count >= FEWEST_ROWS]


class NaiveBayesMethod(Method):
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
        from surefit.estimators.densities.marginals import Moments

        has_levels = data.shape.categories or data.shape.texts
        points = sorted(set(settings["smoothing"] or (SMOOTHINGS if has_levels else [1.0])))[::-1]
        data = with_tiny_classes_blurred(data)
        labels, tallies = count_discrete(data)
        normal = None
        if tallies.continuous:
            normal = Moments(data.x, tallies.continuous, labels).evidence(
                settings["added_variance"]
            )
        builder = penalised.PathBuilder(data, points, listed=True)
        for smoothing in points:
            if not builder.add(tallies.predictor(smoothing, normal)):
                break
        return builder.path()

    def seconds(self, settings: Settings, shape: ProblemShape) -> float:
        per_row = 3e-8 * shape.numbers + 2e-7 * shape.categories + 2e-6 * shape.texts
        return 2e-3 + 0.01 * shape.texts + shape.rows * per_row * (1 + shape.classes / 10)

    def complexity(self, settings: Settings, point: float, shape: ProblemShape) -> float:
        return shape.classes * (penalised.stored_width(settings, shape) + shape.numbers + 1)

    def suits(self, shape: ProblemShape) -> bool:
        return shape.texts > 0 or (shape.rows <= 5000 and not shape.pixels)


METHOD = NaiveBayesMethod()
