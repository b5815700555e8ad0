"""A fully connected network."""

from functools import cached_property
from itertools import pairwise
from typing import Literal

import numpy as np

from surefit.arrays import Floats, Ints, Matrix
from surefit.codec import require, storable
from surefit.predictors.base import Predictor
from surefit.predictors.links import probabilities

Activation = Literal["relu", "silu"]
BLOCK = 1024


@storable("ramps")
class PiecewiseLinearEncoding:
    """Extra inputs, each rising from -1 to 1 across one stretch of a feature's range.

    They let a network bend sharply along a single feature, as trees do.
    """

    sources: Ints
    centers: Floats
    slopes: Floats

    def extend(self, x: Floats) -> Floats:
        if not len(self.sources):
            return x
        return np.hstack([x, np.clip((x[:, self.sources] - self.centers) * self.slopes, -1, 1)])

    def check(self) -> None:
        require(self.sources.shape == self.centers.shape == self.slopes.shape, "uneven ramps")


def activate(sums: Floats, activation: Activation) -> Floats:
    if activation == "relu":
        return np.maximum(sums, 0)
    # The logistic function by way of tanh, which cannot overflow.
    half = 0.5 * sums
    return np.asarray(half + half * np.tanh(half))


def forward(x: Floats, layers: tuple[Floats, ...], activation: Activation) -> Floats:
    """Each layer's last row is its bias."""
    for layer in layers[:-1]:
        x = activate(x @ layer[:-1] + layer[-1], activation)
    return np.asarray(x @ layers[-1][:-1] + layers[-1][-1])


@storable("network")
class Network(Predictor):
    """A regression's score is scaled by `scale`, moved by `center`, and held within `limits`."""

    ramps: PiecewiseLinearEncoding
    layers: tuple[Floats, ...]
    activation: Activation
    # None for a classification.
    limits: tuple[float, float] | None = None
    center: float = 0.0
    scale: float = 1.0

    @cached_property
    def _precise(self) -> tuple[Floats, ...]:
        # In single precision, a row's result would vary with the size of its batch.
        return tuple(layer.astype(np.float64) for layer in self.layers)

    def predict(self, x: Matrix) -> Floats:
        scores = np.empty((len(x), self.layers[-1].shape[1]))
        for start in range(0, len(x), BLOCK):
            inputs = self.ramps.extend(x[start : start + BLOCK].astype(np.float64))
            scores[start : start + BLOCK] = forward(inputs, self._precise, self.activation)
        return self.outputs(scores)

    def outputs(self, scores: Floats) -> Floats:
        if self.limits is None:
            return probabilities(scores)
        return np.clip(self.center + self.scale * scores, *self.limits)

    def check(self) -> None:
        require(self.layers and all(layer.ndim == 2 for layer in self.layers), "bad layers")
        fits = all(a.shape[1] + 1 == b.shape[0] for a, b in pairwise(self.layers))
        require(fits, "a network's layers do not fit together")
        features = len(self.layers[0]) - 1 - len(self.ramps.sources)
        require(np.isin(self.ramps.sources, np.arange(features)).all(), "ramp out of range")
