"""The kernel support vector machine, for classes (each against the rest) and for regression."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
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
from surefit._models.kernel.methods.base import (
    LANDMARKS,
    SPACE_SETTINGS,
    C,
    KernelFold,
    condensing_memory,
    condensing_seconds,
    first_rows,
    kernel_seconds,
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
from surefit._models.kernel.predictors import KernelBasis, KernelExpansion, KernelSpace
from surefit._models.kernel.solvers.margins import rounded_hinge, rounded_tube, solve_dual
from surefit._models.linear.methods.base import fit_calibrator, held_out_split
from surefit._models.privacy import CENTRES
from surefit._utils.arrays import Floats

KERNEL_NAMES = ("gaussian", "laplace", "manhattan", "polynomial", "linear", "tanh")
COSTS = (0.3, 1.5, 8.0, 40.0, 200.0)
# The linear kernel has no width to hold it back, and large C costs it dearly.
LINEAR_COSTS = (0.01, 0.1, 1.0)
MOST_EXACT_ROWS = 6000
MOST_LANDMARKS = 800


class SupportVectorMachine(Method):
    name = "svm"
    summary = "Classes with a clear margin, or a target with outliers, on a few thousand rows."
    settings: ClassVar[Mapping[str, Setting]] = {
        "C": C,
        "kernel": Choice(KERNEL_NAMES, "The similarity between rows."),
        "epsilon": Range(
            0.1, 0.01, 0.5, "Errors that a regression ignores, in standard deviations.", log=True
        ),
        **SPACE_SETTINGS,
        "landmarks": LANDMARKS,
        "centres": CENTRES,
    }
    path_setting = "C"
    holds_rows = True

    def recipe(self, settings: Settings, shape: ProblemShape) -> Recipe:
        return recipe_for(settings)

    def train(self, settings: Settings, data: FoldData) -> FittedPath:
        part = KernelFold.of(data)
        space = plain_space(settings, part.x)
        fit = _calibrated if data.classes else _regressions
        fits = fit(settings, space, part, data)
        wanted = fits if settings["C"] else until_worse(fits, data)
        return path_of(_costs(settings), wanted, settings, data)

    def seconds(self, settings: Settings, shape: ProblemShape) -> float:
        landmarks, points = _landmarks(settings, shape), len(_costs(settings))
        fits = 1.7 if shape.classes else 1.0
        condensing = condensing_seconds(settings, shape, landmarks)
        if landmarks:
            fit = landmark_seconds(settings, shape, landmarks, 150 * points)
            return fits * fit + condensing
        entries = float(shape.rows) ** 2
        solving = shape.outputs * 2e-3 + entries * (
            8e-9 * shape.outputs**0.5 if shape.classes else 3e-8
        )
        return (
            fits * (kernel_seconds(settings, shape, 1.5 * entries) + points * solving) + condensing
        )

    def memory(self, settings: Settings, shape: ProblemShape) -> float:
        landmarks = _landmarks(settings, shape)
        if landmarks:
            fit = landmark_memory(shape, landmarks) * (1.75 if shape.classes else 1)
        else:
            fit = 1e8 + 17.0 * shape.rows**2 + 40.0 * shape.rows * shape.width
        return fit + condensing_memory(settings, shape, landmarks)

    def complexity(self, settings: Settings, point: float, shape: ProblemShape) -> float:
        size = shape.width + 1 if settings["kernel"] == "linear" else shape.rows
        return shape.outputs * min(size, _landmarks(settings, shape) or size) * point / (point + 1)

    def suits(self, shape: ProblemShape) -> bool:
        return shape.rows * shape.outputs <= 60_000 and shape.width <= 2000

    def cheaper(self, settings: Settings, shape: ProblemShape, seconds: float) -> Settings:
        return landmarks_within(self, settings, shape, seconds)


def _costs(settings: Settings) -> list[float]:
    return sorted(set(settings["C"] or (LINEAR_COSTS if settings["kernel"] == "linear" else COSTS)))


def _landmarks(settings: Settings, shape: ProblemShape) -> int | None:
    """None for the exact kernel."""
    count = settings["landmarks"]
    if count is None and shape.rows > MOST_EXACT_ROWS:
        count = usual_landmarks(shape, MOST_LANDMARKS)
    return None if count is None or count >= shape.rows else int(count)


def _calibrated(
    settings: Settings, space: KernelSpace, part: KernelFold, data: FoldData
) -> Iterator[KernelExpansion]:
    inside, outside = held_out_split(data)
    rehearsals = _machines(settings, space, KernelFold.of(data, inside), data)
    for rehearsal, fit in zip(rehearsals, _machines(settings, space, part, data), strict=True):
        yield replace(fit, link=fit_calibrator(rehearsal.scores(data.x[outside]), outside, data))


def _regressions(
    settings: Settings, space: KernelSpace, part: KernelFold, data: FoldData
) -> Iterator[KernelExpansion]:
    """C and epsilon apply to a standardised target."""
    centred = part.targets - part.mean
    spread = float(np.sqrt(np.average(np.square(centred[:, 0]), weights=part.weights))) or 1.0
    for fit in _machines(settings, space, replace(part, targets=centred / spread), data):
        yield KernelExpansion(
            fit.basis, spread * fit.coefficients, spread * fit.intercept + part.mean
        )


def _machines(
    settings: Settings, space: KernelSpace, part: KernelFold, data: FoldData
) -> Iterator[KernelExpansion]:
    rows, landmarks = space.place(part.x), _landmarks(settings, data.shape)
    basis = KernelBasis(space, first_rows(rows, landmarks or len(rows)))
    epsilon, costs = None if data.classes else settings["epsilon"], _costs(settings)
    if landmarks is None:
        solutions = _exact(space.kernel.matrix(rows, rows), part, costs, epsilon)
    else:
        loss = (
            rounded_hinge(part.targets) if epsilon is None else rounded_tube(part.targets, epsilon)
        )
        outputs = part.targets.shape[1]
        solutions = landmark_fits(
            space.kernel, rows, basis.centres, loss, part.weights, outputs, costs, data.clock
        )
    return (KernelExpansion(basis, *solution) for solution in solutions)


def _exact(
    gram: Floats, part: KernelFold, costs: list[float], epsilon: float | None
) -> Iterator[tuple[Floats, Floats]]:
    for cost in costs:
        solved = [
            solve_dual(gram, column, part.weights, cost, epsilon) for column in part.targets.T
        ]
        yield np.column_stack([each for each, _ in solved]), np.array([each for _, each in solved])
