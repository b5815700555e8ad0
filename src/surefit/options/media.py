"""Options for columns of text and images."""

import re
from dataclasses import dataclass
from typing import Any

from surefit.options.fields import option, text, whole


def _image_shape(value: Any) -> tuple[int, ...]:
    try:
        sides = re.split(r"[x×,]", value.lower()) if isinstance(value, str) else list(value)
        shape = tuple(map(whole(1), sides))
    except (ValueError, TypeError):
        shape = ()
    if len(shape) not in (2, 3):
        raise ValueError("Give height and width, and channels if several: 28x28 or 32x32x3.")
    return (*shape, 1)[:3]


@dataclass(frozen=True)
class MediaOptions:
    """Nothing is downloaded unless a pretrained model is named here."""

    text_model: str | None = option(
        None,
        text,
        "NAME",
        "A sentence model in ONNX form to embed text columns with: a name on the Hugging Face "
        "hub, such as Xenova/all-MiniLM-L6-v2, or a folder.",
    )
    image_model: str | None = option(
        None,
        text,
        "NAME",
        "A timm model to embed image columns with: a name on the Hugging Face hub, such as "
        "timm/resnet18.a1_in1k, or a folder.",
    )
    image_shape: tuple[int, ...] = option(
        (),
        _image_shape,
        "HxW[xC]",
        "The image that the pixel columns form, row by row, or the size at which convnet sees "
        "image files. A square grey image is recognised without it.",
    )
