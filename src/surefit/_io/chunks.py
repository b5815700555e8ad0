"""Chunks, the one form in which every format hands over its rows, and their joining."""

from collections import defaultdict
from collections.abc import Generator, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import chain

import numpy as np
import polars as pl

from surefit._utils.arrays import Floats, Ints

_FEWEST_ROWS = 100


@dataclass(frozen=True)
class Chunks:
    """A table as one or more frames, whose text is not yet read as numbers or dates.

    `delimiter` is set for delimited text only. `named` is false where the source gave no column
    names. `categories` are the columns that the source itself declares to be categories. `typed`
    is true where the source has column types, so that text in it is text by the user's choice.
    `percents` are the columns of fractions that a workbook shows as percentages.
    """

    frames: Iterator[pl.DataFrame]
    delimiter: str | None = None
    named: bool = True
    categories: frozenset[str] = frozenset()
    typed: bool = False
    percents: frozenset[str] = frozenset()


def read_ahead(frames: Iterator[pl.DataFrame]) -> Generator[pl.DataFrame, None, None]:
    """The same frames, each read in a second thread while the caller works on the one before."""
    with ThreadPoolExecutor(1) as thread:
        frame = next(frames, None)
        while frame is not None:
            following = thread.submit(next, frames, None)
            yield frame
            frame = following.result()


def text_frame(rows: Sequence[Sequence[str | None]], names: Sequence[str]) -> pl.DataFrame:
    """Rows of equal width as a frame of text, with None for the empty cells."""
    cells = [[cell or None for cell in row] for row in rows]
    return pl.DataFrame(cells, schema=dict.fromkeys(names, pl.String), orient="row")


def gather(
    chunks: Iterable[pl.DataFrame], memory: int | None
) -> tuple[pl.DataFrame, Ints | None, int]:
    """The frame, the positions of its rows if it is a sample, and how many rows there were.

    Every row draws a lot, and those below a cut are kept. The cut falls as memory fills, so each
    row has the same chance wherever it stands in the file.
    """
    frames: list[pl.DataFrame] = []
    kept: list[tuple[Ints, Floats]] = []
    generator, cut, rows, size = np.random.default_rng(0), 1.0, 0, 0
    for chunk in chunks:
        first, rows = rows, rows + chunk.height
        if memory is None:
            frames.append(chunk)
            continue
        lots = generator.random(chunk.height)
        frames.append(chunk)
        kept.append((np.arange(first, rows), lots))
        _thin(frames, kept, cut, start=len(frames) - 1)
        size += _size(frames[-1])
        while size > memory and sum(frame.height for frame in frames) > _FEWEST_ROWS:
            cut *= 0.85
            _thin(frames, kept, cut, start=0)
            size = sum(map(_size, frames))
    return _stacked(frames), np.concatenate([p for p, _ in kept]) if cut < 1 else None, rows


def _size(frame: pl.DataFrame) -> int:
    """Each value becomes a float64 later; text also has a 16-byte handle for each cell."""
    texts = [series for series in frame if series.dtype == pl.String]
    characters = sum(int(series.str.len_bytes().sum()) for series in texts)
    return frame.height * 8 * (frame.width + len(texts)) + characters


def _thin(
    frames: list[pl.DataFrame], kept: list[tuple[Ints, Floats]], cut: float, start: int
) -> None:
    for i in range(start, len(frames)):
        positions, lots = kept[i]
        if not (keep := lots < cut).all():
            frames[i], kept[i] = _detached(frames[i].filter(keep)), (positions[keep], lots[keep])


def _detached(frame: pl.DataFrame) -> pl.DataFrame:
    """Filtered text still points into the whole chunk's buffers, unless it is built anew."""
    return pl.DataFrame([series + "" if series.dtype == pl.String else series for series in frame])


def _stacked(frames: list[pl.DataFrame]) -> pl.DataFrame:
    frames = [frame for frame in frames if frame.height] or frames[:1]
    if len(frames) == 1:
        return frames[0]
    # Chunks may differ in a column's type, or lack the column.
    seen: dict[str, set[pl.DataType]] = defaultdict(set)
    for series in chain.from_iterable(frames):
        seen[series.name] |= {series.dtype} if series.count() else set()
    schema = {name: common_type(dtypes) for name, dtypes in seen.items()}
    alike = [pl.DataFrame([s.cast(schema[s.name], strict=False) for s in f]) for f in frames]
    return pl.concat(alike, how="diagonal", rechunk=False)


def common_type(dtypes: set[pl.DataType]) -> pl.DataType:
    if len(dtypes) == 1:
        return next(iter(dtypes))
    return pl.Float64() if dtypes and all(dtype.is_numeric() for dtype in dtypes) else pl.String()
