"""What training in NumPy and in PyTorch share: the outputs, and the optimisers' constants."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from surefit._models.base import FoldData
from surefit._models.neural.predictors import OutputHead
from surefit._utils.arrays import Floats
from surefit._utils.privacy import rounded_marks

Array = TypeVar("Array", bound=Any)
MOMENTUM, SQUARES_MOMENTUM = 0.9, 0.98
# Each odd quintic raises small singular values about 3.4 times, and keeps large ones near 1.
QUINTIC = (3.4445, -4.7750, 2.0315)
QUINTIC_STEPS = 4
# A regression may predict beyond the targets that it saw, by this share of their range.
MARGIN = 0.05


@dataclass(frozen=True)
class EpochPlan:
    """How long a network trains, and where along the way it is kept."""

    # Passes over the training rows after which a predictor is kept. The last ends the schedule.
    epochs: Sequence[float]
    batch: int
    # Step sizes: of the hidden layers' matrices, and of all else.
    rate: float
    vector_rate: float
    decay: float


def fit_outputs(data: FoldData) -> OutputHead:
    if data.classes:
        return OutputHead(None)
    # The least and the greatest target are each one row's.
    low, high = rounded_marks(np.array([[data.y.min(), data.y.max()]]))[0].tolist()
    center, margin = float(np.average(data.y, weights=data.weight)), MARGIN * (high - low)
    # In units of the range, or the squares of huge targets would overflow.
    reach = high - low or 1.0
    scale = reach * float(np.std((data.y - center) / reach))
    floor = max(0.0, low - margin) if low >= 0 else low - margin
    return OutputHead((floor, high + margin), center, scale or 1.0)


def starting_scores(data: FoldData) -> Floats:
    """The best constant, so that no step is spent on how rare a class is."""
    if not data.classes:
        return np.zeros(1)
    logs = np.log(np.maximum(np.bincount(data.y, data.weight), 1e-3))
    return np.diff(logs) if data.classes == 2 else np.asarray(logs - logs.mean())


def orthogonalise(matrix: Array) -> Array:
    """Bring the singular values of an array or a tensor near to 1.

    Muon (Jordan and others, 2024) steps along this in place of the momentum itself, which takes
    far fewer passes over the data.
    """
    is_tall = matrix.shape[0] > matrix.shape[1]
    x = matrix.T if is_tall else matrix
    x = x / ((x * x).sum() ** 0.5 + 1e-12)
    a, b, c = QUINTIC
    for _ in range(QUINTIC_STEPS):
        gram = x @ x.T
        x = a * x + (b * gram + c * (gram @ gram.T)) @ x
    orthogonal: Array = x.T if is_tall else x
    return orthogonal


def channel_counts(pixels: Sequence[int], first: int) -> list[int]:
    """Of an image, and after each convolution. All but the last halve the sides, down to 3 to 5."""
    pools = max(0, (min(pixels[:2]) // 3).bit_length() - 1)
    return [pixels[2], *(first * min(2**layer, 4) for layer in range(pools + 1))]
