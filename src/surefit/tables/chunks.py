"""The one form in which every format hands over its rows."""

from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import polars as pl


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
