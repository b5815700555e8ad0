"""Backpropagation through the network for tables.

It is written out because scikit-learn's network has no dropout, schedule or weight averaging, and
the core install has no PyTorch.
"""

import math
from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from surefit._features.numbers import fit_normal_scores
from surefit._models.base import FoldData, Settings
from surefit._models.neural.predictors import Network, PeriodicEmbedding, PiecewiseLinearEncoding
from surefit._models.neural.solvers.base import fit_outputs, starting_scores
from surefit._models.neural.solvers.optimiser import Optimiser, Parameter
from surefit._models.predictors import softmax
from surefit._utils.arrays import Floats, Ints

WARM_UP = 0.05
MOST_RAMPS = 320
MOST_CACHED_CELLS = 30_000_000
QUANTILE_ROWS = 10_000
# Each of so many features gets a few learnt curves, each a sum of a few waves.
MOST_EMBEDDED, CURVES, WAVES = 128, 2, 4
# With fewer distinct values, a curve says no more than a line.
FEWEST_VALUES = 5
# Quicker waves start, and learn, smaller: their share falls with this power of their speed.
SMOOTHNESS = 0.7
# The peak rate of the arrays that `learning_rate` does not govern.
VECTOR_RATE = 0.025
# Of the inputs' scales and the waves' heights, so that one that earns no gradient fades out.
GATE_DECAY = 0.15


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


