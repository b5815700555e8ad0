"""From any source to a typed table."""

import dataclasses
import math
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from types import MappingProxyType
from typing import Any

import numpy as np
import polars as pl

from surefit._finding import Finding
from surefit._io import limits
from surefit._io.chunks import Chunks, gather
from surefit._io.column_names import find_column, is_numbered, match_names
from surefit._io.read_log import ReadLog
from surefit._io.sources import folder_of, is_file, name_of, open_source
from surefit._options.groups import ReadOptions
from surefit._parsing import dates
from surefit._parsing.cells import blank, even_sample, tidy
from surefit._parsing.numbers import at_limits
from surefit._parsing.words import truth_of
from surefit._schema.bulk import with_plain_numbers
from surefit._schema.column_parser import ColumnParser
from surefit._schema.columns import PLAIN, Spelling
from surefit._schema.conventions import Hints
from surefit._schema.dtypes import guess_column, may_hold_dates, read_alike
from surefit._utils.arrays import Ints

__all__ = ["GUESS", "NO_TYPES", "Finding", "Table", "find_column", "load_table"]
GUESS = ReadOptions()
_TALL_ROWS, _JOINED_CELLS = 2000, 12_000_000
NO_TYPES: Mapping[str, str] = MappingProxyType({})


@dataclass(frozen=True)
class Table:
    """A frame of numbers, Booleans, dates, times and text, with null for whatever is missing.

    If the frame is a sample, `positions` are its rows' places in the file. `categories` are the
    columns that the source declares to be such, `spellings` say how columns were written, and
    `written` has a file's own words for false and true. Image paths start from `folder`.
    `label_texts` are possible labels as they are to be taken for classes, where `frame` differs.
    A value beyond a limit is held as `numbers.beyond` gives it.
    """

    frame: pl.DataFrame
    name: str
    notes: tuple[Finding, ...] = ()
    positions: Ints | None = None
    categories: frozenset[str] = frozenset()
    spellings: Mapping[str, Spelling] = field(default_factory=dict)
    written: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    folder: Path | None = None
    label_texts: Mapping[str, pl.Series] = field(default_factory=dict)
    delimiter: str | None = None

    def at_limits(self) -> pl.DataFrame:
        """The frame, with the limit itself for each value that is beyond one."""
        censored = [name for name, spelling in self.spellings.items() if spelling.censored]
        if not censored:
            return self.frame
        return self.frame.with_columns(
            pl.Series(name, at_limits(self.frame[name].cast(float).to_numpy()), nan_to_null=True)
            for name in censored
        )


def load_table(
    source: Any,
    reading: ReadOptions = GUESS,
    *,
    types: Mapping[str, str] = NO_TYPES,
    verbatim: Collection[str] = (),
    memory: int | None = None,
    only: Collection[str] | None = None,
) -> Table:
    """Read and type a table, with a warning for whatever is dropped, blanked or guessed.

    `verbatim` columns may hold labels, so they are not read as dates, nor as numbers at any loss.
    A file whose values would take more than `memory` bytes is sampled as it is read.
    Given `only`, the other columns stay as they were written, for `settle_types`.

    >>> load_table({"price": ["$1,200.50", "$80"], "zip": ["02134", "10001"]}).frame.rows()
    [(1200.5, '02134'), (80.0, '10001')]
    """
    if isinstance(source, Table):
        return source
    read_log = ReadLog(name_of(source))
    with open_source(source, reading, read_log) as chunks:
        as_text = dict.fromkeys(verbatim if chunks.typed else (), "category")
        quick = ColumnParser(reading, chunks.delimiter, read_log)
        frames = _with_numbers(chunks, quick, {**as_text, **types})
        frame, positions, rows = gather(frames, memory if is_file(source) else None)
    if positions is not None:
        read_log.note(
            "sampled",
            None,
            f"The {rows:,} rows of {read_log.name} do not fit in memory, so a random "
            f"{frame.height:,} of them were used.",
        )
        read_log.positions = positions
    if is_file(source):
        frame = _checked(frame, read_log.name)
    parser = ColumnParser(reading, chunks.delimiter, read_log)
    parser.begin(frame.get_columns(), frame.height)
    kinds = _kinds(types, frame.columns)
    labels = set(match_names(map(str, verbatim), frame.columns).values())
    wanted = set(frame.columns if only is None else match_names(only, frame.columns).values())
    typed = [
        guess_column(s, parser, kinds.get(s.name), s.name in labels)
        if s.name in wanted
        else (s, PLAIN)
        for s in frame
    ]
    for series, _ in typed:
        if series.dtype.is_float() and series.name not in labels:
            _count_infinities(series, read_log)
    written = {
        series.name: _words_for_booleans(frame.get_column(series.name))
        for series, _ in typed
        if series.dtype == pl.Boolean and chunks.delimiter and series.name in labels
    }
    label_texts = {
        series.name: texts
        for series, spelling in typed
        if series.name in labels and frame.schema[series.name] == pl.String
        if (texts := _label_texts(frame[series.name], series, spelling, chunks.typed)) is not None
    }
    return Table(
        pl.DataFrame([series for series, _ in typed]),
        read_log.name,
        read_log.report(),
        positions,
        chunks.categories,
        {series.name: spelling for series, spelling in typed},
        written,
        folder_of(source),
        label_texts,
        chunks.delimiter,
    )


