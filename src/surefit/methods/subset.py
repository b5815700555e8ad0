"""Least squares or logistic regression on the best few features."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, ClassVar

from surefit.features.recipe import Recipe
from surefit.methods import penalised
from surefit.methods.base import Method
from surefit.methods.settings import Range, Setting, Settings
from surefit.methods.shape import ProblemShape
from surefit.methods.training import FittedPath, FoldData

if TYPE_CHECKING:
    from surefit.estimators.glm.design import Solution

MOST_FEATURES = 40


class Subset(Method):
    name = "subset"
    summary = "A linear model on the best few features: exact for narrow tables, stepwise beyond."
    settings: ClassVar[Mapping[str, Setting]] = {
        "size": Range(None, 0, MOST_FEATURES, "most features kept", whole=True, searched=False)
    }
    path_setting = "size"
    counts_parameters = True
    bounds_vc_dimension = True
    anytime = True

    def recipe(self, settings: Settings, shape: ProblemShape) -> Recipe:
        return Recipe(text="sparse")

    def train(self, settings: Settings, data: FoldData) -> FittedPath:
        from surefit.estimators.glm.losses import usual_loss
        from surefit.estimators.glm.subsets import subset_path

        listed, sizes = settings["size"] is not None, _sizes(settings, data.shape)
        loss = usual_loss(data.y, data.weight, data.classes)
        every_size = subset_path(data.x, loss, data.clock.expired)
        if not listed:
            sizes = sizes[: data.x.shape[1] + 1]
        path = penalised.linear_path(data, sizes, _at_sizes(every_size, sizes, data), listed)
        return penalised.charged_by_size(path, data.features)

    def seconds(self, settings: Settings, shape: ProblemShape) -> float:
        size = min(_sizes(settings, shape)[-1], shape.width + 100 * shape.texts)
        width = penalised.stored_width(settings, shape)
        choosing = size * shape.rows * (3e-9 * width + 3e-10 * size**2)
        if shape.task == "regression":
            return 2e-3 + choosing + (5e-8 * 2.0**width if width <= 20 else 0)
        fits = 2**width if width <= 8 else size
        one_fit = 1e-3 + shape.rows * shape.outputs * (2e-7 + 4e-10 * size**2)
        return float(choosing + fits * one_fit)

    def complexity(self, settings: Settings, point: float, shape: ProblemShape) -> float:
        return (point + 1) * shape.outputs

    def suits(self, shape: ProblemShape) -> bool:
        is_small = shape.rows <= 20_000 and shape.outputs <= 5
        return is_small and shape.width > 2 and not shape.texts and not shape.pixels


def _sizes(settings: Settings, shape: ProblemShape) -> list[int]:
    if settings["size"] is not None:
        return sorted(set(settings["size"]))
    return list(range(min(MOST_FEATURES, shape.rows // 2) + 1))


def _at_sizes(
    every_size: Iterator["Solution"], sizes: Sequence[int], data: FoldData
) -> Iterator["Solution"]:
    """A size beyond the features that are worth adding gets the largest model."""
    solution, reached = next(every_size), 0
    for size in sizes:
        while reached < size and (larger := next(every_size, None)):
            solution, reached = larger, reached + 1
            if reached < size and data.clock.expired():
                yield replace(solution, converged=False)
                return
        yield solution


METHOD = Subset()
