"""Columns that hold the paths of images."""

import os
from collections.abc import Sequence
from pathlib import Path

_SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".gif", ".tif", ".tiff", ".webp")


def are_image_paths(cells: Sequence[str]) -> bool:
    paths = sum(cell.lower().endswith(_SUFFIXES) and "://" not in cell for cell in cells)
    return paths > 0.8 * len(cells)


def located(path: str, folder: Path | None) -> str:
    """A relative path is looked for beside the table's file first, then in the working folder."""
    if folder is not None and os.path.exists(beside := os.path.join(folder, path)):
        return beside
    return os.path.abspath(path) if os.path.exists(path) else path
