"""The networks that training leaves."""

from functools import cached_property
from math import prod
from typing import Any, Literal

import numpy as np

from surefit._features.backbone import load_backbone
from surefit._features.base import require_aligned, require_positions
from surefit._features.numbers import NormalScores
from surefit._models.distances import blocks
from surefit._models.neural import _kernel
from surefit._models.predictors import Predictor, probabilities
from surefit._storage.codec import require, storable
from surefit._utils.arrays import Floats, Ints, Matrix

Activation = Literal["relu", "silu"]
# Inputs further out than this many standard deviations are held there.
MOST_BRIGHT = 20.0
TUNED_BLOCK = 32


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
    """In place."""
    return np.maximum(sums, 0, out=sums) if activation == "relu" else _kernel.to_silu(sums)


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
        scores = self.ranks.apply(x.take(self.features, axis=1))
        waves = np.tile(scores, self.speeds.size // max(1, len(self.features)))
        waves *= self.speeds.ravel()
        waves += self.phases.ravel()
        by_wave = _kernel.to_sine(waves).reshape(len(x), len(self.heights), -1)
        heights = self.heights.reshape(len(self.heights), -1)
        return np.hstack([x, np.einsum("iwc,wc->ic", by_wave, heights)])

    def check(self) -> None:
        require_positions(self.features)
        require_aligned(self.speeds, self.phases, self.heights)
        require(self.speeds.shape[2:] == self.features.shape, "a curve needs a feature")


@storable("deep_network")
class Network(Predictor):
    """A network for tables: members that share `layers`, whose last rows are biases.

    Its inputs are the features, then `ramps`, then `curves`. Each member scales the first layer's
    sums by its own `adapters` (members, 1, units), and has its own linear head in `heads`
    (members, units + 1, scores).
    """

    curves: PeriodicEmbedding | None
    layers: tuple[Floats, ...]
    adapters: Floats
    heads: Floats
    outputs: OutputHead
    ramps: PiecewiseLinearEncoding | None = None
    activation: Activation = "silu"

    def predict(self, x: Matrix) -> Floats:
        first, *others, heads = self._precise
        scores = np.empty((len(heads), len(x), heads.shape[2]))
        for part in blocks(len(x), 4 * self.adapters.size):
            inputs = x[part].astype(np.float64)
            inputs = self.ramps.extend(inputs) if self.ramps else inputs
            inputs = self.curves.extend(inputs) if self.curves else inputs
            sums = _affine(inputs, first) * self.adapters
            hidden = activate(sums.reshape(-1, first.shape[1]), self.activation)
            for layer in others:
                hidden = activate(_affine(hidden, layer), self.activation)
            scores[:, part] = hidden.reshape(sums.shape) @ heads[:, :-1] + heads[:, -1:]
        return self.outputs.finish(scores)

    @cached_property
    def _precise(self) -> list[Floats]:
        """In single precision, a row's result would vary with the size of its batch."""
        return [layer.astype(np.float64) for layer in (*self.layers, self.heads)]

    def check(self) -> None:
        require(self.layers and self.heads.ndim == 3, "a network needs layers and heads")
        members, units = len(self.heads), self.heads.shape[1] - 1
        fits = all(layer.shape == (units + 1, units) for layer in self.layers[1:])
        require(fits and self.layers[0].shape[1:] == (units,), "layers do not fit together")
        require(self.adapters.shape == (members, 1, units), "adapters do not fit")
        if self.ramps:
            features = np.arange(len(self.layers[0]) - 1 - len(self.ramps.sources))
            require(np.isin(self.ramps.sources, features).all(), "ramp out of range")


def _affine(x: Floats, layer: Floats) -> Floats:
    sums: Floats = x @ layer[:-1]
    sums += layer[-1]
    return sums


def standardise(x: Matrix, center: float, scale: float) -> Floats:
    """A missing image becomes an even grey."""
    held: Floats = np.clip((x - center) / scale, -MOST_BRIGHT, MOST_BRIGHT)
    held[np.isnan(held)] = 0.0
    return held


@storable("convnet")
class ConvNetwork(Predictor):
    """Layers of 3 by 3 convolution, 2 by 2 maximum (but for the last) and ReLU; then a linear one.

    A kernel's rows run over its height, width and input channels. The last row of each kernel,
    and of `head`, is its bias.
    """

    # Height, width and channels.
    shape: tuple[int, ...]
    center: float
    scale: float
    kernels: tuple[Floats, ...]
    head: Floats
    outputs: OutputHead

    def predict(self, x: Matrix) -> Floats:
        scores = np.empty((len(x), self.head.shape[1]))
        for part in blocks(len(x), 16 * prod(self.shape[:2]), fewest=1):
            scores[part] = self._scores(x[part].astype(np.float64))
        return self.outputs.finish(scores[np.newaxis])

    @cached_property
    def _precise(self) -> list[Floats]:
        return [layer.astype(np.float64) for layer in (*self.kernels, self.head)]

    def _scores(self, x: Floats) -> Floats:
        *kernels, head = self._precise
        maps = standardise(x, self.center, self.scale).reshape(len(x), *self.shape)
        for kernel in kernels:
            maps = _convolve(maps, kernel[:-1])
            if kernel is not kernels[-1]:
                maps = _pool(maps)
            maps = np.maximum(maps + kernel[-1], 0.0)
        scores: Floats = maps.reshape(len(x), -1) @ head[:-1] + head[-1]
        return scores

    def check(self) -> None:
        require(len(self.shape) == 3 and self.kernels and self.scale > 0, "bad convnet")
        height, width, channels = self.shape
        for kernel in self.kernels:
            require(kernel.ndim == 2 and len(kernel) == 9 * channels + 1, "kernels do not fit")
            channels = kernel.shape[1]
        pools = len(self.kernels) - 1
        flat = (height >> pools) * (width >> pools) * channels
        require(self.head.ndim == 2 and len(self.head) == flat + 1, "a head does not fit")


def _convolve(maps: Floats, kernel: Floats) -> Floats:
    count, height, width, channels = maps.shape
    padded = np.zeros((count, height + 2, width + 2, channels))
    padded[:, 1:-1, 1:-1] = maps
    # Three neighbouring pixels lie together in memory, so each patch is three runs.
    image, row, pixel, value = padded.strides
    patches = np.lib.stride_tricks.as_strided(
        padded, (count, height, width, 3, 3 * channels), (image, row, pixel, row, value)
    )
    sums: Floats = patches.reshape(-1, 9 * channels) @ kernel
    return sums.reshape(count, height, width, -1)


def _pool(maps: Floats) -> Floats:
    height, width = maps.shape[1] // 2 * 2, maps.shape[2] // 2 * 2
    rows = np.maximum(maps[:, 0:height:2], maps[:, 1:height:2])
    pooled: Floats = np.maximum(rows[:, :, 0:width:2], rows[:, :, 1:width:2])
    return pooled


@storable("fine_tuned")
class FineTuned(Predictor):
    """A pretrained image model's last block, fine-tuned. Predicting needs PyTorch and timm.

    It takes the trunk's output. `changes` add to the pretrained weights; `head` ends in a bias.
    """

    model: str
    checksum: str
    changes: dict[str, Floats]
    head: Floats
    outputs: OutputHead

    def predict(self, x: Matrix) -> Floats:
        import torch

        tail, shape = self._tail
        scores = np.empty((len(x), self.head.shape[1]))
        for start in range(0, len(x), TUNED_BLOCK):
            trunk = torch.tensor(x[start : start + TUNED_BLOCK], dtype=torch.float64).nan_to_num()
            embedding = tail.pool(tail.layers(trunk.view(-1, *shape))).numpy()
            scores[start : start + TUNED_BLOCK] = embedding @ self.head[:-1] + self.head[-1]
        return self.outputs.finish(scores[np.newaxis])

    @cached_property
    def _tail(self) -> tuple[Any, tuple[int, ...]]:
        import torch

        backbone = load_backbone(self.model, self.checksum)
        assert backbone.tail is not None
        tail = backbone.tail.copy_to(torch.float64)
        for name, weight in tail.layers.named_parameters():
            weight += torch.tensor(self.changes[name])
        return tail, backbone.trunk_shape

    def check(self) -> None:
        require(self.head.ndim == 2, "a head must be a matrix")
