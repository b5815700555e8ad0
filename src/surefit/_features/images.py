"""Images as features: pixels, thumbnails and, given a pretrained model, embeddings."""

import copy
import os
import re
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from importlib import import_module
from math import isqrt, prod
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from surefit._features.base import (
    Feature,
    FeatureSource,
    require_aligned,
    require_positions,
    whole_numbers,
)
from surefit._features.pretrained import (
    EMBEDDING,
    PIXELS,
    THUMBNAIL,
    TRUNK,
    Embedder,
    checksum,
    fetch,
    need_extra,
    recorded_name,
    verify,
)
from surefit._schema.columns import Column, Rows
from surefit._storage.codec import require, storable
from surefit._utils.arrays import Floats, Ints, Values
from surefit._utils.errors import SurefitError, quoted, warn

if TYPE_CHECKING:
    from PIL.Image import Image

# The input of the last block is kept for every image, unless it has more values than this.
MOST_TRUNK = 60_000
USUAL_SHAPE = (32, 32, 3)
THUMBNAIL_SIDE = 8
MOST_SIDE = 1024
# Pillow can hand some other formats, such as PostScript, to outside programs.
FORMATS = ("JPEG", "PNG", "BMP", "GIF", "TIFF", "WEBP", "PPM")
LEAST_SIDE = 8
_NUMBERED = re.compile(r"(\D*)(\d{1,6})(?:\D+(\d{1,6}))?\D*")


# A pretrained timm model: its embedding of an image, and its last block, for fine-tuning.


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


# Image files as pixels, thumbnails and, given a pretrained model, embeddings.


@storable("image_embedder", eq=True)
class ImageEmbedder(Embedder):
    """A missing or unreadable image gives NaN in every block."""

    column: str
    # Height, width and channels of the pixels that convnet sees.
    shape: tuple[int, ...]
    model: str | None = None
    checksum: str = ""

    def blocks(self, strings: Values) -> dict[str, Values]:
        need_extra("neural", f'The image column "{self.column}"', "PIL")
        backbone = load_backbone(self.model, self.checksum) if self.model else None
        small = (THUMBNAIL_SIDE, THUMBNAIL_SIDE, self.shape[2])
        blocks = {
            # Half precision holds 0 to 255 exactly, and has a NaN.
            PIXELS: np.full((len(strings), *self.shape), np.nan, np.float16),
            THUMBNAIL: np.full((len(strings), *small), np.nan, np.float16),
        }
        if backbone:
            blocks[EMBEDDING] = np.full((len(strings), backbone.width), np.nan, np.float32)
            if backbone.trunk_shape:
                blocks[TRUNK] = np.full((len(strings), *backbone.trunk_shape), np.nan, np.float16)
        unreadable = []
        for row, path in enumerate(strings.tolist()):
            image = None if path is None else read_image(path)
            if image is not None:
                found = {PIXELS: pixels_of(image, self.shape), THUMBNAIL: pixels_of(image, small)}
                for content, values in (
                    found | (backbone.embed(image) if backbone else {})
                ).items():
                    blocks[content][row] = values
            elif path is not None:
                unreadable.append(path)
        if unreadable:
            warn(
                f'{len(unreadable):,} of {len(strings):,} images in "{self.column}" cannot be read '
                f"and count as missing: {quoted(unreadable, most=5)}. A relative path is taken "
                "from the working folder."
            )
        return blocks

    def check(self) -> None:
        require(_is_possible(self.shape), "an image's shape is impossible")


def _is_possible(shape: Sequence[int]) -> bool:
    return len(shape) == 3 and 0 < min(shape) <= max(shape) <= MOST_SIDE and shape[2] in (1, 3)


def plan_images(
    columns: Sequence[str], model: str | None, shape: tuple[int, ...]
) -> list[ImageEmbedder]:
    if not columns:
        return []
    if shape and not _is_possible(shape):
        raise SurefitError(
            f"For image files, image_shape takes sides up to {MOST_SIDE}, and 1 channel (grey) or "
            "3 (colour), such as 64x64x3."
        )
    digest = ""
    if model:
        model = recorded_name("image_model", model)
        digest = checksum(backbone_files(model))
        load_backbone(model, digest)
    return [ImageEmbedder(column, shape or USUAL_SHAPE, model, digest) for column in columns]


