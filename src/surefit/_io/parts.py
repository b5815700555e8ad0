"""A folder or a glob of files as one table."""

import dataclasses
import glob
import os
import re
from collections.abc import Callable, Collection, Generator, Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from itertools import chain
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import polars as pl

from surefit._io.chunks import Chunks
from surefit._io.column_names import match_names
from surefit._utils.errors import SurefitError, quoted

_PART = re.compile(r".*\.(csv|tsv|parquet|pq|arrow|jsonl|ndjson)(\.(gz|bz2|xz))?", re.IGNORECASE)
_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"

Opener = Callable[[Path, Collection[str]], AbstractContextManager[Chunks]]


def parts_root(source: Any) -> Path | None:
    """The folder that a source's parts lie under, unless the source is a single file."""
    if not isinstance(source, str | os.PathLike) or "\n" in str(source):
        return None
    path = Path(os.path.expanduser(source))
    if os.path.exists(path) or not glob.has_magic(str(path)):
        return path if os.fspath(source) and os.path.isdir(path) else None
    return next(parent for parent in path.parents if not glob.has_magic(str(parent)))


@contextmanager
def open_parts(
    source: Any, root: Path, expected: Collection[str], opener: Opener
) -> Iterator[Chunks]:
    with closing(_pieces(_files(source, root), root, expected, opener)) as pieces:
        chunks, first = next(pieces)
        yield dataclasses.replace(chunks, frames=chain([first], (frame for _, frame in pieces)))


def _files(source: Any, root: Path) -> list[Path]:
    """In the order that people count in, without what Spark and the like leave beside them."""
    if root == Path(given := os.path.expanduser(source)):
        found = [path for path in root.rglob("*") if _PART.fullmatch(path.name)]
    else:
        found = list(map(Path, glob.glob(given, recursive=True)))
    files = [
        path
        for path in found
        if path.is_file() and path.stat().st_size
        if not any(part.startswith((".", "_")) for part in path.relative_to(root).parts)
    ]
    if not files:
        raise SurefitError(f"There is no CSV or Parquet file at {given}. Check the path.")
    return sorted(files, key=lambda path: re.sub(r"\d+", lambda n: n[0].zfill(20), str(path)))


def _pieces(
    files: list[Path], root: Path, expected: Collection[str], opener: Opener
) -> Generator[tuple[Chunks, pl.DataFrame], None, None]:
    names: list[str] = []
    for path in files:
        part = path.relative_to(root)
        # A folder such as year=2024 stands for a column.
        keys = dict(unquote(name).split("=", 1) for name in part.parent.parts if "=" in name)
        try:
            with opener(path, [name for name in names or expected if name not in keys]) as chunks:
                for frame in chunks.frames:
                    frame = frame.with_columns(
                        pl.lit(None if value == _HIVE_NULL else value, pl.String).alias(key)
                        for key, value in keys.items()
                        if key not in frame.columns
                    )
                    names = names or frame.columns
                    yield chunks, _under(names, frame, files[0].name)
        except SurefitError as error:
            raise SurefitError(f'In the part "{part}": {error}') from None


def _under(names: list[str], frame: pl.DataFrame, first: str) -> pl.DataFrame:
    found = match_names(names, frame.columns)
    if odd := sorted({*names} - {*found} | {*frame.columns} - {*found.values()}):
        raise SurefitError(
            f'it differs from "{first}" in the columns {quoted(odd)}. Give only the parts of one '
            'table, with a pattern such as "data/train-*.csv".'
        )
    return pl.DataFrame([frame.get_column(found[name]).alias(name) for name in names])
