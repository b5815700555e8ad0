"""Reading new rows as the model's columns were read."""

import difflib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from surefit.arrays import Floats
from surefit.errors import SurefitError, quoted
from surefit.options.reading import Reading
from surefit.tables.chunks import Chunks
from surefit.tables.columns import Column, Target
from surefit.tables.encoding import Encoder
from surefit.tables.gathering import gather
from surefit.tables.guessing import guess_column
from surefit.tables.loading import GUESS, Table
from surefit.tables.names import find_column, fold_name, is_numbered, match_names
from surefit.tables.notes import Tally, counted
from surefit.tables.parsing import Parser
from surefit.tables.plain import with_plain_numbers
from surefit.tables.quick import quick_rows
from surefit.tables.rows import Rows
from surefit.tables.sources import folder_of, name_of, open_source
from surefit.tables.targets import read_target

_BATCH_ROWS = 50_000
_NO_COLUMNS = pl.DataFrame()


@dataclass(frozen=True)
class Batch:
    """`extra` has the extra columns under the names asked for; `y` has NaN where it is missing."""

    rows: Rows
    extra: pl.DataFrame
    y: Floats | None = None


def read_rows(
    source: Any,
    columns: Sequence[Column],
    reading: Reading = GUESS,
    *,
    extra: Sequence[str] = (),
    target: Target | None = None,
) -> Batch:
    """All the rows of a table, or the one row of a dict. The `extra` columns come typed.

    >>> columns = [Column("age", "number"), Column("zip", "category", ("00501", "02134"))]
    >>> read_rows({"Age": "41", "zip": 2134}, columns).rows.values.tolist()
    [[41.0, 1.0]]
    """
    is_simple = not extra and target is None and reading.missing is reading.date_format is None
    if is_simple and (rows := quick_rows(source, columns)) is not None:
        return Batch(rows, _NO_COLUMNS)
    tally = Tally(source.name if isinstance(source, Table) else name_of(source))
    read = list(_batches(source, columns, reading, extra, target, tally, None))
    whole, parser = read[0]
    if len(read) > 1:
        whole = _joined([batch for batch, _ in read])
    if extra:
        whole = Batch(whole.rows, _typed(whole.extra, parser, columns), whole.y)
    tally.report()
    return whole


def stream_rows(
    source: Any,
    columns: Sequence[Column],
    reading: Reading = GUESS,
    *,
    extra: Sequence[str] = (),
    target: Target | None = None,
) -> Iterator[Batch]:
    """As `read_rows`, in one or more batches of bounded size, with the warnings at the end.

    The `extra` columns come as they were written, since their type could change between batches.
    """
    tally = Tally(source.name if isinstance(source, Table) else name_of(source))
    for batch, _ in _batches(source, columns, reading, extra, target, tally, _BATCH_ROWS):
        yield batch
    tally.report()


def _batches(
    source: Any,
    columns: Sequence[Column],
    reading: Reading,
    extra: Sequence[str],
    target: Target | None,
    tally: Tally,
    most_rows: int | None,
) -> Iterator[tuple[Batch, Parser]]:
    needed = [column.name for column in columns] + ([target.name] if target else [])
    folder = source.folder if isinstance(source, Table) else folder_of(source)
    source = source.frame if isinstance(source, Table) else source
    with open_source(source, reading, tally, {*needed, *extra} if columns else ()) as chunks:
        reader = _Reader(
            chunks, columns, extra, target, Parser(reading, chunks.delimiter, tally), folder
        )
        for frame in chunks.frames:
            step = most_rows or max(frame.height, 1)
            for start in range(0, max(frame.height, 1), step):
                if frame.height or not reader.has_begun:
                    yield reader.batch(frame.slice(start, step)), reader.parser


