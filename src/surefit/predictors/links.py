"""Small predictors that adjust another predictor's outputs, and the constant one."""

from typing import Literal

import numpy as np

from surefit.arrays import Floats, Ints, Matrix
from surefit.codec import require, storable
from surefit.predictors.base import Predictor

# Keeps the logarithm of a probability finite.
TINY = 1e-12


def softmax(scores: Floats) -> Floats:
    shares: Floats = np.exp(scores - scores.max(axis=-1, keepdims=True))
    shares /= shares.sum(axis=-1, keepdims=True)
    return shares


def probabilities(scores: Floats) -> Floats:
    """From a score per class, or from a single column of log-odds for the second class."""
    if scores.shape[-1] == 1:
        scores = np.concatenate([np.zeros_like(scores), scores], axis=-1)
    return softmax(scores)


@storable("constant")
class Constant(Predictor):
    outputs: Floats

    def predict(self, x: Matrix) -> Floats:
        return np.tile(self.outputs, (x.shape[0], 1))


@storable("reweigh")
class Reweigh(Predictor):
    """Moves probabilities to other class shares, and makes room for classes absent in training.

    Input column i belongs to class `present[i]`; each absent class gets the probability `floor`.
    """

    present: Ints
    factors: Floats
    floor: float = 0.0

    def predict(self, x: Matrix) -> Floats:
        shares = np.full((len(x), len(self.factors)), self.floor)
        shares[:, self.present] = np.maximum(x, TINY)
        shares *= self.factors
        shares /= shares.sum(axis=1, keepdims=True)
        return shares

    def check(self) -> None:
        require(np.isin(self.present, np.arange(len(self.factors))).all(), "class out of range")


@storable("calibrate")
class Calibrate(Predictor):
    """Temperature scaling, with an offset per class."""

    sharpness: float
    offsets: Floats

    def predict(self, x: Matrix) -> Floats:
        return softmax(self.sharpness * np.log(np.maximum(x, TINY)) + self.offsets)


@storable("untransform")
class Untransform(Predictor):
    """Brings a prediction of log(y + shift) or sqrt(y + shift) back to the target's scale.

    The prediction is first held between `low` and `high`, since the inverse would blow up an
    extrapolation.
    """

    transform: Literal["log", "sqrt"]
    shift: float
    low: float
    high: float

    def predict(self, x: Matrix) -> Floats:
        held = np.clip(x, self.low, self.high)
        raised: Floats = np.exp(held) if self.transform == "log" else np.square(held)
        return raised - self.shift


@storable("floor")
class Floor(Predictor):
    """Keeps predicted means positive, as the Poisson deviance needs."""

    least: float

    def predict(self, x: Matrix) -> Floats:
        floored: Floats = np.maximum(x, self.least)
        return floored


@storable("rescale")
class Rescale(Predictor):
    """Restores the mean, which undoing a transform of the target understates."""

    factor: float
    origin: float

    def predict(self, x: Matrix) -> Floats:
        rescaled: Floats = self.origin + self.factor * (x - self.origin)
        return rescaled


@storable("pool")
class StackingHead(Predictor):
    """The top of a stack: a linear model of its members' values or log-probabilities."""

    weights: Floats
    offsets: Floats

    def predict(self, x: Matrix) -> Floats:
        members = x.reshape(len(x), len(self.weights), len(self.offsets))
        if len(self.offsets) == 1:
            return np.asarray(np.einsum("imk,m->ik", members, self.weights) + self.offsets)
        logs = np.log(np.maximum(members, TINY))
        return softmax(np.einsum("imk,m->ik", logs, self.weights) + self.offsets)