class Curves:
    """A `PeriodicEmbedding` in training. Rows run along the last axis, which keeps NumPy quick."""

    def __init__(self, x: Floats, features: Ints, settings: Settings) -> None:
        self._features, self.width = features, CURVES * len(features)
        values = x[:, features].astype(np.float64)
        self._ranks = fit_normal_scores(values[:: max(1, len(x) // QUANTILE_ROWS)])
        self._scores = self._ranks.apply(values).astype(np.float32)
        self._octaves = np.geomspace(1, settings["frequency"], WAVES).reshape(-1, 1, 1)
        self._shares = (settings["curves"] * self._octaves**-SMOOTHNESS).astype(np.float32)

    @classmethod
    def of(cls, x: Floats, settings: Settings) -> "Curves | None":
        if not settings["curves"]:
            return None
        ordered = np.sort(x[:: max(1, len(x) // 2000)].T, axis=1)
        varied = np.flatnonzero(1 + np.count_nonzero(np.diff(ordered), axis=1) >= FEWEST_VALUES)
        return cls(x, varied[:MOST_EMBEDDED], settings) if len(varied) else None

    def parameters(self, rng: np.random.Generator) -> dict[str, Parameter]:
        speeds, phases, heights = rng.normal(size=(3, WAVES, CURVES, len(self._features)))
        return {
            "speeds": Parameter((1 + 0.3 * speeds) * self._octaves, 2 * VECTOR_RATE),
            "phases": Parameter(math.pi * phases, VECTOR_RATE),
            "heights": Parameter(0.3 * heights, VECTOR_RATE, GATE_DECAY),
        }

    def forward(self, weights: dict[str, Floats], rows: Ints) -> Floats:
        self._batch = np.ascontiguousarray(self._scores[rows].T)
        self._angles = weights["speeds"][..., np.newaxis] * self._batch
        self._angles += weights["phases"][..., np.newaxis]
        self._sines, self._heights = np.sin(self._angles), weights["heights"] * self._shares
        curves: Floats = np.einsum("wcfi,wcf->cfi", self._sines, self._heights)
        return curves.reshape(self.width, -1).T

    def backward(self, error: Floats, gradients: dict[str, Floats]) -> None:
        """`error` is the gradient in the values of the last `forward`, transposed."""
        error = error.reshape(CURVES, len(self._features), -1)
        gradients["heights"][:] = self._shares * np.vecdot(self._sines, error)
        cosines = np.cos(self._angles)
        gradients["phases"][:] = self._heights * np.vecdot(cosines, error)
        gradients["speeds"][:] = self._heights * np.vecdot(cosines, error * self._batch)

    def export(self, weights: dict[str, Floats]) -> PeriodicEmbedding:
        speeds, phases = weights["speeds"].copy(), weights["phases"].copy()
        heights = weights["heights"] * self._shares
        return PeriodicEmbedding(self._features, self._ranks, speeds, phases, heights)


class Trainer:
    """Each member takes its own part of a batch, so more members cost no more."""

    def __init__(
        self, settings: Settings, data: FoldData, batch: int, epochs: float, muon: bool = False
    ) -> None:
        self._settings, self._data = settings, data
        self._rng = np.random.default_rng(data.seed)
        self._members = min(settings["members"], batch, len(data.y))
        self._batch = min(batch, len(data.y)) // self._members * self._members
        self._steps_per_epoch = len(data.y) // self._batch
        self._last_step = math.ceil(epochs * self._steps_per_epoch)
        self._ramps, self._curves = fit_ramps(data, settings["ramps"]), Curves.of(data.x, settings)
        self._gains = np.ones(data.x.shape[1] + len(self._ramps.sources), np.float32)
        self._gains[data.x.shape[1] :] = settings["ramp_gain"]
        fits = len(data.y) * len(self._gains) <= MOST_CACHED_CELLS
        self._inputs = self._extended(data.x) if fits else None
        self._outputs = fit_outputs(data)
        if data.classes:
            self._targets = np.eye(data.classes, dtype=np.float32)[data.y, int(data.classes == 2) :]
        else:
            standard = (data.y - self._outputs.center) / self._outputs.scale
            self._targets = standard.astype(np.float32)[:, np.newaxis]
        self._layers = [(f"layer {j}", f"bias {j}") for j in range(settings["depth"])]
        self.optimiser = Optimiser(self._shared_parameters(muon) | self._optional_parameters())
        keep = 1 - settings["dropout"]
        # Each step reads a random window of one pool of masks, which is far cheaper than drawing.
        pool = self._rng.random((4 * self._batch, settings["width"])) < keep
        self._masks = (pool / keep).astype(np.float32) if keep < 1 else None
        self._batches = self._shuffled_batches()

    @property
    def epochs_done(self) -> float:
        return round(self.optimiser.steps / self._steps_per_epoch, 2)

    def train_until(self, epochs: float) -> bool:
        """False if the clock ended it first."""
        while self.optimiser.steps < epochs * self._steps_per_epoch:
            self.backpropagate(next(self._batches))
            done = (self.optimiser.steps + 1) / self._last_step
            self.optimiser.step(min(done / WARM_UP, 1.02 - done))
            if self.optimiser.steps % 8 == 0 and self._data.clock.expired():
                return False
        return True

    def snapshot(self) -> Network:
        """The network of the averaged weights."""
        weights = self.optimiser.average
        layers = [np.vstack([weights[layer], weights[bias]]) for layer, bias in self._layers]
        layers[0][: len(self._gains)] *= self._gains[:, np.newaxis]
        layers[0][:-1] *= weights.get("scales", 1)
        adapters = weights.get("adapters", np.ones((1, 1, self._settings["width"]), np.float32))
        biases = np.tile(weights["head bias"], (self._members, 1, 1))
        return Network(
            self._curves.export(weights) if self._curves else None,
            tuple(layers),
            adapters.copy(),
            np.concatenate([self._heads(weights), biases], axis=1),
            self._outputs,
            self._ramps,
            self._settings["activation"],
        )

    def backpropagate(self, rows: Ints) -> None:
        """Give the optimiser the gradient of these rows' loss."""
        weights, gradients = self.optimiser.weights, self.optimiser.gradients
        x = self._extended(self._data.x[rows]) if self._inputs is None else self._inputs[rows]
        if self._curves:
            x = np.hstack([x, self._curves.forward(weights, rows)])
        matrices = [weights[layer] for layer, _ in self._layers]
        if "scales" in weights:
            matrices[0] = matrices[0] * weights["scales"]
        values, slopes = [x], []
        for depth, (_, bias) in enumerate(self._layers):
            sums = values[-1] @ matrices[depth]
            sums += weights[bias]
            if depth == 0 and "adapters" in weights:
                unadapted = self._by_member(sums)
                sums = (unadapted * weights["adapters"]).reshape(sums.shape)
            value, slope = self._activate(sums)
            values.append(value)
            slopes.append(slope)

        error = self._through_heads(values[-1], rows)
        for depth, (layer, bias) in reversed(list(enumerate(self._layers))):
            error *= slopes[depth]
            if depth == 0 and "adapters" in weights:
                own = self._by_member(error)
                np.einsum("miu,miu->mu", own, unadapted, out=gradients["adapters"][:, 0])
                own *= weights["adapters"]
            np.matmul(values[depth].T, error, out=gradients[layer])
            error.sum(axis=0, out=gradients[bias])
            if depth:
                error = error @ matrices[depth].T
        if self._curves:
            self._curves.backward(matrices[0][len(self._gains) :] @ error.T, gradients)
        if "scales" in weights:
            gradients["scales"][:, 0] = np.vecdot(gradients["layer 0"], weights["layer 0"])
            gradients["layer 0"] *= weights["scales"]

    @property
    def _input_width(self) -> int:
        return len(self._gains) + (self._curves.width if self._curves else 0)

    def _shared_parameters(self, muon: bool) -> dict[str, Parameter]:
        """Sums of unit variance in the hidden layers, and the baseline as the first prediction."""
        settings, width, rng = self._settings, self._settings["width"], self._rng
        rates = (settings["learning_rate"], settings["weight_decay"])
        bias_rates = (VECTOR_RATE, 0.0) if muon else rates
        head_rates = (2 * VECTOR_RATE / math.sqrt(width), 0.0) if muon else rates
        some = self._extended(self._data.x[:: max(1, len(self._data.x) // 1000)])
        parameters = {}
        for depth, (layer, _) in enumerate(self._layers):
            gain = 2.0 if depth else 1 / max(0.1, float(np.square(some).mean()))
            inputs = width if depth else self._input_width
            start = rng.normal(0, np.sqrt(gain / inputs), (inputs, width))
            parameters[layer] = Parameter(start, *rates, muon)
        for depth, (_, bias) in enumerate(self._layers):
            offsets = np.zeros(width) if depth else rng.normal(0, 0.3, (width,))
            parameters[bias] = Parameter(offsets, *bias_rates)
        parameters["head"] = Parameter(np.zeros((width, self._targets.shape[1])), *head_rates)
        parameters["head bias"] = Parameter(starting_scores(self._data), *bias_rates)
        return parameters

    def _optional_parameters(self) -> dict[str, Parameter]:
        settings, width, rng = self._settings, self._settings["width"], self._rng
        parameters = self._curves.parameters(rng) if self._curves else {}
        if settings["input_scales"]:
            ones = np.ones((self._input_width, 1))
            parameters["scales"] = Parameter(ones, VECTOR_RATE, GATE_DECAY)
        if self._members > 1:
            diversity = settings["diversity"]
            signs = rng.choice([-1, 1], (self._members, 1, width))
            adapters = math.sqrt(1 - diversity**2) + diversity * signs
            parameters["adapters"] = Parameter(adapters, VECTOR_RATE)
            size = 2 * diversity / math.sqrt(width)
            offsets = rng.normal(0, 0.3 * size, (self._members, width, self._targets.shape[1]))
            parameters["head offsets"] = Parameter(offsets, size * VECTOR_RATE)
        return parameters

    def _shuffled_batches(self) -> Iterator[Ints]:
        while True:
            order = self._rng.permutation(len(self._targets))
            yield from order[: self._steps_per_epoch * self._batch].reshape(-1, self._batch)

    def _extended(self, x: Floats) -> Floats:
        return self._ramps.extend(x) * self._gains

    def _by_member(self, values: Floats) -> Floats:
        return values.reshape(self._members, -1, values.shape[1])

    def _heads(self, weights: dict[str, Floats]) -> Floats:
        """A member sees only its part of each batch, so most of its head is learnt in common."""
        return weights["head"][np.newaxis] + weights.get("head offsets", 0)

    def _through_heads(self, hidden: Floats, rows: Ints) -> Floats:
        """Fill in the heads' gradients, and return that of the last hidden layer's values."""
        weights, gradients = self.optimiser.weights, self.optimiser.gradients
        heads, own = self._heads(weights), self._by_member(hidden)
        scores = (own @ heads).reshape(len(rows), -1) + weights["head bias"]
        error = self._by_member(self._error(scores, rows))
        of_heads = own.mT @ error
        of_heads.sum(axis=0, out=gradients["head"])
        error.sum(axis=(0, 1), out=gradients["head bias"])
        if "head offsets" in gradients:
            gradients["head offsets"][:] = of_heads
        back = error @ heads.mT if scores.shape[1] > 1 else error * heads.mT
        return back.reshape(hidden.shape)

    def _activate(self, sums: Floats) -> tuple[Floats, Floats]:
        """The units' values, after dropout, and their slopes."""
        is_smooth = self._settings["activation"] == "silu"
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
        error = scores - self._targets[rows]
        if (level := data.shape.loss.level) is not None:
            error = np.clip(10 * error, -2 * level, 2 - 2 * level)
        if data.weight is not None:
            error *= data.weight[rows, np.newaxis]
        return np.asarray(error / len(rows))
