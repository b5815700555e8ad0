"""The convolutional network that `convnet` leaves, predicting in NumPy."""

from functools import cached_property
from math import prod

import numpy as np

from surefit.arrays import Floats, Matrix
from surefit.codec import require, storable
from surefit.features.parts import Uncached
from surefit.predictors.base import Predictor
from surefit.predictors.deep import OutputHead

# Pixels in one batch of images.
CONV_BLOCK = 16_384
# Inputs further out than this many standard deviations are held there.
MOST_BRIGHT = 20.0


def standardise(x: Matrix, center: float, scale: float) -> Floats:
    """A missing image becomes an even grey."""
    held: Floats = np.clip((x - center) / scale, -MOST_BRIGHT, MOST_BRIGHT)
    held[np.isnan(held)] = 0.0
    return held


@storable("convnet")
class ConvNetwork(Uncached, Predictor):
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
        size = max(1, CONV_BLOCK // prod(self.shape[:2]))
        for start in range(0, len(x), size):
            scores[start : start + size] = self._scores(x[start : start + size].astype(np.float64))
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
