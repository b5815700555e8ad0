"""Naive Bayes with a kernel density estimate of each number, along a path of bandwidths."""

from collections.abc import Mapping
from typing import ClassVar

from surefit.features.recipe import Recipe
from surefit.methods import penalised
from surefit.methods.base import CLASSIFICATION, Method
from surefit.methods.naive_bayes import RECIPE, SMOOTHING_HELP, count_discrete
from surefit.methods.settings import Range, Setting, Settings
from surefit.methods.shape import ProblemShape
from surefit.methods.tiny_classes import with_tiny_classes_blurred
from surefit.methods.training import FittedPath, FoldData

BANDWIDTHS = (8.0, 5.0, 3.0, 2.0, 1.5, 1.0, 0.7, 0.5, 0.3)
KNOTS = 256


class KdeBayes(Method):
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
        from surefit.estimators.densities.curves import ClassHistograms

        points = sorted(set(settings["bandwidth"] or BANDWIDTHS), reverse=True)
        data = with_tiny_classes_blurred(data)
        labels, tallies = count_discrete(data)
        histograms = ClassHistograms(data.x, tallies.continuous, labels, KNOTS)
        usual = histograms.usual_bandwidths()
        builder = penalised.PathBuilder(data, points, settings["bandwidth"] is not None)
        for multiple in points:
            curves = histograms.evidence(multiple * usual) if tallies.continuous else None
            if not builder.add(tallies.predictor(settings["smoothing"], curves)):
                break
        return builder.path()

    def seconds(self, settings: Settings, shape: ProblemShape) -> float:
        per_column = 3e-4 + 1.5e-4 * shape.classes + shape.rows * (2e-7 + 1e-8 * shape.classes)
        return 2e-3 + (shape.columns + 20 * shape.texts) * per_column

    def memory(self, settings: Settings, shape: ProblemShape) -> float:
        return super().memory(settings, shape) + 150.0 * KNOTS * shape.numbers * shape.classes

    def complexity(self, settings: Settings, point: float, shape: ProblemShape) -> float:
        bumps = 2 + 2 * (shape.rows / shape.classes) ** 0.2 / point
        return float(
            shape.classes * (penalised.stored_width(settings, shape) + shape.numbers * bumps)
        )

    def suits(self, shape: ProblemShape) -> bool:
        return 0 < shape.numbers * shape.classes <= 500 and shape.rows <= 20_000 and not shape.texts


METHOD = KdeBayes()
