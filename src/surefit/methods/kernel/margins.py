"""What the SVM and kernel logistic regression share: a path of C, and a fit on landmarks."""

from collections.abc import Iterator, Sequence

import numpy as np

from surefit.arrays import Floats
from surefit.estimators.kernel_machines.losses import Loss
from surefit.estimators.kernel_machines.primal import KernelFeatures, penalised_path
from surefit.methods.kernel.costs import DOUBLE_FLOP, kernel_seconds
from surefit.methods.settings import Range, Settings
from surefit.methods.shape import ProblemShape
from surefit.methods.training import Clock
from surefit.predictors.kernels import Kernel

C = Range(None, 0.1, 1000, "The weight of the loss against the penalty.", log=True, least=1e-9)
TOLERANCE = 1e-4
# Under a large C the last digits come slowly, and change no prediction that matters.
MOST_PASSES = 150
# A small problem gets more passes, up to this many products in all.
SMALL_WORK = 2e8
# The features are held in memory, in single precision.
MOST_FEATURE_ENTRIES = 100_000_000
FEWEST_LANDMARKS = 100


def usual_landmarks(shape: ProblemShape, most: int) -> int:
    return min(most, max(FEWEST_LANDMARKS, MOST_FEATURE_ENTRIES // shape.rows))


def landmark_fits(
    kernel: Kernel,
    rows: Floats,
    landmarks: Floats,
    loss: Loss,
    weights: Floats,
    outputs: int,
    costs: Sequence[float],
    clock: Clock,
) -> Iterator[tuple[Floats, Floats]]:
    """The landmarks' coefficients and the intercept, for each C."""
    features = KernelFeatures(kernel, rows, landmarks)
    passes = max(MOST_PASSES, SMALL_WORK / (features.matrix.size * outputs))
    penalties = [1 / cost for cost in costs]
    solutions = penalised_path(
        features, loss, weights, outputs, penalties, TOLERANCE, clock.expired, passes
    )
    return map(features.as_expansion, solutions)


def first_rows(rows: Floats, count: int) -> Floats:
    """The same array if it has no more rows, which tells `KernelFeatures` that it is exact."""
    return rows if count >= len(rows) else np.array(rows[:count])


def landmark_seconds(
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


def landmark_memory(shape: ProblemShape, landmarks: int) -> float:
    per_row = 4.0 * landmarks + 32 * shape.width + 100 * shape.outputs
    return 1e8 + 80.0 * landmarks**2 + shape.rows * per_row
