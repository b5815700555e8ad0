"""Linear discriminant analysis, along a path of shrinkage."""

from collections.abc import Mapping
from dataclasses import replace
from typing import ClassVar, Literal

from surefit.features.recipe import Recipe
from surefit.methods import penalised
from surefit.methods.base import CLASSIFICATION, Method
from surefit.methods.settings import Range, Setting, Settings
from surefit.methods.shape import ProblemShape
from surefit.methods.tiny_classes import with_tiny_classes_blurred
from surefit.methods.training import FittedPath, FoldData

SHRINKAGES = (1.0, 0.9, 0.7, 0.5, 0.3, 0.2, 0.1, 0.05, 0.02, 0.01, 0.003, 0.001, 1e-4, 1e-5)
SHRINKAGE = Range(
    None,
    0.0,
    1.0,
    "share by which the covariance moves towards a multiple of the identity",
    most=1.0,
    searched=False,
)


def shrinkages(settings: Settings) -> list[float]:
    return sorted(set(settings["shrinkage"] or SHRINKAGES), reverse=True)


def scaling(shape: ProblemShape) -> Literal["imputed", "standard"]:
    """Pixels share a unit, and standardising would blow up those at the edge."""
    return "imputed" if shape.pixels else "standard"


class Lda(Method):
    name = "lda"
    summary = "Normal classes with one covariance: very quick, and steady on few rows."
    tasks = CLASSIFICATION
    settings: ClassVar[Mapping[str, Setting]] = {"shrinkage": SHRINKAGE}
    path_setting = "shrinkage"
    bounds_vc_dimension = True

    def recipe(self, settings: Settings, shape: ProblemShape) -> Recipe:
        return Recipe(numbers=scaling(shape))

    def train(self, settings: Settings, data: FoldData) -> FittedPath:
        from surefit.estimators.densities.discriminants import linear_discriminants
        from surefit.estimators.densities.marginals import ClassLabels

        data = with_tiny_classes_blurred(data)
        points = shrinkages(settings)
        fits = linear_discriminants(data.x, ClassLabels(data.y, data.weight, data.classes), points)
        # Its likelihood is of the features too, so AIC on the labels alone would not apply.
        return replace(penalised.linear_path(data, points, fits, listed=True), parameters=None)

    def seconds(self, settings: Settings, shape: ProblemShape) -> float:
        side = min(shape.rows, shape.width)
        per_row = shape.width * (1e-8 + 5e-11 * side) + 1e-7 * shape.classes
        return 2e-3 + shape.rows * per_row + 3e-10 * side**2 * shape.width

    def complexity(self, settings: Settings, point: float, shape: ProblemShape) -> float:
        return shape.outputs * (shape.width * (2 - point) / 2 + 1)

    def suits(self, shape: ProblemShape) -> bool:
        return min(shape.rows, shape.width) <= 2000 and shape.rows <= 100_000


METHOD = Lda()
