"""The support vector machine and kernel logistic regression, along a path of C."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import ClassVar

import numpy as np

from surefit._models.base import (
    CLASSIFICATION,
    Clock,
    FittedPath,
    FoldData,
    ProblemShape,
    Range,
    Setting,
    Settings,
)
from surefit._models.calibration import held_out_split
from surefit._models.centres import CENTRES
from surefit._models.kernel.methods.base import (
    DOUBLE_FLOP,
    LANDMARKS,
    KernelFold,
    KernelMethod,
    condensing_memory,
    condensing_seconds,
    kernel_path,
    kernel_seconds,
)
from surefit._models.kernel.methods.formulas import KernelChoice
from surefit._models.kernel.methods.spaces import SPACE_SETTINGS, isotropic_space
from surefit._models.kernel.predictors import (
    DualRows,
    KernelBasis,
    KernelExpansion,
    KernelSpace,
    SoftmaxLink,
)
from surefit._models.kernel.solvers.margins import NystromFeatures, solve_dual
from surefit._models.linear.methods.margins import fit_calibrator
from surefit._models.linear.solvers.losses import Hinge, Insensitive, Loss, usual_loss

C = Range(None, 0.1, 1000, "The weight of the loss against the penalty.", log=True, least=1e-9)
SVM_COSTS = (0.3, 1.5, 8.0, 40.0, 200.0)
# The linear kernel has no width to hold it back, and large C costs it dearly.
LINEAR_SVM_COSTS = (0.01, 0.1, 1.0)
LOGISTIC_COSTS = (0.1, 0.3, 1.0, 3.0, 10.0, 30.0, 100.0, 300.0, 1000.0, 3000.0)
MOST_EXACT_SVM_ROWS = 6000
# On landmarks, the hinge is a parabola within this distance of its corner.
ROUNDING = 0.125
TOLERANCE = 1e-6
# Under a large C the last digits come slowly, and change no prediction that matters.
MOST_STEPS = 100
# A small problem gets more digits and more steps, up to so many products and steps.
SMALL_WORK, MOST_SMALL_STEPS = 2e8, 1000
# The features are held in memory, in single precision.
MOST_FEATURE_ENTRIES = 100_000_000
FEWEST_LANDMARKS = 100


class SupportVectorMachine(KernelMethod):
    """For classes, each against the rest, and for regression."""

    name = "svm"
    summary = "Classes with a clear margin, or a target with outliers, on a few thousand rows."
    settings: ClassVar[Mapping[str, Setting]] = {
        "C": C,
        "kernel": KernelChoice(
            ("gaussian", "laplace", "manhattan", "polynomial", "linear", "tanh"),
            "The similarity between rows.",
        ),
        "epsilon": Range(
            0.1, 0.01, 0.5, "Errors that a regression ignores, in standard deviations.", log=True
        ),
        **SPACE_SETTINGS,
        "landmarks": LANDMARKS,
        "centres": CENTRES,
    }
    path_setting = "C"

    def train(self, settings: Settings, data: FoldData) -> FittedPath:
        fold = KernelFold.of(data)
        space = isotropic_space(settings, fold)
        fit = _calibrated if data.classes else _regressions
        fits = _until_worse(fit(settings, space, fold, data), settings, data)
        return kernel_path(_svm_costs(settings), fits, settings, data)

    def seconds(self, settings: Settings, shape: ProblemShape) -> float:
        landmarks, points = _svm_landmarks(settings, shape), len(_svm_costs(settings))
        fits = 1.7 if shape.classes else 1.0
        condensing = condensing_seconds(settings, shape, landmarks)
        if landmarks:
            fit = _landmark_seconds(settings, shape, landmarks, 150 * points)
            return fits * fit + condensing
        entries = float(shape.rows) ** 2
        solving = shape.outputs * 2e-3 + entries * (
            8e-9 * shape.outputs**0.5 if shape.classes else 3e-8
        )
        return (
            fits * (kernel_seconds(settings, shape, 1.5 * entries) + points * solving) + condensing
        )

    def memory(self, settings: Settings, shape: ProblemShape) -> float:
        landmarks = _svm_landmarks(settings, shape)
        if landmarks:
            fit = _landmark_memory(shape, landmarks) * (1.75 if shape.classes else 1)
        else:
            fit = 1e8 + 17.0 * shape.rows**2 + 40.0 * shape.rows * shape.width
        return fit + condensing_memory(settings, shape, landmarks)

    def complexity(self, settings: Settings, point: float, shape: ProblemShape) -> float:
        size = shape.width + 1 if settings["kernel"] == "linear" else shape.rows
        return (
            shape.outputs * min(size, _svm_landmarks(settings, shape) or size) * point / (point + 1)
        )

    def suits(self, shape: ProblemShape) -> bool:
        return shape.rows * shape.outputs <= 60_000 and shape.width <= 2000


def _svm_costs(settings: Settings) -> list[float]:
    return sorted(
        set(settings["C"] or (LINEAR_SVM_COSTS if settings["kernel"] == "linear" else SVM_COSTS))
    )


def _svm_landmarks(settings: Settings, shape: ProblemShape) -> int | None:
    """None for the exact kernel."""
    count = settings["landmarks"]
    if count is None and shape.rows > MOST_EXACT_SVM_ROWS:
        count = _usual_landmarks(shape, most=800)
    return None if count is None or count >= shape.rows else int(count)


def _calibrated(
    settings: Settings, space: KernelSpace, fold: KernelFold, data: FoldData
) -> Iterator[KernelExpansion]:
    inside, outside = held_out_split(data)
    inner_fits = _machines(settings, space, KernelFold.of(data, inside), data)
    for inner_fit, fit in zip(inner_fits, _machines(settings, space, fold, data), strict=True):
        yield replace(fit, link=fit_calibrator(inner_fit.scores(data.x[outside]), outside, data))


def _regressions(
    settings: Settings, space: KernelSpace, fold: KernelFold, data: FoldData
) -> Iterator[KernelExpansion]:
    """C and epsilon apply to a standardised target."""
    centred = fold.targets - fold.mean
    scale = float(np.sqrt(np.average(np.square(centred[:, 0]), weights=fold.weights))) or 1.0
    for fit in _machines(settings, space, replace(fold, targets=centred / scale), data):
        intercept = scale * fit.intercept + fold.mean
        yield replace(fit, coefficients=scale * fit.coefficients, intercept=intercept)


def _machines(
    settings: Settings, space: KernelSpace, fold: KernelFold, data: FoldData
) -> Iterator[KernelExpansion]:
    landmarks, costs = _svm_landmarks(settings, data.shape), _svm_costs(settings)
    epsilon = None if data.classes else settings["epsilon"]
    if landmarks:
        loss: Loss = Hinge(fold.targets, fold.weights, ROUNDING)
        if epsilon is not None:
            loss = Insensitive(fold.targets[:, 0], fold.weights, epsilon, ROUNDING)
        yield from _landmark_fits(space, fold, landmarks, loss, costs, data.clock)
        return
    basis = KernelBasis(space, space.place(fold.x))
    gram = space.kernel.matrix(basis.centres, basis.centres)
    dual = DualRows(fold.positions, len(data.y))
    for cost in costs:
        solved = [solve_dual(gram, each, fold.weights, cost, epsilon) for each in fold.targets.T]
        multipliers, intercepts = zip(*solved, strict=True)
        yield KernelExpansion(basis, np.column_stack(multipliers), np.array(intercepts), dual=dual)


class KernelLogistic(KernelMethod):
    """Binary or multinomial."""

    name = "kernel_logistic"
    summary = (
        "Smooth boundaries between classes that overlap; its probabilities need no calibration."
    )
    tasks = CLASSIFICATION
    settings: ClassVar[Mapping[str, Setting]] = {
        "C": C,
        "kernel": KernelChoice(
            ("gaussian", "laplace", "manhattan", "matern32", "matern52", "polynomial", "linear"),
            "Laplace and manhattan allow kinks; the others are smooth.",
        ),
        **SPACE_SETTINGS,
        "landmarks": LANDMARKS,
        "centres": CENTRES,
    }
    path_setting = "C"

    def train(self, settings: Settings, data: FoldData) -> FittedPath:
        fold, costs = KernelFold.of(data), _logistic_costs(settings)
        space, landmarks = (
            isotropic_space(settings, fold),
            _logistic_landmarks(settings, data.shape),
        )
        loss = usual_loss(data.y[fold.positions], fold.weights, data.classes)
        scorers = _landmark_fits(space, fold, landmarks, loss, costs, data.clock)
        fits = (replace(scorer, link=SoftmaxLink()) for scorer in scorers)
        return kernel_path(costs, _until_worse(fits, settings, data), settings, data)

    def seconds(self, settings: Settings, shape: ProblemShape) -> float:
        landmarks = min(_logistic_landmarks(settings, shape), shape.rows)
        return condensing_seconds(settings, shape, landmarks) + _landmark_seconds(
            settings,
            shape,
            landmarks,
            (25 if shape.outputs == 1 else 50) * len(_logistic_costs(settings)),
        )

    def memory(self, settings: Settings, shape: ProblemShape) -> float:
        landmarks = min(_logistic_landmarks(settings, shape), shape.rows)
        fit = _landmark_memory(shape, landmarks)
        return fit + condensing_memory(settings, shape, landmarks)

    def complexity(self, settings: Settings, point: float, shape: ProblemShape) -> float:
        return (
            shape.outputs
            * min(_logistic_landmarks(settings, shape), shape.rows)
            * point
            / (point + 4)
        )

    def suits(self, shape: ProblemShape) -> bool:
        return shape.rows * shape.outputs <= 100_000 and shape.width <= 1000

    def starts(self, shape: ProblemShape) -> list[Settings]:
        return [{"kernel": "laplace"}, {}]


def _logistic_costs(settings: Settings) -> list[float]:
    return sorted(set(settings["C"] or LOGISTIC_COSTS))


def _logistic_landmarks(settings: Settings, shape: ProblemShape) -> int:
    return int(settings["landmarks"] or _usual_landmarks(shape, most=1000))


def _until_worse(
    fits: Iterable[KernelExpansion], settings: Settings, data: FoldData
) -> Iterator[KernelExpansion]:
    """Stops once a fit is clearly worse than an earlier one: the later ones cost the most."""
    best = np.inf
    for fit in fits:
        yield fit
        if data.may_stop_early and len(data.x_valid) and not settings["C"]:
            loss = data.validation_loss(fit.predict(data.x_valid))
            if loss > 1.04 * best:
                return
            best = min(best, loss)


def _usual_landmarks(shape: ProblemShape, most: int) -> int:
    return min(most, max(FEWEST_LANDMARKS, MOST_FEATURE_ENTRIES // shape.rows))


def _landmark_fits(
    space: KernelSpace,
    fold: KernelFold,
    landmarks: int,
    loss: Loss,
    costs: Sequence[float],
    clock: Clock,
) -> Iterator[KernelExpansion]:
    rows = space.place(fold.x)
    basis = KernelBasis(space, rows if landmarks >= len(rows) else rows[:landmarks].copy())
    features = NystromFeatures(space.kernel, rows, basis.centres)
    affordable = SMALL_WORK / max(features.matrix.size * loss.outputs, 1)
    steps = int(np.clip(affordable, MOST_STEPS, MOST_SMALL_STEPS))
    tolerance = TOLERANCE * (MOST_STEPS / steps) ** 2
    # C weighs the sum of the rows' losses, and `loss` is their mean.
    costs = [cost * fold.weights.sum() for cost in costs]
    for solution in features.path(loss, costs, tolerance, steps, clock.expired):
        yield KernelExpansion(basis, *solution)


def _landmark_seconds(
    settings: Settings, shape: ProblemShape, landmarks: int, passes: float
) -> float:
    entries = float(shape.rows) * landmarks
    decomposing = 10.0 * landmarks**3
    if landmarks < shape.rows:
        decomposing = 2.5 * decomposing + 2 * entries * landmarks
    one_pass = 1e-4 + entries * (2e-10 if shape.outputs == 1 else 6e-10 + 3e-11 * shape.outputs)
    one_pass += 1e-8 * shape.rows * shape.outputs
    return (
        DOUBLE_FLOP * decomposing + kernel_seconds(settings, shape, 2 * entries) + passes * one_pass
    )


def _landmark_memory(shape: ProblemShape, landmarks: int) -> float:
    per_row = 4.0 * landmarks + 32 * shape.width + 100 * shape.outputs
    return 1e8 + 80.0 * landmarks**2 + shape.rows * per_row