def _label_texts(
    written: pl.Series, typed: pl.Series, spelling: Spelling, as_they_are: bool
) -> pl.Series | None:
    """A frame's labels stay just as they are, and a file's keep a unit or limit that they have."""
    if as_they_are:
        return blank(written, tidy(written).fill_null("").is_in(["", *(spelling.missing or ())]))
    return blank(tidy(written), typed.is_null()) if spelling.is_dressed else None


def _is_settled(series: pl.Series, reading: ReadOptions, types: Mapping[str, str]) -> bool:
    """Whether a column holds numbers that nothing could make anything else."""
    is_told = reading.missing or reading.date_format or series.name in types
    return series.dtype.is_numeric() and not is_told and not may_hold_dates(series.name)


def _kinds(types: Mapping[str, str], names: list[str]) -> dict[str, str]:
    given = {str(name): kind for name, kind in types.items()}
    return {found: given[name] for name, found in match_names(given, names).items()}


def _with_numbers(
    chunks: Chunks, parser: ColumnParser, types: Mapping[str, str]
) -> Iterator[pl.DataFrame]:
    for frame in _tall(chunks.frames):
        parser.begin(frame.get_columns(), frame.height)
        told = {name for name, kind in _kinds(types, frame.columns).items() if kind != "number"}
        yield with_plain_numbers(
            frame, set(frame.columns) - told, parser.conventions, parser.read_log
        )


def _tall(frames: Iterator[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    """The short chunks of a wide table joined, since each column of each chunk has a fixed cost."""
    held: list[pl.DataFrame] = []
    for frame in frames:
        if held and (frame.columns, frame.dtypes) != (held[0].columns, held[0].dtypes):
            yield pl.concat(held)
            held = []
        held.append(frame)
        rows = sum(each.height for each in held)
        if rows >= _TALL_ROWS or rows * frame.width >= _JOINED_CELLS:
            yield pl.concat(held)
            held = []
    if held:
        yield pl.concat(held)


def _checked(frame: pl.DataFrame, name: str) -> pl.DataFrame:
    """A file's frame within the limits, and without the columns that have no name or value."""
    kept = []
    for series in frame:
        if series.dtype == pl.String:
            longest = series.str.len_bytes().max()
            if isinstance(longest, int) and longest > limits.LONGEST_CELL:
                limits.check_cell(
                    series.drop_nulls().str.len_chars().to_numpy().max(), series.name, name
                )
            if is_numbered(series.name) and not (series.str.strip_chars() != "").any():
                continue
        kept.append(series)
    return pl.DataFrame(kept)


def _count_infinities(series: pl.Series, read_log: ReadLog) -> None:
    if not math.isfinite(series.sum()) and (where := series.is_infinite()).any():
        examples = {row: series[row] for row in where.arg_true().head(3)}
        read_log.cells("infinite_values", series.name, int(where.sum()), examples)


def _words_for_booleans(text: pl.Series) -> tuple[str, ...]:
    words = {truth_of(word): word.strip() for word in text.unique().drop_nulls().sort()}
    return (words[False], words[True]) if False in words and True in words else ()


def settle_types(
    table: Table,
    names: Collection[str],
    training: Ints,
    reading: ReadOptions,
    types: Mapping[str, str],
) -> Table:
    """The table with its columns `names`, which `load_table` left as written, in their types.

    The `training` rows alone decide the types. The others are read as new rows would be.
    """
    is_training = np.zeros(table.frame.height, dtype=bool)
    is_training[training] = True
    own, other = np.flatnonzero(is_training), np.flatnonzero(~is_training)
    back = pl.Series(np.argsort(np.concatenate([own, other]), kind="stable"), dtype=pl.UInt32)
    in_file = np.arange(len(back)) if table.positions is None else table.positions
    places = in_file[own], in_file[other]
    picks = pl.Series(own, dtype=pl.UInt32), pl.Series(other, dtype=pl.UInt32)
    read_log = ReadLog(table.name)
    parser = ColumnParser(reading, table.delimiter, read_log)
    parser.begin(table.frame.get_columns(), table.frame.height)
    columns, spellings = table.frame.to_dict(), dict(table.spellings)
    for name in names:
        written = columns[name]
        if _is_settled(written, reading, types):
            continue
        cells, rest = map(written.gather, picks)
        read_log.positions = places[0]
        parser.conventions.column = Hints(partial(even_sample, rest, 500))
        values, spellings[name] = guess_column(cells, parser, types.get(name), verbatim=False)
        if written.dtype == values.dtype != pl.String and not reading.missing:
            continue
        read_log.positions = places[1]
        others = read_alike(rest, values, spellings[name], parser.restarted(read_log))
        both = pl.concat([values.to_frame(name), others.to_frame(name)], how="vertical_relaxed")
        columns[name] = dates.narrowed(both.to_series().gather(back))
        if written.dtype == pl.String and columns[name].dtype.is_float():
            read_log.positions = in_file
            _count_infinities(columns[name], read_log)
    notes = (*table.notes, *read_log.report())
    return dataclasses.replace(table, frame=pl.DataFrame(columns), spellings=spellings, notes=notes)
