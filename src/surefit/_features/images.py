"""Image files as pixels, thumbnails and, given a pretrained model, embeddings."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from surefit._features.backbone import backbone_files, load_backbone
from surefit._features.pretrained import (
    EMBEDDING,
    PIXELS,
    THUMBNAIL,
    TRUNK,
    Embedder,
    checksum,
    need_extra,
    recorded_name,
)
from surefit._storage.codec import require, storable
from surefit._utils.arrays import Values
from surefit._utils.errors import SurefitError, quoted, warn

if TYPE_CHECKING:
    from PIL.Image import Image

USUAL_SHAPE = (32, 32, 3)
THUMBNAIL_SIDE = 8
MOST_SIDE = 1024
# Pillow can hand some other formats, such as PostScript, to outside programs.
FORMATS = ("JPEG", "PNG", "BMP", "GIF", "TIFF", "WEBP", "PPM")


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
