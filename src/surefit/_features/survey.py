"""The facts about a table's columns from which methods are picked and costed."""

from collections import Counter
from collections.abc import Sequence
from math import prod
from typing import Any

import numpy as np

from surefit._features import lists
from surefit._features.backbone import backbone_files
from surefit._features.base import (
    sample_of,
    whole_numbers,
)
from surefit._features.categories import MOST_INDICATORS
from surefit._features.pixel_grid import locate_pixels, recognise_square
from surefit._features.pretrained import (
    EMBEDDING,
    PIXELS,
    THUMBNAIL,
    TRUNK,
    block_key,
    checksum,
    recorded_name,
)
from surefit._features.summaries import families
from surefit._features.target_coding import (
    SECONDS_PER_DAY,
    looks_like_code,
    repeating_whole_numbers,
)
from surefit._features.text import mean_length
from surefit._options.groups import MediaOptions
from surefit._schema.columns import TEXT_KINDS, Column, Rows
from surefit._utils.arrays import Floats

_DATE_WIDTH, _TEXT_WIDTH = 12, 30


def survey(
    columns: Sequence[Column], rows: Rows, media: MediaOptions | None = None
) -> dict[str, Any]:
    """The fields of `ProblemShape` that do not depend on the target."""
    kinds = Counter(column.kind for column in columns)
    levels = [len(column.levels) for column in columns if column.kind == "category"]
    numbers = whole_numbers([j for j, column in enumerate(columns) if column.kind == "number"])
    values = rows.values[sample_of(len(rows), 20_000)]
    has_gaps = np.isnan(np.minimum.reduce(rows.values, axis=0, initial=0.0))
    has_gaps &= np.array([column.kind not in TEXT_KINDS for column in columns], dtype=bool)
    whole = repeating_whole_numbers(values, numbers)
    dates = whole_numbers([j for j, column in enumerate(columns) if column.kind == "date"])
    moments = repeating_whole_numbers(values, dates, SECONDS_PER_DAY)
    width = (
        len(numbers) + has_gaps.sum() + _DATE_WIDTH * kinds["date"] + _TEXT_WIDTH * kinds["text"]
    )
    for column in (column for column in columns if column.kind == "image"):
        width += prod(_block(rows, EMBEDDING, column) or _block(rows, THUMBNAIL, column))
    listed = [(c, rows.texts[c.name]) for c in columns if c.kind in ("tags", "vector")]
    sparse = [c.spelling.length for c, cells in listed if lists.is_sparse(cells)]
    entries = sum(c.spelling.length for c, _ in listed) - sum(sparse)
    tags = sum(len(lists.common_tags(cells[:5000], 1)) for c, cells in listed if c.kind == "tags")
    added = entries + tags + sum(min(length, lists.MOST_ENTRIES) for length in sparse)
    return {
        "columns": max(len(columns), len(columns) + added - len(listed)),
        "width": max(1, int(width) + added + sum(map(_indicators, levels))),
        "numbers": kinds["number"] + entries,
        "families": len(families([column.name for column in columns], numbers)),
        "categories": kinds["category"],
        "dates": kinds["date"],
        # A sparse vector suits the methods that text does, and costs about as much.
        "texts": kinds["text"] + len(sparse),
        "text_length": sum(mean_length(rows.texts[c.name]) for c in columns if c.kind == "text"),
        "images": kinds["image"],
        "codes": sum(looks_like_code(values[:, j], columns[j].name) for j in whole) + len(moments),
        "most_levels": max(levels, default=0),
        "has_missing": bool(has_gaps.any()),
        "has_embeddings": any(_block(rows, EMBEDDING, c) for c in columns if c.kind == "text"),
        "pixels": _pixels(columns, rows, values, media or MediaOptions()),
        **_backbone(columns, rows, media or MediaOptions()),
    }


def _block(rows: Rows, content: str, column: Column) -> tuple[int, ...]:
    """The shape of one row of a block; empty where there is no such block."""
    block = rows.blocks.get(block_key(content, column.name))
    return () if block is None else block.shape[1:]


def _pixels(
    columns: Sequence[Column], rows: Rows, values: Floats, media: MediaOptions
) -> tuple[int, ...]:
    for column in columns:
        if column.kind == "image":
            return _block(rows, PIXELS, column)
    if media.image_shape:
        locate_pixels(columns, media.image_shape)
        return media.image_shape
    return recognise_square(columns, values)


def _backbone(columns: Sequence[Column], rows: Rows, media: MediaOptions) -> dict[str, Any]:
    """The pretrained image model, where its last block can be fine-tuned."""
    trunks = [_block(rows, TRUNK, column) for column in columns if column.kind == "image"]
    if not (media.image_model and trunks and trunks[0]):
        return {}
    model = recorded_name("image_model", media.image_model)
    return {"backbone": (model, checksum(backbone_files(model))), "trunk": prod(trunks[0])}


def _indicators(levels: int) -> int:
    if levels > MOST_INDICATORS:
        return MOST_INDICATORS // 2 + 2
    return levels if levels > 2 else 1
