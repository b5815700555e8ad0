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
# Some rows, their positions in the file, and their lots.
_Part = tuple[pl.DataFrame, Ints, Floats]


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
    if memory is None:
        whole = _stacked(list(chunks))
        return whole, None, whole.height
    parts: list[_Part] = []
    generator, cut, rows, size = np.random.default_rng(0), 1.0, 0, 0
    for chunk in chunks:
        positions, rows = np.arange(rows, rows + chunk.height), rows + chunk.height
        parts.append(_thinned((chunk, positions, generator.random(chunk.height)), cut))
        size += _size(parts[-1][0])
        while size > memory and sum(frame.height for frame, *_ in parts) > _FEWEST_ROWS:
            cut *= 0.85
            for i, part in enumerate(parts):
                parts[i] = _thinned(part, cut)
            size = sum(_size(frame) for frame, *_ in parts)
    kept = np.concatenate([positions for _, positions, _ in parts]) if cut < 1 else None
    return _stacked([frame for frame, *_ in parts]), kept, rows


def _size(frame: pl.DataFrame) -> int:
    """Each value becomes a float64 later; text also has a 16-byte handle for each cell."""
    texts = [series for series in frame if series.dtype == pl.String]
    characters = sum(int(series.str.len_bytes().sum()) for series in texts)
    return frame.height * 8 * (frame.width + len(texts)) + characters


def _thinned(part: _Part, cut: float) -> _Part:
    frame, positions, lots = part
    if (keep := lots < cut).all():
        return part
    # Filtered text still points into the whole chunk's buffers, unless it is built anew.
    columns = [
        series + "" if series.dtype == pl.String else series for series in frame.filter(keep)
    ]
    return pl.DataFrame(columns), positions[keep], lots[keep]


def _stacked(frames: list[pl.DataFrame]) -> pl.DataFrame:
    frames = [frame for frame in frames if frame.height] or frames[:1]
    if len({(*frame.columns, *frame.dtypes) for frame in frames}) == 1:
        return pl.concat(frames, rechunk=False)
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
