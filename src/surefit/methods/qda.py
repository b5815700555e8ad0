"""Quadratic discriminant analysis, along a path of shrinkage."""

from collections.abc import Mapping
from typing import ClassVar

from surefit.features.recipe import Recipe
from surefit.methods.base import CLASSIFICATION, Method
from surefit.methods.lda import SHRINKAGE, scaling, shrinkages
from surefit.methods.settings import Range, Setting, Settings
from surefit.methods.shape import ProblemShape
from surefit.methods.tiny_classes import with_tiny_classes_blurred
from surefit.methods.training import FittedPath, FoldData
from surefit.predictors.gaussians import Gaussians

# A table wider than this is cut to this many principal components, unless the user says otherwise.
WIDE = 150
USUAL_COMPONENTS = 50


class Qda(Method):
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
        from surefit.estimators.densities.discriminants import quadratic_discriminants
        from surefit.estimators.densities.marginals import ClassLabels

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


METHOD = Qda()
