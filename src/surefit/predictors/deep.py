"""The network that `deep` leaves, predicting in NumPy."""

from functools import cached_property

import numpy as np

from surefit.arrays import Floats, Ints, Matrix
from surefit.codec import require, storable
from surefit.features.parts import Uncached, require_aligned, require_positions
from surefit.features.scaling import NormalScores
from surefit.predictors.base import Predictor
from surefit.predictors.links import probabilities
from surefit.predictors.network import activate

DEEP_BLOCK = 256


@storable("network_outputs")
class OutputHead:
    """From members' scores to their mean probabilities or, given `limits`, to their mean value."""

    limits: tuple[float, float] | None
    center: float = 0.0
    scale: float = 1.0

    def finish(self, scores: Floats) -> Floats:
        """`scores` are (members, rows, scores)."""
        if self.limits is None:
            shares: Floats = probabilities(scores).sum(axis=0) / len(scores)
            return shares
        values: Floats = self.center + self.scale / len(scores) * scores.sum(axis=0)
        return np.minimum(np.maximum(values, self.limits[0]), self.limits[1])


@storable("curves")
class PeriodicEmbedding:
    """Learnt functions of single features: sums of sine waves in each one's normal score.

    `speeds`, `phases` and `heights` are (waves, curves, features).
    """

    features: Ints
    ranks: NormalScores
    speeds: Floats
    phases: Floats
    heights: Floats

    def extend(self, x: Floats) -> Floats:
        scores = self.ranks.apply(x.take(self.features, axis=1))[:, np.newaxis, np.newaxis]
        curves = (np.sin(scores * self.speeds + self.phases) * self.heights).sum(axis=1)
        return np.concatenate([x, curves.reshape(len(x), -1)], axis=1)

    def check(self) -> None:
        require_positions(self.features)
        require_aligned(self.speeds, self.phases, self.heights)
        require(self.speeds.shape[2:] == self.features.shape, "a curve needs a feature")


@storable("deep_network")
class DeepNetwork(Uncached, Predictor):
    """Members that share `layers`, whose last rows are biases.

    Each member scales the first layer's sums by its own `adapters` (members, 1, units), and has
    its own linear head in `heads` (members, units + 1, scores).
    """

    curves: PeriodicEmbedding | None
    layers: tuple[Floats, ...]
    adapters: Floats
    heads: Floats
    outputs: OutputHead

    def predict(self, x: Matrix) -> Floats:
        scores = np.empty((len(self.heads), len(x), self.heads.shape[2]))
        for start in range(0, len(x), DEEP_BLOCK):
            block = x[start : start + DEEP_BLOCK].astype(np.float64)
            scores[:, start : start + DEEP_BLOCK] = self._scores(block)
        return self.outputs.finish(scores)

    @cached_property
    def _precise(self) -> list[Floats]:
        return [layer.astype(np.float64) for layer in (*self.layers, self.heads)]

    def _scores(self, x: Floats) -> Floats:
        first, *others, heads = self._precise
        sums = (self.curves.extend(x) if self.curves else x) @ first[:-1] + first[-1]
        hidden = activate((sums * self.adapters).reshape(-1, first.shape[1]), "silu")
        for layer in others:
            hidden = activate(hidden @ layer[:-1] + layer[-1], "silu")
        return hidden.reshape(len(heads), len(x), -1) @ heads[:, :-1] + heads[:, -1:]

    def check(self) -> None:
        require(self.layers and self.heads.ndim == 3, "a network needs layers and heads")
        members, units = len(self.heads), self.heads.shape[1] - 1
        fits = all(layer.shape == (units + 1, units) for layer in self.layers[1:])
        require(fits and self.layers[0].shape[1:] == (units,), "layers do not fit together")
        require(self.adapters.shape == (members, 1, units), "adapters do not fit")
