"""Kernel logistic regression, binary or multinomial, along a path of C."""

from collections.abc import Mapping
from typing import ClassVar

from surefit._features.base import Recipe
from surefit._models.base import (
    CLASSIFICATION,
    Choice,
    FittedPath,
    FoldData,
    Method,
    ProblemShape,
    Setting,
    Settings,
)
from surefit._models.kernel.methods.base import (
    LANDMARKS,
    SPACE_SETTINGS,
    C,
    KernelFold,
    condensing_memory,
    condensing_seconds,
    first_rows,
    landmark_fits,
    landmark_memory,
    landmark_seconds,
    landmarks_within,
    path_of,
    plain_space,
    recipe_for,
    until_worse,
    usual_landmarks,
)
from surefit._models.kernel.predictors import KernelBasis, KernelExpansion, SoftmaxLink
from surefit._models.kernel.solvers.margins import log_loss
from surefit._models.privacy import CENTRES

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
        "C": C,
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
        basis = KernelBasis(space, first_rows(rows, _landmarks(settings, data.shape)))
        loss, outputs = log_loss(part.targets), part.targets.shape[1]
        solutions = landmark_fits(
            space.kernel, rows, basis.centres, loss, part.weights, outputs, costs, data.clock
        )
        fits = (KernelExpansion(basis, *solution, SoftmaxLink()) for solution in solutions)
        return path_of(costs, fits if settings["C"] else until_worse(fits, data), settings, data)

    def seconds(self, settings: Settings, shape: ProblemShape) -> float:
        landmarks = min(_landmarks(settings, shape), shape.rows)
        return condensing_seconds(settings, shape, landmarks) + landmark_seconds(
            settings, shape, landmarks, (25 if shape.outputs == 1 else 50) * len(_costs(settings))
        )

    def memory(self, settings: Settings, shape: ProblemShape) -> float:
        landmarks = min(_landmarks(settings, shape), shape.rows)
        fit = landmark_memory(shape, landmarks)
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
    return int(settings["landmarks"] or usual_landmarks(shape, MOST_LANDMARKS))
