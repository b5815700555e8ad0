"""A pretrained image model's last block, fine-tuned. Predicting needs PyTorch and timm."""

from functools import cached_property
from typing import Any

import numpy as np

from surefit.arrays import Floats, Matrix
from surefit.codec import require, storable
from surefit.features.backbone import load_backbone
from surefit.features.parts import Uncached
from surefit.predictors.base import Predictor
from surefit.predictors.deep import OutputHead

TUNED_BLOCK = 32


@storable("fine_tuned")
class FineTuned(Uncached, Predictor):
    """Takes the trunk's output. `changes` add to the pretrained weights; `head` ends in a bias."""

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
