"""The networks of `convnet`: one trained from nothing, and one fine-tuned."""

from itertools import pairwise

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from surefit._features.backbone import load_backbone
from surefit._models.base import FoldData, Settings
from surefit._models.neural.predictors import ConvNetwork, FineTuned, OutputHead, standardise
from surefit._models.neural.solvers.base import channel_counts, starting_scores
from surefit._models.neural.solvers.pytorch import NOISE, Net, Weights, to_array
from surefit._utils.arrays import Floats, Matrix

# At full augmentation: the most shift (of half the side), turn (radians) and change of size.
SHIFT, TURN, ZOOM = 0.14, 0.2, 0.12
EPSILON = 1e-5
# A pretrained tensor moves this much more slowly than the new head, relative to its own size.
GENTLENESS = 0.05


class SmallConvNet(Net):
    """Trained from nothing. `ConvNetwork` is its twin in NumPy."""

    def __init__(self, settings: Settings, data: FoldData, device: str) -> None:
        super().__init__(data, device)
        self.shape = data.shape.pixels
        self.channels = channel_counts(self.shape, settings["channels"])
        self.layers = range(len(self.channels) - 1)
        self.matrices = tuple(f"kernel {j}" for j in self.layers)
        pixels = data.x[:: max(1, len(data.x) // 1000)].astype(np.float64)
        pixels = np.append(pixels[np.isfinite(pixels)], np.float64(0))
        self.center, self.scale = float(pixels.mean()), float(pixels.std()) or 1.0
        self.warps = self._draw_warps(settings["augment"], settings["mirror"])
        height, width, _ = self.shape
        down, across = ((2 * np.arange(side) + 1) / side - 1 for side in (height, width))
        grid = np.stack(np.broadcast_arrays(across, down[:, np.newaxis], 1.0), axis=-1)
        self.grid = self.tensor(grid.reshape(-1, 3))

    def _draw_warps(self, strength: float, mirror: bool) -> Tensor | None:
        if not strength and not mirror:
            return None
        across, down, turn, zoom = strength * self.random.uniform(-1, 1, (4, NOISE))
        cosine, sine = (np.exp(ZOOM * zoom) * wave(TURN * turn) for wave in (np.cos, np.sin))
        side = np.where(mirror & (np.arange(NOISE) % 2 == 1), -1.0, 1.0)
        warps = [[side * cosine, side * sine], [-sine, cosine], [SHIFT * across, SHIFT * down]]
        return self.tensor(np.ascontiguousarray(np.moveaxis(np.array(warps), 2, 0)))

    def inputs(self, x: Matrix) -> Floats:
        return standardise(x, self.center, self.scale)

    def start(self) -> Weights:
        weights = {}
        for j, (before, after) in enumerate(pairwise(self.channels)):
            weights[f"kernel {j}"] = self.normal(after, before, 3, 3, scale=(9 * before) ** -0.5)
            weights[f"bias {j}"] = self.normal(after, scale=0)
        pools = self.layers[-1]
        flat = (self.shape[0] >> pools) * (self.shape[1] >> pools) * self.channels[-1]
        weights["head bias"] = bias = self.tensor(starting_scores(self.data))
        weights["head"] = self.normal(flat, len(bias), scale=0.1)
        return weights

    def _images(self, x: Tensor) -> Tensor:
        return x.view(len(x), *self.shape).permute(0, 3, 1, 2)

    def _convolve(self, maps: Tensor, weights: Weights, layer: int) -> Tensor:
        kernel = weights[f"kernel {layer}"].to(maps.dtype, memory_format=torch.channels_last)
        maps = functional.conv2d(maps, kernel, padding=1)
        return maps if layer == self.layers[-1] else functional.max_pool2d(maps, 2)

    def learn(self, weights: Weights, x: Tensor, noise: Tensor) -> Tensor:
        maps = self._images(x)
        if self.warps is not None:
            grid = (self.grid @ self.warps[noise]).view(len(maps), *self.shape[:2], 2)
            maps = functional.grid_sample(maps, grid, padding_mode="border", align_corners=False)
        maps = maps.to(self.dtype, memory_format=torch.channels_last)
        for j in self.layers:
            maps, bias = self._convolve(maps, weights, j), weights[f"bias {j}"]
            ones = torch.ones_like(bias)
            maps = functional.batch_norm(maps, None, None, ones, bias, True, eps=EPSILON).relu()
        flat = maps.permute(0, 2, 3, 1).flatten(1).float()
        return flat @ _scaled_head(weights) + weights["head bias"]

    def settle(self, weights: Weights, x: Tensor) -> Weights:
        """Batch normalisation is measured for the averaged weights, and folded into them."""
        settled = {"head": _scaled_head(weights), "head bias": weights["head bias"]}
        maps = self._images(x)
        for j in self.layers:
            maps = self._convolve(maps, weights, j)
            variance, mean = torch.var_mean(maps, dim=(0, 2, 3), correction=0)
            factor = (variance + EPSILON).rsqrt()
            settled[f"kernel {j}"] = weights[f"kernel {j}"] * factor[:, None, None, None]
            settled[f"bias {j}"] = bias = weights[f"bias {j}"] - mean * factor
            maps = (maps * factor[:, None, None] + bias[:, None, None]).relu()
        return settled

    def score(self, weights: Weights, x: Tensor) -> Tensor:
        maps = self._images(x)
        for j in self.layers:
            maps = (self._convolve(maps, weights, j) + weights[f"bias {j}"][:, None, None]).relu()
        return maps.permute(0, 2, 3, 1).flatten(1) @ weights["head"] + weights["head bias"]

    def export(self, weights: Weights, outputs: OutputHead) -> ConvNetwork:
        def with_bias(matrix: Tensor, bias: str) -> Floats:
            return to_array(torch.vstack([matrix, weights[bias]]))

        kernels = tuple(
            with_bias(weights[f"kernel {j}"].permute(2, 3, 1, 0).flatten(0, 2), f"bias {j}")
            for j in self.layers
        )
        head = with_bias(weights["head"], "head bias")
        return ConvNetwork(self.shape, self.center, self.scale, kernels, head, outputs)


def _scaled_head(weights: Weights) -> Tensor:
    """Adam moves every weight alike, so a wide layer must be damped to learn at the same pace."""
    scaled: Tensor = weights["head"] * len(weights["head"]) ** -0.5
    return scaled


class TunedNet(Net):
    """A pretrained model's last block under a new linear head.

    The block keeps its pretrained batch statistics. What is learnt is the change to it.
    """

    def __init__(self, data: FoldData, device: str) -> None:
        super().__init__(data, device)
        self.model, self.checksum = data.shape.backbone
        backbone = load_backbone(self.model, self.checksum)
        assert backbone.tail is not None
        self.tail, self.shape = backbone.tail.copy_to(device), backbone.trunk_shape
        self.pretrained: Weights = dict(self.tail.layers.named_parameters())
        self.paces = {
            name: GENTLENESS * float(weight.square().mean().sqrt())
            for name, weight in self.pretrained.items()
        }
        sample = self.tensor(self.inputs(data.x[:: max(1, len(data.x) // 64)]))
        embeddings = self._embed(self.pretrained, sample)
        self.center = embeddings.mean(dim=0)
        self.scale = float((embeddings - self.center).square().sum(dim=1).mean().sqrt()) or 1.0

    def inputs(self, x: Matrix) -> Floats:
        filled: Floats = np.nan_to_num(x)
        return filled

    def start(self) -> Weights:
        weights = {name: torch.zeros_like(w) for name, w in self.pretrained.items()}
        weights["head bias"] = bias = self.tensor(starting_scores(self.data))
        weights["head"] = self.normal(len(self.center), len(bias), scale=0)
        return weights

    def _embed(self, block: Weights, x: Tensor) -> Tensor:
        hidden = torch.func.functional_call(self.tail.layers, block, x.view(len(x), *self.shape))
        embeddings: Tensor = self.tail.pool(hidden).float()
        return embeddings

    def learn(self, weights: Weights, x: Tensor, noise: Tensor) -> Tensor:
        block = {
            name: torch.add(weight, weights[name], alpha=self.paces[name])
            for name, weight in self.pretrained.items()
        }
        is_mixed = self.dtype != torch.float32
        with torch.autocast(self.device, torch.bfloat16, enabled=is_mixed, cache_enabled=False):
            embeddings = self._embed(block, x)
        return (embeddings - self.center) / self.scale @ weights["head"] + weights["head bias"]

    def settle(self, weights: Weights, x: Tensor) -> Weights:
        """Small changes lose nothing in half precision, which halves the model file."""
        changes = {name: (weights[name] * pace).half() for name, pace in self.paces.items()}
        head = weights["head"] / self.scale
        return {**changes, "head": torch.vstack([head, weights["head bias"] - self.center @ head])}

    def score(self, weights: Weights, x: Tensor) -> Tensor:
        block = {name: weight + weights[name] for name, weight in self.pretrained.items()}
        return self._embed(block, x) @ weights["head"][:-1] + weights["head"][-1]

    def export(self, weights: Weights, outputs: OutputHead) -> FineTuned:
        changes = {name: to_array(weights[name]) for name in self.pretrained}
        return FineTuned(self.model, self.checksum, changes, to_array(weights["head"]), outputs)
