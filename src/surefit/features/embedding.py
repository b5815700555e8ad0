"""What is computed once per row, before any fold: embeddings and the pixels of image files."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

from surefit.arrays import Values
from surefit.options.media import Media
from surefit.tables.columns import Column
from surefit.tables.rows import Rows


class Embedder(ABC):
    @abstractmethod
    def blocks(self, rows: Rows) -> dict[str, Values]: ...


def plan_embedders(columns: Sequence[Column], media: Media) -> tuple[Embedder, ...]:
    return ()


def embed(rows: Rows, columns: Sequence[Column], embedders: Sequence[Embedder]) -> Rows:
    return rows
