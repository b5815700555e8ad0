"""Backpropagation with AdamW, a falling learning rate, and an average of recent weights.

It is written out because scikit-learn's network has no dropout, schedule or weight averaging, and
the core install has no PyTorch. All weights live in one array, so that a step is a few passes.
"""

import dataclasses
from itertools import pairwise

import numpy as np

from surefit._models.base import FoldData, Settings
from surefit._models.neural.predictors import BLOCK, Network, PiecewiseLinearEncoding, forward
from surefit._models.predictors import softmax
from surefit._utils.arrays import Floats, Ints

MOMENTUM, SQUARES_MOMENTUM = 0.9, 0.98
WARM_UP = 0.05
# The average reaches back over about this share of the steps so far.
AVERAGED_SHARE = 0.1
MOST_RAMPS = 320
MOST_CACHED_CELLS = 30_000_000
QUANTILE_ROWS = 10_000


def ramp_count(wanted: int, numbers: int) -> int:
    count = min(wanted, MOST_RAMPS // max(1, numbers))
    return count if count > 2 else 0


def fit_ramps(data: FoldData, wanted: int) -> PiecewiseLinearEncoding:
    """Cuts each number at its quantiles."""
    numbers = [j for j, feature in enumerate(data.features) if feature.kind == "number"]
    count = ramp_count(wanted, len(numbers))
    sources, centers, slopes = [], [], []
    for source in numbers if count else ():
        values = data.x[:: max(1, len(data.x) // QUANTILE_ROWS), source]
        edges = np.unique(np.quantile(values, np.linspace(0, 1, count + 1), method="nearest"))
        for low, high in pairwise(edges.tolist()) if len(edges) > 2 else ():
            sources.append(source)
            centers.append((low + high) / 2)
            slopes.append(2 / max(high - low, 1e-4))
    return PiecewiseLinearEncoding(
        np.array(sources, np.int32), *np.array([centers, slopes], np.float32)
    )


class Trainer:
    def __init__(self, settings: Settings, data: FoldData, batch: int, epochs: int) -> None:
        self._settings, self._data = settings, data
        self._rng = np.random.default_rng(data.seed)
        self._batch = min(batch, len(data.y))
        self._steps_per_epoch = len(data.y) // self._batch
        self._steps, self._last_step = 0, epochs * self._steps_per_epoch
        self._ramps = fit_ramps(data, settings["ramps"])
        inputs = data.x.shape[1] + len(self._ramps.sources)
        self._gains = np.ones(inputs, np.float32)
        self._gains[data.x.shape[1] :] = settings["ramp_gain"]
        fits = len(data.y) * inputs <= MOST_CACHED_CELLS
        self._inputs = self._extended(data.x) if fits else None
        self._blank, self._wanted = _targets(data, Network(self._ramps, (), settings["activation"]))
        self._sizes = [inputs, *[settings["width"]] * settings["depth"], self._wanted.shape[1]]
        total = sum((rows + 1) * columns for rows, columns in pairwise(self._sizes))
        self._state = np.zeros((6, total), np.float32)
        self._layers, self._gradients = self._views(self._state[0]), self._views(self._state[1])
        self._initialise()
        keep = 1 - settings["dropout"]
        # Each step reads a random window of one pool of masks, which is far cheaper than drawing.
        pool = self._rng.random((4 * self._batch, settings["width"])) < keep
        self._masks = (pool / keep).astype(np.float32) if keep < 1 else None

    @property
    def epochs_done(self) -> float:
        return round(self._steps / self._steps_per_epoch, 2)

    def train_until(self, epochs: int) -> bool:
        """False if the clock ended it first."""
        while self._steps < epochs * self._steps_per_epoch:
            order = self._rng.permutation(len(self._wanted))[: self._steps_per_epoch * self._batch]
            for rows in order.reshape(-1, self._batch):
                self._backpropagate(rows)
                self._step()
                if self._steps % 8 == 0 and self._data.clock.expired():
                    return False
        return True

    def snapshot(self) -> Network:
        layers = self._views(self._state[4].copy())
        layers[0][:-1] *= self._gains[:, np.newaxis]
        return dataclasses.replace(self._blank, layers=tuple(layers))

    def validation_outputs(self, network: Network) -> Floats:
        """As `network.predict`, in single precision."""
        x = self._data.x_valid
        scores = np.empty((len(x), self._sizes[-1]))
        for start in range(0, len(x), BLOCK):
            inputs = self._ramps.extend(x[start : start + BLOCK])
            scores[start : start + BLOCK] = forward(inputs, network.layers, network.activation)
        return network.outputs(scores)

    def _extended(self, x: Floats) -> Floats:
        return self._ramps.extend(x) * self._gains

    def _views(self, flat: Floats) -> list[Floats]:
        shapes = [(rows + 1, columns) for rows, columns in pairwise(self._sizes)]
        parts = np.split(flat, np.cumsum([rows * columns for rows, columns in shapes])[:-1])
        return [part.reshape(shape) for part, shape in zip(parts, shapes, strict=True)]

    def _initialise(self) -> None:
        """Sums of unit variance in the hidden layers, and the baseline as the first prediction."""
        some = self._extended(self._data.x[:: max(1, len(self._data.x) // 1000)])
        for depth, layer in enumerate(self._layers[:-1]):
            gain = 2.0 if depth else 1 / max(0.1, float(np.square(some).mean()))
            layer[:-1] = self._rng.normal(0, np.sqrt(gain / (len(layer) - 1)), layer[:-1].shape)
        self._layers[0][-1] = self._rng.normal(0, 0.3, self._sizes[1])
        if self._data.classes:
            logs = np.log(np.bincount(self._data.y, self._data.weight))
            self._layers[-1][-1] = logs - logs.mean() if len(logs) > 2 else logs[1] - logs[0]
        self._state[4] = self._state[0]

    def _backpropagate(self, rows: Ints) -> None:
        data = self._data
        values = [self._extended(data.x[rows]) if self._inputs is None else self._inputs[rows]]
        slopes = []
        for layer in self._layers[:-1]:
            sums = values[-1] @ layer[:-1]
            sums += layer[-1]
            value, slope = self._activate(sums)
            values.append(value)
            slopes.append(slope)
        error = self._error(values[-1] @ self._layers[-1][:-1] + self._layers[-1][-1], rows)
        for depth in reversed(range(len(self._layers))):
            np.matmul(values[depth].T, error, out=self._gradients[depth][:-1])
            error.sum(axis=0, out=self._gradients[depth][-1])
            if depth:
                back = self._layers[depth][:-1].T
                error = error @ back if len(back) > 1 else error * back
                error *= slopes[depth - 1]

    def _activate(self, sums: Floats) -> tuple[Floats, Floats]:
        """The units' values, after dropout, and their slopes."""
        is_smooth = self._blank.activation == "silu"
        gate = 0.5 * np.tanh(0.5 * sums) + 0.5 if is_smooth else (sums > 0).astype(np.float32)
        slope = gate
        if self._masks is not None:
            start = self._rng.integers(3 * self._batch)
            slope = gate * self._masks[start : start + self._batch]
        sums *= slope
        return sums, slope + sums * (1 - gate) if is_smooth else slope

    def _error(self, scores: Floats, rows: Ints) -> Floats:
        """The gradient of the batch's loss with respect to the scores."""
        data = self._data
        if data.classes:
            scores = softmax(scores) if data.classes > 2 else 0.5 + 0.5 * np.tanh(0.5 * scores)
        error = scores - self._wanted[rows]
        if data.shape.metric == "mae":
            error = np.clip(10 * error, -1, 1)
        if data.weight is not None:
            error *= data.weight[rows, np.newaxis]
        return np.asarray(error / len(rows))

    def _step(self) -> None:
        weights, gradient, mean, squares, average, scratch = self._state
        self._steps += 1
        done = self._steps / self._last_step
        rate = self._settings["learning_rate"] * min(done / WARM_UP, 1.02 - done)
        np.subtract(gradient, mean, out=scratch)
        scratch *= 1 - MOMENTUM
        mean += scratch
        np.square(gradient, out=scratch)
        scratch -= squares
        scratch *= 1 - SQUARES_MOMENTUM
        squares += scratch
        np.sqrt(squares, out=scratch)
        scratch += 1e-8
        np.divide(mean, scratch, out=scratch)
        unbiasing = (1 - SQUARES_MOMENTUM**self._steps) ** 0.5 / (1 - MOMENTUM**self._steps)
        scratch *= rate * unbiasing
        weights *= 1 - rate * self._settings["weight_decay"]
        weights -= scratch
        np.subtract(weights, average, out=scratch)
        scratch *= 1 / (1 + AVERAGED_SHARE * self._steps)
        average += scratch
        if self._steps % 64 == 0:
            # The moments of a unit that never fires decay into denormal numbers, which are slow.
            self._state[2:4][np.abs(self._state[2:4]) < 1e-24] = 0


def _targets(data: FoldData, blank: Network) -> tuple[Network, Floats]:
    """What the scores are trained towards, and a network that knows how to read them."""
    if data.classes:
        wanted = np.eye(data.classes, dtype=np.float32)[data.y]
        return blank, wanted if data.classes > 2 else wanted[:, 1:]
    center, scale = float(data.y.mean()), float(data.y.std()) or 1.0
    margin = 0.05 * float(np.ptp(data.y))
    low, high = float(data.y.min()), float(data.y.max())
    limits = (max(0.0, low - margin) if low >= 0 else low - margin, high + margin)
    wanted = ((data.y - center) / scale).astype(np.float32)[:, np.newaxis]
    return dataclasses.replace(blank, limits=limits, center=center, scale=scale), wanted
