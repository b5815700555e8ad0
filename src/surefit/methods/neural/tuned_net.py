"""Fine-tuning a pretrained model's last block under a new linear head, for one fold."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from surefit.arrays import Floats, Matrix
from surefit.features.backbone import load_backbone
from surefit.methods.neural.net import Net, to_array
from surefit.methods.neural.optimiser import Weights
from surefit.methods.neural.targets import score_count, starting_scores
from surefit.methods.training import FoldData
from surefit.predictors.deep import OutputHead
from surefit.predictors.tuned import FineTuned

# A pretrained tensor moves this much more slowly than the new head, relative to its own size.
GENTLENESS = 0.05


class TunedNet(Net):
    """The block keeps its pretrained batch statistics. What is learnt is the change to it."""

    matrices = ()

    def __init__(self, folds: Sequence[FoldData], device: str) -> None:
        super().__init__(folds, device)
        (data,) = folds
        self.model, self.checksum = data.shape.backbone
        backbone = load_backbone(self.model, self.checksum)
        assert backbone.tail is not None
        self.tail, self.shape = backbone.tail.copy_to(device), backbone.trunk_shape
        self.pretrained: Weights = dict(self.tail.layers.named_parameters())
        self.paces = {
            name: GENTLENESS * float(weight.square().mean().sqrt())
            for name, weight in self.pretrained.items()
        }
        sample = self.tensor(self.inputs(0, data.x[:: max(1, len(data.x) // 64)]))
        embeddings = self._embed(self.pretrained, sample)
        self.center = embeddings.mean(dim=0)
        self.scale = float((embeddings - self.center).square().sum(dim=1).mean().sqrt()) or 1.0

    def inputs(self, fold: int, x: Matrix) -> Floats:
        filled: Floats = np.nan_to_num(x)
        return filled

    def start(self) -> Weights:
        weights = {name: torch.zeros_like(w)[None] for name, w in self.pretrained.items()}
        weights["head"] = self.normal(len(self.center), score_count(self.folds[0]), spread=0)
        weights["head bias"] = starting_scores(self.folds[0])[None].to(self.device)
        return weights

    def _embed(self, block: Weights, x: Tensor) -> Tensor:
        hidden = torch.func.functional_call(self.tail.layers, block, x.view(len(x), *self.shape))
        embeddings: Tensor = self.tail.pool(hidden).float()
        return embeddings

    def learn(self, weights: Weights, x: Tensor, noise: Tensor) -> Tensor:
        block = {
            name: torch.add(weight, weights[name][0], alpha=self.paces[name])
            for name, weight in self.pretrained.items()
        }
        is_mixed = self.dtype != torch.float32
        with torch.autocast(self.device, torch.bfloat16, enabled=is_mixed, cache_enabled=False):
            embeddings = self._embed(block, x[0])
        return (embeddings - self.center) / self.scale @ weights["head"] + weights["head bias"]

    def settle(self, weights: Weights, fold: int, x: Tensor) -> Weights:
        """Small changes lose nothing in half precision, which halves the model file."""
        changes = {name: (weights[name] * pace).half() for name, pace in self.paces.items()}
        head = weights["head"] / self.scale
        return {**changes, "head": torch.vstack([head, weights["head bias"] - self.center @ head])}

    def score(self, weights: Weights, x: Tensor) -> Tensor:
        block = {name: weight + weights[name] for name, weight in self.pretrained.items()}
        return (self._embed(block, x) @ weights["head"][:-1] + weights["head"][-1])[None]

    def export(self, weights: Weights, fold: int, outputs: OutputHead) -> FineTuned:
        changes = {name: to_array(weights[name]) for name in self.pretrained}
        return FineTuned(self.model, self.checksum, changes, to_array(weights["head"]), outputs)