class _Reader:
    def __init__(
        self,
        chunks: Chunks,
        columns: Sequence[Column],
        extra: Sequence[str],
        target: Target | None,
        parser: Parser,
        folder: Path | None,
    ) -> None:
        self._named, self._columns, self._extra, self._target = chunks.named, columns, extra, target
        self.parser, self.has_begun = parser, False
        self._encoder = Encoder(parser, folder)
        self._found: dict[str, str] = {}

    def batch(self, frame: pl.DataFrame) -> Batch:
        if not self.has_begun:
            self._found, self.has_begun = self._match(frame), True
        self.parser.begin(frame)
        written = frame.to_dict()
        plain = {
            self._found[column.name]
            for column in self._columns
            if column.kind == "number" and column.spelling.missing is None
            if column.spelling.decimal == "."
        }
        cells = with_plain_numbers(frame, plain, self.parser).to_dict()

        def column(name: str, among: dict[str, pl.Series]) -> pl.Series:
            # A key of JSON Lines may be absent from a whole chunk.
            series = among.get(self._found[name])
            return (
                pl.Series(name, dtype=pl.String).clear(frame.height)
                if series is None
                else series.alias(name)
            )

        inputs = [column(input.name, cells) for input in self._columns]
        rows = self._encoder.rows(inputs, self._columns, frame.height)
        extra = pl.DataFrame([column(name, written) for name in dict.fromkeys(self._extra)])
        if self._target is None:
            return Batch(rows, extra)
        return Batch(
            rows, extra, read_target(column(self._target.name, written), self._target, self.parser)
        )

    def _match(self, frame: pl.DataFrame) -> dict[str, str]:
        """The table's name for each column that is needed."""
        names, available = [column.name for column in self._columns], frame.columns
        others = [*self._extra, *([self._target.name] if self._target else [])]
        if not available and not frame.height:
            return {name: name for name in names + others}
        found = match_names(names, available)
        if not self._named and len(available) == len(names) and self._may_go_by_position(names):
            found = dict(zip(names, available, strict=True))
        if absent := [name for name in names if name not in found]:
            raise self._lacking(absent, [name for name in available if name not in found.values()])
        for name in others:
            purpose = "the target" if self._target and name == self._target.name else "asked for"
            found[name] = found.get(name) or find_column(name, available, purpose)
        return found

    def _may_go_by_position(self, names: list[str]) -> bool:
        """A file's lack of names may be a mistake, unless training lacked them too."""
        is_file = self.parser.delimiter is not None
        return not is_file or self.parser.reading.header is False or all(map(is_numbered, names))

    def _lacking(self, absent: list[str], spare: list[str]) -> SurefitError:
        alike = [name for name in spare if fold_name(name) == fold_name(absent[0])]
        if alike:
            hint = f"It could be {quoted(alike)}: give one of them the exact name."
        elif not self._named:
            count = counted(len(self._columns), "column")
            hint = f"It has no names: add a header, or give just the model's {count} in order"
            hint += " and set `header` to false." if self.parser.delimiter else "."
        elif near := difflib.get_close_matches(absent[0], spare, n=1):
            hint = f'Is "{near[0]}" meant? If so, rename it.'
        else:
            hint = "Add what is lacking; cells may be left empty where the value is unknown."
        return SurefitError(
            f"{self.parser.tally.name} lacks {counted(len(absent), 'column')} that the model "
            f"needs: {quoted(absent)}. {hint}"
        )


def _joined(batches: list[Batch]) -> Batch:
    parts = [batch.rows for batch in batches]
    texts = {name: np.concatenate([part.texts[name] for part in parts]) for name in parts[0].texts}
    ys = [batch.y for batch in batches if batch.y is not None]
    return Batch(
        Rows(np.concatenate([part.values for part in parts]), texts),
        gather([batch.extra for batch in batches], None)[0],
        np.concatenate(ys) if ys else None,
    )


def _typed(extra: pl.DataFrame, used: Parser, columns: Sequence[Column]) -> pl.DataFrame:
    inputs = {column.name for column in columns}
    typed = []
    for series in extra:
        # What is amiss in an input has been counted already.
        parser = used.restarted(Tally("") if series.name in inputs else used.tally)
        typed.append(guess_column(series, parser, None, verbatim=False)[0])
    return pl.DataFrame(typed)
