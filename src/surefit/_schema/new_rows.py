"""Reading new rows as the model's columns were read."""

import difflib
from collections.abc import Iterator, Sequence, Set
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from surefit._io.chunks import gather
from surefit._io.column_names import find_column, fold_name, is_numbered, match_names
from surefit._io.read_log import ReadLog
from surefit._io.sources import folder_of, is_file, name_of, open_source
from surefit._options.groups import ReadOptions, RowForRow
from surefit._parsing.dates import narrowed
from surefit._schema import in_memory
from surefit._schema.bulk import with_plain_numbers
from surefit._schema.column_parser import ColumnParser
from surefit._schema.columns import Column, Rows, Target
from surefit._schema.dtypes import guess_column
from surefit._schema.encoding import RowEncoder
from surefit._schema.table import GUESS, Table
from surefit._schema.targets import read_target
from surefit._utils.arrays import Floats
from surefit._utils.errors import SurefitError, quoted
from surefit._utils.formatting import counted

_BATCH_ROWS = 50_000
_NO_COLUMNS = pl.DataFrame()


@dataclass(frozen=True)
class RequiredColumns:
    columns: Sequence[Column]
    target: Target | None
    extra: Sequence[str]
    optional: Sequence[str]

    @property
    def inputs(self) -> list[str]:
        return [column.name for column in self.columns]

    @property
    def beside(self) -> list[str]:
        """The columns to hand back beside the rows."""
        optional = [name for name in self.optional if not self.target or name != self.target.name]
        return list(dict.fromkeys([*self.extra, *optional]))

    @property
    def all(self) -> list[str]:
        return [*self.inputs, *self.beside, *([self.target.name] if self.target else [])]


def match_columns(
    needs: RequiredColumns, available: list[str], named: bool, parser: ColumnParser
) -> dict[str, str]:
    """The table's name for each column that is needed, and each optional one that it has."""
    inputs = needs.inputs
    if not available:
        return {name: name for name in needs.all}
    found = match_names(inputs, available)
    if not named and len(available) == len(inputs) and _may_go_by_position(inputs, parser):
        found = dict(zip(inputs, available, strict=True))
    if absent := [name for name in inputs if name not in found]:
        spare = sorted(set(available) - set(found.values()))
        hint = _remedy(absent[0], spare) if named else _nameless(len(inputs), parser)
        raise SurefitError(
            f"{parser.read_log.name} lacks {counted(len(absent), 'column')} that the model needs: "
            f"{quoted(absent)}. {hint}"
        )
    for name in needs.all[len(inputs) :]:
        is_target = needs.target is not None and name == needs.target.name
        # An input cannot double as the target just because their names are alike.
        choices = [c for c in available if c not in found.values()] if is_target else available
        if name in needs.optional and name not in needs.extra:
            found = match_names([name], choices) | found
        elif name not in found:
            purpose = f"{'the target' if is_target else 'asked for'}, in {parser.read_log.name}"
            found[name] = find_column(name, choices, purpose)
    return found


def _may_go_by_position(inputs: list[str], parser: ColumnParser) -> bool:
    """A file's lack of names may be a mistake, unless training lacked them too."""
    is_text = parser.conventions.delimiter is not None
    return not is_text or parser.reading.header is False or all(map(is_numbered, inputs))


def _nameless(inputs: int, parser: ColumnParser) -> str:
    option = " and set `header` to false" if parser.conventions.delimiter else ""
    return (
        f"It has no names: add a header, or give just the model's {counted(inputs, 'column')} "
        f"in order{option}."
    )


def _remedy(absent: str, spare: list[str]) -> str:
    if alike := [name for name in spare if fold_name(name) == fold_name(absent)]:
        return f"It could be {quoted(alike)}: give one of them the exact name."
    if near := difflib.get_close_matches(absent, spare, n=1):
        return f'Is "{near[0]}" meant? If so, rename it.'
    return "Add what is lacking; a cell may be left empty where its value is unknown."


@dataclass(frozen=True)
class Batch:
    """`extra` has the extra columns under the names asked for; `y` has NaN where it is missing."""

    rows: Rows
    extra: pl.DataFrame
    y: Floats | None = None


def read_rows(
    source: Any,
    columns: Sequence[Column],
    reading: ReadOptions = GUESS,
    *,
    extra: Sequence[str] = (),
    optional: Sequence[str] = (),
    target: Target | None = None,
    every_row: bool = False,
) -> Batch:
    """All the rows of a table, or the one row of a dict.

    The `extra` columns come typed, with those of `optional` that the table has. If the target is
    optional and absent, `y` is None. With `every_row`, a file's empty rows and totals are rows too.

    >>> columns = [Column("age", "number"), Column("zip", "category", ("00501", "02134"))]
    >>> read_rows({"Age": "41", "zip": 2134}, columns).rows.values.tolist()
    [[41.0, 1.0]]
    """
    needs = RequiredColumns(columns, target, extra, optional)
    if not (extra or optional or target or isinstance(source, Table) or is_file(source)):
        return Batch(_read_in_memory(source, needs, reading), _NO_COLUMNS)
    reading = RowForRow(**vars(reading)) if every_row else reading
    reader = _Reader(source, needs, reading)
    batches = list(reader.batches(None))
    whole = batches[0] if len(batches) == 1 else _joined(batches)
    typed = pl.DataFrame([reader.typed(series) for series in whole.extra])
    reader.read_log.report()
    return Batch(whole.rows, typed, whole.y)


