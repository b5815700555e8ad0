"""The network of `deep`, for all folds at once. `predictors.deep.DeepNetwork` is its NumPy twin."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import silu

from surefit._features.base import sample_of
from surefit._features.numbers import fit_normal_scores
from surefit._models.base import FoldData, Settings
from surefit._models.neural.predictors import DeepNetwork, OutputHead, PeriodicEmbedding
from surefit._models.neural.solvers.base import (
    NOISE,
    Net,
    Weights,
    score_count,
    starting_scores,
    to_array,
)
from surefit._models.neural.solvers.epochs import CURVES, MOST_EMBEDDED, WAVES
from surefit._utils.arrays import Floats, Ints, Matrix

LEAST_VALUES = 5
# Adam moves all its weights by like amounts. These factors set how far that moves the network.
SPEED_PACE, HEAD_PACE = 2.0, 2.0
# Quicker waves start, and learn, smaller: their share falls with this power of their speed.
SMOOTHNESS = 0.7


class TableNet(Net):
    """A row's inputs are its numbers' normal scores, then all its features.

    Folds may differ in how many they have of each, so zeros pad both parts.
    """

    gates = ("gains", "heights")

    def __init__(self, settings: Settings, folds: Sequence[FoldData], device: str) -> None:
        super().__init__(folds, device)
        self.settings, self.members = settings, settings["members"]
        self.layers = range(settings["depth"])
        self.matrices = tuple(f"layer {j}" for j in self.layers)
        samples = [data.x[sample_of(len(data.x), 20_000)] for data in folds]
        self.numbers = [_varied(x)[: MOST_EMBEDDED if settings["curves"] else 0] for x in samples]
        self.ranks = [
            fit_normal_scores(x[:, numbers]) if len(numbers) else None
            for x, numbers in zip(samples, self.numbers, strict=True)
        ]
        self.embedded = max(map(len, self.numbers))
        self.features = max(data.x.shape[1] for data in folds)
        self.octaves = self.tensor(np.geomspace(1, settings["frequency"], WAVES)[:, None, None])
        counts = np.array([len(numbers) for numbers in self.numbers])[:, None, None, None]
        is_real = self.tensor(np.arange(self.embedded) < counts)
        self.shares = settings["curves"] * self.octaves**-SMOOTHNESS * is_real
        # Random numbers cost more than the products that they thin, so masks are drawn once.
        keep = 1 - settings["dropout"]
        masks = (self.random.random((NOISE, settings["width"]), np.float32) < keep) / keep
        self.masks = self.tensor(masks).to(self.dtype)

    def inputs(self, fold: int, x: Matrix) -> Floats:
        padded = np.zeros((len(x), self.embedded + self.features), np.float32)
        if ranks := self.ranks[fold]:
            numbers = self.numbers[fold]
            padded[:, : len(numbers)] = ranks.apply(x[:, numbers].astype(np.float64))
        padded[:, self.embedded : self.embedded + x.shape[1]] = x
        return padded

    def start(self) -> Weights:
        width, inputs = self.settings["width"], self.features + CURVES * self.embedded
        scores = torch.stack([starting_scores(data) for data in self.folds]).to(self.device)
        waves = (WAVES, CURVES, self.embedded)
        diversity, signs = self.settings["diversity"], self.normal(self.members, 1, width).sign()
        weights = {
            "speeds": (1 + self.normal(*waves, spread=0.3)) * self.octaves / SPEED_PACE,
            "phases": self.normal(*waves, spread=math.pi),
            "heights": self.normal(*waves, spread=0.3),
            "gains": 1 + self.normal(1, inputs, spread=0),
            "adapters": (1 - diversity**2) ** 0.5 + diversity * signs,
            "head": self.normal(1, width, score_count(self.folds[0]), spread=0.3),
            "heads": self.normal(self.members, width, score_count(self.folds[0]), spread=0.3),
            "head biases": scores[:, None, None].repeat(1, self.members, 1, 1),
        }
        for j in self.layers:
            fan_in = width if j else inputs
            weights[f"layer {j}"] = self.normal(width, fan_in, spread=(2 / fan_in) ** 0.5)
            weights[f"bias {j}"] = self.normal(1, width, spread=0.3)
        return weights

    def _paced(self, weights: Weights, shares: Tensor) -> Weights:
        # A member sees only its part of each batch, so some of its head is learnt in common.
        heads = torch.add(weights["head"], weights["heads"], alpha=self.settings["diversity"])
        return {
            **weights,
            "speeds": weights["speeds"] * SPEED_PACE,
            "heights": weights["heights"] * shares,
            "layer 0": weights["layer 0"] * weights["gains"],
            "heads": heads * (HEAD_PACE * self.settings["width"] ** -0.5),
        }

    def _embed(self, weights: Weights, x: Tensor) -> Tensor:
        """In single precision, which keeps close values apart. Rows run along the last axis."""
        scores = x[..., : self.embedded].mT.contiguous()[..., None, None, :, :]
        angles = torch.addcmul(weights["phases"][..., None], weights["speeds"][..., None], scores)
        curves = (angles.sin() * weights["heights"][..., None]).sum(dim=-4).flatten(-3, -2)
        return torch.cat([x[..., self.embedded :], curves.mT], dim=-1)

    def learn(self, weights: Weights, x: Tensor, noise: Tensor) -> Tensor:
        """Each member takes its own part of the batch, so more members cost no more."""
        weights, dtype, by_member = (
            self._paced(weights, self.shares),
            self.dtype,
            (self.members, -1),
        )
        hidden = self._embed(weights, x).to(dtype)
        for j in self.layers:
            layer, bias = weights[f"layer {j}"].to(dtype), weights[f"bias {j}"].to(dtype)
            hidden = torch.baddbmm(bias, hidden, layer.mT)
            if not j:
                adapted = torch.unflatten(hidden, 1, by_member) * weights["adapters"].to(dtype)
                hidden = adapted.flatten(1, 2)
            hidden = silu(hidden)
            if self.settings["dropout"]:
                masks = self.masks.index_select(0, (noise.flatten() + 1021 * j) % NOISE)
                hidden = hidden * masks.view(hidden.shape)
        scores = torch.unflatten(hidden, 1, by_member) @ weights["heads"].to(dtype)
        return (scores.float() + weights["head biases"]).flatten(1, 2)

    def settle(self, weights: Weights, fold: int, x: Tensor) -> Weights:
        return self._paced(weights, self.shares[fold])

    def score(self, weights: Weights, x: Tensor) -> Tensor:
        hidden = torch.addmm(weights["bias 0"], self._embed(weights, x), weights["layer 0"].T)
        hidden = silu(hidden * weights["adapters"], inplace=True).flatten(0, 1)
        for j in self.layers[1:]:
            hidden = torch.addmm(weights[f"bias {j}"], hidden, weights[f"layer {j}"].T)
            silu(hidden, inplace=True)
        hidden = torch.unflatten(hidden, 0, (self.members, len(x)))
        return torch.baddbmm(weights["head biases"], hidden, weights["heads"])

    def export(self, weights: Weights, fold: int, outputs: OutputHead) -> DeepNetwork:
        numbers, ranks = self.numbers[fold], self.ranks[fold]
        layers = [
            torch.vstack([weights[f"layer {j}"].T, weights[f"bias {j}"]]) for j in self.layers
        ]
        own = self.embedded * np.arange(CURVES)[:, np.newaxis] + np.arange(len(numbers))
        unpadded = [*range(self.folds[fold].x.shape[1]), *(self.features + own).flat, -1]
        first, *others = map(to_array, layers)
        waves = (to_array(weights[k][..., : len(numbers)]) for k in ("speeds", "phases", "heights"))
        return DeepNetwork(
            PeriodicEmbedding(numbers, ranks, *waves) if ranks else None,
            (first[unpadded], *others),
            to_array(weights["adapters"]),
            to_array(torch.cat([weights["heads"], weights["head biases"]], dim=1)),
            outputs,
        )


def _varied(x: Floats) -> Ints:
    """The features with enough distinct values for a curve to say more than a line."""
    ordered = np.sort(x[:: max(1, len(x) // 2000)].T, axis=1)
    return np.flatnonzero(1 + (ordered[:, 1:] > ordered[:, :-1]).sum(axis=1) >= LEAST_VALUES)
