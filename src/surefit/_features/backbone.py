"""A pretrained timm model: its embedding of an image, and its last block, for fine-tuning."""

import copy
import os
import sys
from dataclasses import dataclass
from functools import cache, lru_cache
from importlib import import_module
from pathlib import Path
from typing import Any

from surefit._features.pretrained import EMBEDDING, TRUNK, fetch, need_extra, verify
from surefit._utils.arrays import Floats
from surefit._utils.errors import SurefitError

# The input of the last block is kept for every image, unless it has more values than this.
MOST_TRUNK = 60_000


@dataclass(frozen=True)
class BackboneTail:
    """From the trunk's output to the embedding: `layers`, then the pooling of `model`."""

    layers: Any
    model: Any

    def pool(self, hidden: Any) -> Any:
        return self.model.forward_head(hidden, pre_logits=True)

    def copy_to(self, *where: Any) -> "BackboneTail":
        """A copy on another device or of another type."""
        tail = copy.deepcopy(self)
        tail.model.to(*where)
        return tail


class Backbone:
    def __init__(self, folder: Path) -> None:
        import torch

        timm = import_timm()
        model = timm.create_model(f"local-dir:{folder}", pretrained=True, num_classes=0)
        self.model = model.eval().requires_grad_(False)
        config = timm.data.resolve_model_data_config(model)
        self.prepare = timm.data.create_transform(**config)
        probe = torch.rand(1, *config["input_size"], generator=torch.Generator().manual_seed(0))
        embedding = model(probe)
        self.width: int = embedding.shape[1]
        self.trunk, self.tail, self.trunk_shape = _split(model, probe, embedding)

    def embed(self, image: Any) -> dict[str, Floats]:
        """One image at a time: in a batch, other rows would change the rounding."""
        x = self.prepare(image)[None]
        if self.tail is None:
            return {EMBEDDING: self.model(x)[0].numpy()}
        trunk = self.trunk.forward_features(x)
        embedding = self.tail.pool(self.tail.layers(trunk))
        return {EMBEDDING: embedding[0].numpy(), TRUNK: trunk[0].clamp(-6e4, 6e4).numpy()}


def _split(
    model: Any, probe: Any, embedding: Any
) -> tuple[Any, BackboneTail | None, tuple[int, ...]]:
    """The model without its last block, the rest of it, and the shape that passes between them.

    Architectures differ, so each guess at the cut is checked against the whole model's output.
    """
    import torch
    from torch import nn

    children = list(model.named_children())
    stacks = [j for j, (_, child) in enumerate(children) if isinstance(child, nn.Sequential)]
    for stack in reversed(stacks):
        path, block = children[stack]
        while isinstance(block, nn.Sequential) and len(block):
            name, block = list(block.named_children())[-1]
            path = f"{path}.{name}"
        for end in range(stack + 1, len(children) + 1):
            paths = [path, *(name for name, _ in children[stack + 1 : end])]
            front = copy.deepcopy(model, {id(weight): weight for weight in model.parameters()})
            for cut in paths:
                front.set_submodule(cut, nn.Identity())
            tail = BackboneTail(nn.Sequential(*map(model.get_submodule, paths)), model)
            try:
                trunk = front.forward_features(probe)
                agrees = torch.allclose(tail.pool(tail.layers(trunk)), embedding, atol=1e-4)
            except (RuntimeError, TypeError, ValueError, IndexError, AttributeError):
                continue
            if agrees and trunk.numel() <= MOST_TRUNK and any(True for _ in block.parameters()):
                return front, tail, tuple(trunk.shape[1:])
    return None, None, ()


def backbone_files(model: str) -> list[Path]:
    need_extra("neural", "A pretrained image model", "torch", "timm", "PIL")
    return [fetch(model, ["config.json"]), fetch(model, ["model.safetensors"])]


@lru_cache(maxsize=2)
def load_backbone(model: str, digest: str) -> Backbone:
    files = backbone_files(model)
    verify(model, files, digest)
    try:
        return Backbone(files[0].parent)
    except SurefitError:
        raise
    # timm's and safetensors' errors have no common base.
    except Exception as error:
        raise SurefitError(
            f'"{model}" cannot be run as a timm model ({type(error).__name__}: '
            f"{str(error)[:200]}). Give one such as timm/resnet18.a1_in1k."
        ) from None


@cache
def import_timm() -> Any:
    """timm imports torchvision, but uses none of its compiled operators.

    Those do not load where torchvision was built for CUDA and PyTorch for the CPU. The import then
    fails on describing two of them, unless they have been declared.
    """
    import torch

    try:
        import_module("torchvision")
    except RuntimeError as error:
        if "torchvision::nms" not in str(error):
            raise
        schema = "(Tensor dets, Tensor scores, float iou_threshold) -> Tensor"
        for name in ("nms", "qnms"):
            torch.library.define(f"torchvision::{name}", schema)
    if sys.platform != "win32":
        # OpenMP's threads do not survive a fork, and a child would wait for them for ever.
        os.register_at_fork(after_in_child=lambda: torch.set_num_threads(1))
    import_module("timm.data")
    return import_module("timm")