def read_image(path: str) -> "Image | None":
    """Upright, in colour, and on white where it was transparent."""
    from PIL import Image, ImageOps

    try:
        if not Path(path).is_file():
            return None
        with Image.open(path, formats=FORMATS) as opened:
            # A large JPEG decodes several times faster at a fraction of its size.
            opened.draft("RGB", (MOST_SIDE // 2, MOST_SIDE // 2))
            image = ImageOps.exif_transpose(opened)
            if image.mode.startswith("I"):
                # Converting would turn all above 255 of 65,535 to white.
                image = Image.fromarray((np.asarray(image) >> 8).clip(0, 255).astype(np.uint8))
            if image.has_transparency_data:
                white = Image.new("RGBA", image.size, "white")
                image = Image.alpha_composite(white, image.convert("RGBA"))
            return image.convert("RGB")
    # Decoders fail in many ways on a damaged file.
    except Exception:
        return None


def pixels_of(image: "Image", shape: Sequence[int]) -> Values:
    from PIL.Image import Resampling

    resized = image.resize((shape[1], shape[0]), Resampling.BILINEAR)
    return np.asarray(resized.convert("L") if shape[2] == 1 else resized).reshape(shape)


# Images as features: the grid that number columns form, or the pixels of image files.


@storable("pixel_grid")
class PixelGrid(FeatureSource):
    """Number columns at their `places` in an image of `size` values. Other places hold `blank`."""

    columns: Ints
    places: Ints
    size: int
    blank: float

    def apply(self, rows: Rows) -> Floats:
        x = np.full((len(rows), self.size), self.blank)
        values = rows.values.take(self.columns, axis=1)
        x[:, self.places] = np.where(np.isfinite(values), values, self.blank)
        return x

    def describe(self, names: Sequence[str]) -> list[Feature]:
        features = [Feature("(constant pixel)", ())] * self.size
        for column, place in zip(self.columns.tolist(), self.places.tolist(), strict=True):
            features[place] = Feature(names[column], (column,), increasing=True)
        return features

    def check(self) -> None:
        require_positions(self.columns)
        require_positions(self.places, self.size)
        require_aligned(self.columns, self.places)
        require(self.size <= 2**24, "an image is too large")


def fit_pixel_grid(columns: Sequence[Column], values: Floats, shape: Sequence[int]) -> PixelGrid:
    positions, places = locate_pixels(columns, shape)
    pixels = values[:200, positions]
    levels, counts = np.unique(pixels[np.isfinite(pixels)], return_counts=True)
    background = float(levels[counts.argmax()]) if len(levels) else 0.0
    return PixelGrid(positions, places, prod(shape), background)


def locate_pixels(columns: Sequence[Column], shape: Sequence[int]) -> tuple[Ints, Ints]:
    """The pixel columns, and each one's place in the image.

    Constant columns, such as a blank border, have been left out by now. Numbers in the names of
    the rest show where the holes are.
    """
    positions, numbers = _numbered(columns)
    height, width, channels = shape
    if numbers.shape[1] == 2 and channels == 1:
        spot = numbers - (numbers.max(axis=0) >= (height, width)) * numbers.min(axis=0)
        fits = (spot < (height, width)).all()
        places = spot @ (width, 1)
    else:
        places = numbers[:, 0] - (numbers[:, 0].max(initial=0) >= prod(shape))
        fits = numbers.shape[1] == 1 and ((places >= 0) & (places < prod(shape))).all()
    if fits and 3 * len(places) >= prod(shape):
        return positions, places
    every = whole_numbers([j for j, column in enumerate(columns) if column.kind == "number"])
    if len(every) != prod(shape):
        raise SurefitError(
            f"image_shape {'x'.join(map(str, shape))} has {prod(shape):,} values, but the table "
            f"has {len(every):,} number columns that vary. Number the pixel columns in order "
            '("pixel0", "pixel1", ...), leave other numbers out with ignore, or correct the shape.'
        )
    return every, np.arange(len(every))


def recognise_square(columns: Sequence[Column], values: Floats) -> tuple[int, ...]:
    """The shape of the grey square that numbered columns form; empty where they form none.

    In an image a pixel resembles the one beside it and, about as much, the one below it. In a
    spectrum or a series it resembles only those near it in the row.
    """
    positions, numbers = _numbered(columns)
    if len(positions) < LEAST_SIDE**2 * 0.7:
        return ()
    last = int(numbers.max())
    least = last if numbers.shape[1] == 2 else isqrt(last - 1) + 1
    x = np.nan_to_num(values[:500, positions], posinf=0.0, neginf=0.0).clip(-1e100, 1e100)
    x -= x.mean(axis=0)
    likeness = {}
    for side in range(max(least, LEAST_SIDE), least + 4):
        try:
            located, places = locate_pixels(columns, (side, side, 1))
        except SurefitError:
            continue
        if len(located) != len(positions):
            continue
        grid = np.zeros((len(x), side * side))
        grid[:, places] = x
        lags = (1, side // 2, side)
        beside, far, below = (np.sum(grid[:, lag:] * grid[:, :-lag]) for lag in lags)
        total = np.sum(x * x) or 1.0
        if min(beside, below) > max(0.25 * total, far + 0.03 * total):
            likeness[side] = below / total
    best = max(likeness, key=lambda side: round(likeness[side], 6), default=0)
    return (best, best, 1) if best else ()


def _numbered(columns: Sequence[Column]) -> tuple[Ints, Ints]:
    """The largest family of number columns named like "pixel7" or "2x5", and those numbers."""
    families: dict[tuple[str, int], dict[tuple[int, ...], int]] = {}
    for position, column in enumerate(columns):
        if column.kind == "number" and (match := _NUMBERED.fullmatch(column.name)):
            numbers = tuple(int(number) for number in match.groups()[1:] if number)
            families.setdefault((match[1], len(numbers)), {})[numbers] = position
    family = max(families.values(), key=len, default={})
    found = whole_numbers(list(family)) if family else np.empty((0, 1), np.int64)
    return whole_numbers(list(family.values())), found