def _read_in_memory(source: Any, needs: RequiredColumns, reading: ReadOptions) -> Rows:
    columns, read_log = needs.columns, ReadLog(name_of(source))
    source = in_memory.as_model_takes(source, columns)
    if _is_rows_already(source, columns) and not reading.missing:
        return Rows(np.array(source, dtype=np.float64, order="C"))
    parser = ColumnParser(reading, None, read_log)
    if cells := in_memory.cells_by_exact_name(source, columns):
        height = len(cells[0])
    else:
        given, named = in_memory.named_columns(source, read_log)
        found = match_columns(needs, list(given), named, parser)
        cells = [in_memory.cells_of(name, given.get(found[name], [])) for name in needs.inputs]
        height = len(next(iter(given.values()), ()))
    parser.begin(cells, height)
    rows = RowEncoder(parser, None).rows(cells, columns, height)
    read_log.report()
    return rows


def _is_rows_already(source: Any, columns: Sequence[Column]) -> bool:
    """Whether this is an array of just the model's columns, all numbers."""
    if type(source) is not np.ndarray or source.shape[1:] != (len(columns),):
        return False
    are_numbers = all(c.kind == "number" and not c.spelling.missing for c in columns)
    return are_numbers and source.dtype.kind in "fiu"


def stream_rows(
    source: Any,
    columns: Sequence[Column],
    reading: ReadOptions = GUESS,
    *,
    extra: Sequence[str] = (),
    optional: Sequence[str] = (),
    target: Target | None = None,
) -> Iterator[Batch]:
    """As `read_rows` for every row, in batches of bounded size, with the warnings at the end.

    The `extra` columns come as they were written, since their type could change between batches.
    """
    reader = _Reader(
        source, RequiredColumns(columns, target, extra, optional), RowForRow(**vars(reading))
    )
    yield from reader.batches(_BATCH_ROWS)
    reader.read_log.report()


class _Reader:
    def __init__(self, source: Any, needs: RequiredColumns, reading: ReadOptions) -> None:
        if isinstance(source, Table):
            self._source, self._folder, name = source.frame, source.folder, source.name
        else:
            self._source = in_memory.as_model_takes(source, needs.columns)
            self._folder, name = folder_of(source), name_of(source)
        self.read_log = ReadLog(name)
        self._needs = needs
        self._parser = ColumnParser(reading, None, self.read_log)

    def batches(self, most_rows: int | None) -> Iterator[Batch]:
        # In a file, the inputs' names show where the header is. In a frame, the rest are skipped.
        names = self._needs.inputs if is_file(self._source) else self._needs.all
        expected = set(names) if self._needs.columns else set()
        with open_source(self._source, self._parser.reading, self.read_log, expected) as chunks:
            self._parser.conventions.delimiter, found = chunks.delimiter, None
            for frame in chunks.frames:
                if found is None:
                    found = match_columns(self._needs, frame.columns, chunks.named, self._parser)
                elif not frame.height:
                    continue
                step = most_rows or max(frame.height, 1)
                for start in range(0, max(frame.height, 1), step):
                    yield self._batch(frame.slice(start, step), found, chunks.percents)

    def _batch(self, frame: pl.DataFrame, found: dict[str, str], percents: Set[str]) -> Batch:
        columns, target = self._needs.columns, self._needs.target
        known_columns: list[Column | Target] = [*columns, *([target] if target else [])]
        for column in known_columns if percents else ():
            # A workbook's fractions, for a model that learnt percentages from 0 to 100.
            name, known = found.get(column.name, ""), column.spelling
            if name in percents and (known.unit, known.percent) == ("%", 1):
                frame = frame.with_columns(frame[name].cast(float, strict=False) * 100)
        self._parser.begin(frame.get_columns(), frame.height)
        plain = {
            found[column.name]
            for column in columns
            if column.kind == "number" and column.spelling.decimal == "."
            if column.spelling.missing is None
        }
        cast = with_plain_numbers(frame, plain, self._parser.conventions, self.read_log)
        inputs = _picked(cast, self._needs.inputs, found)
        rows = RowEncoder(self._parser, self._folder).rows(inputs, columns, frame.height)
        extra = pl.DataFrame(_picked(frame, self._needs.beside, found))
        if target is None or target.name not in found:
            return Batch(rows, extra)
        (labels,) = _picked(frame, [target.name], found)
        return Batch(rows, extra, read_target(labels, target, self._parser))

    def typed(self, series: pl.Series) -> pl.Series:
        """An extra column in its proper type."""
        known = next((c for c in self._needs.columns if c.name == series.name), None)
        # What is amiss in an input has been counted already.
        parser = self._parser.restarted(ReadLog("") if known else self.read_log)
        if known and known.kind == "date" and not series.dtype.is_temporal():
            parsed = parser.accept(parser.dates(series.name, series, known.spelling), "date")
            return narrowed(parsed.series().cast(pl.Datetime("us")))
        if known and known.kind == "category" and series.dtype == pl.String:
            return series
        return guess_column(series, parser, None, verbatim=False)[0]


def _picked(frame: pl.DataFrame, names: Sequence[str], found: dict[str, str]) -> list[pl.Series]:
    """The columns that were found, under the model's names. A chunk of JSON may lack a key."""
    cells, empty = frame.to_dict(), pl.Series(dtype=pl.String)
    return [
        (cells[found[name]] if found[name] in cells else empty.clear(frame.height)).alias(name)
        for name in names
        if name in found
    ]


def _joined(batches: list[Batch]) -> Batch:
    parts = [batch.rows for batch in batches]
    texts = {name: np.concatenate([part.texts[name] for part in parts]) for name in parts[0].texts}
    ys = [batch.y for batch in batches if batch.y is not None]
    return Batch(
        Rows(np.concatenate([part.values for part in parts]), texts),
        gather([batch.extra for batch in batches], None)[0],
        np.concatenate(ys) if ys else None,
    )
