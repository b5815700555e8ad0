"""Features from what was computed once per row: embeddings and the pixels of image files."""

from collections.abc import Sequence

import numpy as np

from surefit.arrays import Floats
from surefit.codec import require, storable
from surefit.features.parts import FeatureSource
from surefit.features.recipe import Feature
from surefit.tables.rows import Rows

# What a block holds. Its key in `Rows.blocks` is this, a colon and the column's name.
EMBEDDING, PIXELS, THUMBNAIL, TRUNK = "embedding", "pixels", "thumbnail", "trunk"


def block_key(content: str, name: str) -> str:
    return f"{content}:{name}"


@storable("block")
class Block(FeatureSource):
    """One of `Rows.blocks`, flattened."""

    column: int
    key: str
    width: int

    def apply(self, rows: Rows) -> Floats:
        return rows.blocks[self.key].reshape(len(rows), self.width).astype(np.float64)

    def describe(self, names: Sequence[str]) -> list[Feature]:
        start, sources = f"{names[self.column]}: {self.key.partition(':')[0]}", (self.column,)
        return [Feature(f"{start} {j + 1}", sources, linear=False) for j in range(self.width)]

    def check(self) -> None:
        require(self.column >= 0 and 0 < self.width <= 2**24, "bad block")


def find_block(rows: Rows, column: int, name: str, *contents: str) -> Block | None:
    """The first of these contents that the rows have for a column."""
    for key in (block_key(content, name) for content in contents):
        if key in rows.blocks:
            return Block(column, key, int(np.prod(rows.blocks[key].shape[1:])))
    return None
