"""What a method is given for one fit, and what it gives back."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

from surefit.arrays import Floats, Ints, Matrix, Values
from surefit.features.recipe import Feature
from surefit.methods.shape import ProblemShape
from surefit.predictors.base import Predictor


@dataclass(frozen=True)
class Clock:
    """Tells a fit when to stop: at `deadline` on `time.monotonic`, or when it is called off."""

    deadline: float = math.inf
    called_off: Callable[[], bool] = bool

    def expired(self) -> bool:
        return time.monotonic() >= self.deadline or self.called_off()

    def left(self) -> float:
        return self.deadline - time.monotonic()


@dataclass(frozen=True)
class FoldData:
    """One fold, as matrices.

    `y` holds numbers, or codes 0..classes-1 that all occur, with `classes` at least 2. `weight`
    has mean 1, or is None. The validation rows may be none at all. They are there to be predicted
    and, where `may_stop_early`, to end a path that has stopped improving; nothing is fitted to
    them. A validation row of a class absent from `y` has weight 0.
    """

    x: Matrix
    y: Values
    weight: Floats | None
    x_valid: Matrix
    y_valid: Values
    weight_valid: Floats | None
    # 0 for a regression.
    classes: int
    features: Sequence[Feature]
    shape: ProblemShape
    # Splits the positions in `x` into two parts, the second about this share, respecting groups
    # and time. For a method that needs held-out scores of its own.
    inner_split: Callable[[float], tuple[Ints, Ints]]
    # 1, -1 or 0 for each feature, or None without constraints.
    monotone: Ints | None = None
    # Whether rows are unrelated: no groups, no time order, no oversampled copies.
    independent: bool = True
    seed: int = 0
    threads: int = 1
    device: str = "cpu"
    clock: Clock = field(default_factory=Clock)
    may_stop_early: bool = True
    # The position of the last path point that is wanted; a method may skip those after it.
    last_point: int | None = None

    def validation_loss(self, predicted: Floats) -> float:
        """A smooth loss of predictions for the validation rows, to stop early by."""
        if self.classes:
            truth = predicted[np.arange(len(predicted)), self.y_valid]
            losses = -np.log(np.maximum(truth, 1e-12))
        else:
            losses = np.abs(predicted[:, 0] - self.y_valid) ** (2 - (self.shape.metric == "mae"))
        return float(np.mean(losses if self.weight_valid is None else losses * self.weight_valid))


@dataclass(frozen=True)
class FittedPath:
    """The predictors that one fit leaves, from the simplest to the most flexible.

    Position i means the same in every fold, so `points` depend only on the settings and the
    `ProblemShape`. A fit that stops early returns the first few (at least one), and its last point
    may fall short of the planned one. Predictors share their large arrays instead of copying them.
    """

    # The value of the method's `path_setting` at each point.
    points: Sequence[float]
    predictors: Sequence[Predictor]
    # For the validation rows: (points, rows, outputs), as the predictors would give them.
    predictions: Floats
    # Whether the clock, not the method, ended it.
    cut_short: bool = False
    # Free parameters at each point, from methods that maximise a likelihood: for Cp, AIC and BIC.
    parameters: Sequence[float] | None = None
    # For a binary target, a bound on the VC dimension of a class that holds the point's predictor.
    vc_dimensions: Sequence[float] | None = None

    @classmethod
    def single(cls, predictor: Predictor, data: FoldData) -> "FittedPath":
        """The path of a method that has no path setting."""
        return cls([0.0], [predictor], predictor.predict(data.x_valid)[np.newaxis])
