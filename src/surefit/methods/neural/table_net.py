"""The network of `deep`, for all folds at once. `predictors.deep.DeepNetwork` is its NumPy twin."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import silu

from surefit.arrays import Floats, Matrix
from surefit.methods.neural.loop import NOISE, Net
from surefit.methods.neural.optimiser import Weights
from surefit.methods.neural.targets import score_count, starting_scores
from surefit.methods.settings import Settings
from surefit.methods.training import Training
from surefit.predictors.deep import Outputs

X = {}


class TableNet(Net):
    """Folds may differ in their features. Each one's come first, and zeros pad the rest."""

    def __init__(self, settings: Settings, folds: Sequence[Training], device: str) -> None:
        super().__init__(folds, device)
        self.settings, self.members = settings, settings["members"]
        self.matrices = tuple(f"layer {j}" for j in range(X.get("m0", 0), settings["depth"]))
        varied = [_is_varied(data.x) for data in folds]
        self.numbers = [np.flatnonzero(mask) for mask in varied]
        from surefit.features.scaling import fit_scaling

        self.ranks = [
            fit_scaling("quantile", d.x[:20000, n].astype(float), np.zeros(len(n), bool))[1]
            for d, n in zip(folds, self.numbers)
        ]
        self.counts = [int(mask.sum()) for mask in varied]
        self.width = max(d.x.shape[1] for d in folds) + max(self.counts)
        self.waves = settings["waves"] if max(self.counts) else 0
        self.embedded = max(self.counts) if self.waves else 0
        is_real = np.arange(self.embedded) < np.array(self.counts)[:, np.newaxis]
        self.is_real = self.tensor(is_real)[:, None]
        # Random numbers cost more than the products that they thin, so masks are drawn once.
        keep = 1 - settings["dropout"]
        masks = (self.random.random((NOISE, settings["width"]), np.float32) < keep) / keep
        self.masks = self.tensor(masks).to(self.dtype)

    def inputs(self, fold: int, x: Matrix) -> Floats:
        padded = np.zeros((len(x), self.width), np.float32)
        padded[:, : self.counts[fold]] = self.ranks[fold].apply(
            x[:, self.numbers[fold]].astype(float)
        )
        padded[:, self.embedded : self.embedded + x.shape[1]] = x
        return padded

    def start(self) -> Weights:
        width, inputs = self.settings["width"], self.width + self.waves * self.embedded
        scores = torch.stack([starting_scores(data) for data in self.folds]).to(self.device)
        wavy = (self.waves, self.embedded)
        octaves = self.tensor(
            np.geomspace(1, X.get("top", 1), max(1, self.waves))[: self.waves, None]
        )
        weights = {
            "speeds": (self.normal(*wavy, spread=0.2) + 1)
            * self.settings["frequency"]
            * octaves
            / X.get("sp", 1),
            "phases": self.normal(*wavy, spread=math.pi),
            "gains": self.normal(inputs, spread=0) + 1,
            "signs": self.normal(self.members, width, spread=X.get("ms", 0.3)) + 1,
            "heads": self.normal(self.members, width, score_count(self.folds[0]), spread=0.3),
            "head biases": scores[:, None].repeat(1, self.members, 1),
        }
        weights["gains"][:, self.width :] = (
            X.get("wg", 0.3) * (octaves ** -X.get("fall", 0)).expand(*wavy).flatten()
        )
        for j in range(self.settings["depth"]):
            fan_in = width if j else inputs
            weights[f"layer {j}"] = self.normal(
                width, fan_in, spread=X.get("init", 1) * fan_in**-0.5
            )
            weights[f"bias {j}"] = self.normal(1, width, spread=0.3)
        return weights

    def _embed(self, weights: Weights, x: Tensor, dtype: torch.dtype) -> Tensor:
        """Angles stay in single precision, which keeps close values apart."""
        numbers = x[..., None, : self.embedded]
        speeds, phases = weights["speeds"].unsqueeze(-3), weights["phases"].unsqueeze(-3)
        waves = torch.addcmul(phases, numbers, speeds * X.get("sp", 1)).sin().flatten(-2)
        return torch.cat([x.to(dtype), waves.to(dtype)], dim=-1)

    def learn(self, weights: Weights, x: Tensor, noise: Tensor) -> Tensor:
        """Each member takes its own part of the batch, so more members cost no more."""
        dtype, by_member = self.dtype, (self.members, -1)
        hidden = self._embed(weights, x, dtype)
        for j in range(self.settings["depth"]):
            layer = weights[f"layer {j}"] if j else weights["layer 0"] * weights["gains"][:, None]
            hidden = torch.baddbmm(weights[f"bias {j}"].to(dtype), hidden, layer.to(dtype).mT)
            if not j:
                signs = weights["signs"][:, :, None].to(dtype)
                hidden = (hidden.unflatten(1, by_member) * signs).flatten(1, 2)
            hidden = X.get("act", silu)(hidden)
            if self.settings["dropout"]:
                masks = self.masks.index_select(0, (noise.flatten() + 1021 * j) % NOISE)
                hidden = hidden * masks.view(hidden.shape)
        heads = (weights["heads"] * (X.get("hs", 1) * hidden.shape[2] ** -0.5)).to(dtype)
        scores = (hidden.unflatten(1, by_member) @ heads).float()
        return (scores + weights["head biases"][:, :, None]).flatten(1, 2)

    def settle(self, weights: Weights, x: Tensor) -> Weights:
        heads = weights["heads"] * X.get("hs", 1) * self.settings["width"] ** -0.5
        return {**weights, "layer 0": weights["layer 0"] * weights["gains"], "heads": heads}

    def score(self, weights: Weights, x: Tensor) -> Tensor:
        hidden = self._embed(weights, x, x.dtype) @ weights["layer 0"].T + weights["bias 0"]
        hidden = X.get("act", silu)(hidden * weights["signs"][:, None])
        for j in range(1, self.settings["depth"]):
            hidden = X.get("act", silu)(hidden @ weights[f"layer {j}"].T + weights[f"bias {j}"])
        return hidden @ weights["heads"] + weights["head biases"][:, None]

    def export(self, weights: Weights, fold: int, outputs: Outputs):
        return None


def _is_varied(x: Floats):
    ordered = np.sort(x[:2000], axis=0)
    return (ordered[1:] > ordered[:-1]).sum(axis=0) >= 4
