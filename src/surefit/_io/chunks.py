"""Chunks, the one form in which every format hands over its rows, and their joining."""

from collections.abc import Generator, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
import polars as pl

from surefit._utils.arrays import Floats, Ints

_FEWEST_ROWS = 100


# The one form in which every format hands over its rows.


@dataclass(frozen=True)
class Chunks:
    """A table as one or more frames, whose text is not yet read as numbers or dates.

    `delimiter` is set for delimited text only. `named` is false where the source gave no column
    names. `categories` are the columns that the source itself declares to be categories. `typed`
    is true where the source has column types, so that text in it is text by the user's choice.
    """

    frames: Iterator[pl.DataFrame]
    delimiter: str | None = None
    named: bool = True
    categories: frozenset[str] = frozenset()
    typed: bool = False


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
    columns = zip(*rows, strict=True) if rows else [()] * len(names)
    return pl.DataFrame(
        [
            pl.Series(name, [cell or None for cell in cells], dtype=pl.String)
            for name, cells in zip(names, columns, strict=True)
        ]
    )


# Joining chunks into one frame, keeping a random sample if they would not fit in memory.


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
    heights = [frame.height for frame in frames]
    pieces = [frame.to_dict() for frame in frames]
    names = dict.fromkeys(name for piece in pieces for name in piece)
    return pl.DataFrame(
        [_joined(name, [piece.get(name) for piece in pieces], heights) for name in names]
    )


def _joined(name: str, parts: list[pl.Series | None], heights: list[int]) -> pl.Series:
    """One column from parts that may differ in type, or be absent."""
    dtypes = {part.dtype for part in parts if part is not None and part.count()}
    if len(dtypes) == 1:
        dtype = dtypes.pop()
    else:
        dtype = pl.Float64() if dtypes and all(t.is_numeric() for t in dtypes) else pl.String()
    nothing = pl.Series(name, dtype=dtype)
    return pl.concat(
        [
            nothing.clear(height) if part is None or not part.count() else part.cast(dtype)
            for part, height in zip(parts, heights, strict=True)
        ],
        rechunk=False,
    )
