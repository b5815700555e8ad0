"""Kernel logistic regression, binary or multinomial, along a path of C."""

from collections.abc import Mapping
from typing import ClassVar

from surefit.estimators.kernel_machines.losses import log_loss
from surefit.features.recipe import Recipe
from surefit.methods.base import CLASSIFICATION, Method
from surefit.methods.centres import CENTRES
from surefit.methods.kernel import margins
from surefit.methods.kernel.condensing import condensing_memory, condensing_seconds
from surefit.methods.kernel.costs import LANDMARKS, landmarks_within
from surefit.methods.kernel.fold import KernelFold, path_of, until_worse
from surefit.methods.kernel.spaces import SPACE_SETTINGS, plain_space, recipe_for
from surefit.methods.settings import Choice, Setting, Settings
from surefit.methods.shape import ProblemShape
from surefit.methods.training import FittedPath, FoldData
from surefit.predictors.kernel_expansion import KernelBasis, KernelExpansion, SoftmaxLink

KERNEL_NAMES = ("gaussian", "laplace", "manhattan", "matern32", "matern52", "polynomial", "linear")
COSTS = (0.1, 0.3, 1.0, 3.0, 10.0, 30.0, 100.0, 300.0, 1000.0, 3000.0)
MOST_LANDMARKS = 1000


class KernelLogistic(Method):
    name = "kernel_logistic"
    summary = (
        "Smooth boundaries between classes that overlap; its probabilities need no calibration."
    )
    tasks = CLASSIFICATION
    settings: ClassVar[Mapping[str, Setting]] = {
        "C": margins.C,
        "kernel": Choice(KERNEL_NAMES, "Laplace and manhattan allow kinks; the others are smooth."),
        **SPACE_SETTINGS,
        "landmarks": LANDMARKS,
        "centres": CENTRES,
    }
    path_setting = "C"
    holds_rows = True

    def recipe(self, settings: Settings, shape: ProblemShape) -> Recipe:
        return recipe_for(settings)

    def train(self, settings: Settings, data: FoldData) -> FittedPath:
        part, costs = KernelFold.of(data), _costs(settings)
        space = plain_space(settings, part.x)
        rows = space.place(part.x)
        basis = KernelBasis(space, margins.first_rows(rows, _landmarks(settings, data.shape)))
        loss, outputs = log_loss(part.targets), part.targets.shape[1]
        solutions = margins.landmark_fits(
            space.kernel, rows, basis.centres, loss, part.weights, outputs, costs, data.clock
        )
        fits = (KernelExpansion(basis, *solution, SoftmaxLink()) for solution in solutions)
        return path_of(costs, fits if settings["C"] else until_worse(fits, data), settings, data)

    def seconds(self, settings: Settings, shape: ProblemShape) -> float:
        landmarks = min(_landmarks(settings, shape), shape.rows)
        return condensing_seconds(settings, shape, landmarks) + margins.landmark_seconds(
            settings, shape, landmarks, (25 if shape.outputs == 1 else 50) * len(_costs(settings))
        )

    def memory(self, settings: Settings, shape: ProblemShape) -> float:
        landmarks = min(_landmarks(settings, shape), shape.rows)
        fit = margins.landmark_memory(shape, landmarks)
        return fit + condensing_memory(settings, shape, landmarks)

    def complexity(self, settings: Settings, point: float, shape: ProblemShape) -> float:
        return shape.outputs * min(_landmarks(settings, shape), shape.rows) * point / (point + 4)

    def suits(self, shape: ProblemShape) -> bool:
        return shape.rows * shape.outputs <= 100_000 and shape.width <= 1000

    def starts(self, shape: ProblemShape) -> list[Settings]:
        return [{"kernel": "laplace"}, {}]

    def cheaper(self, settings: Settings, shape: ProblemShape, seconds: float) -> Settings:
        return landmarks_within(self, settings, shape, seconds)


def _costs(settings: Settings) -> list[float]:
    return sorted(set(settings["C"] or COSTS))


def _landmarks(settings: Settings, shape: ProblemShape) -> int:
    return int(settings["landmarks"] or margins.usual_landmarks(shape, MOST_LANDMARKS))


METHOD = KernelLogistic()
