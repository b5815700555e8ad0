"""Between columns of cells and the rows of numbers that a model takes.

Lists and arrays are read without polars, so that a forked process can predict from them.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from surefit._io.read_log import ReadLog, excerpt
from surefit._parsing import dates, lists
from surefit._parsing.cells import Cells
from surefit._parsing.numbers import at_limits
from surefit._parsing.words import MISSING, MISSING_VALUE, is_past_floats, text_of, truths_of
from surefit._schema.column_parser import ColumnParser
from surefit._schema.columns import TEXT_KINDS, UNSEEN, Column, Rows, Spelling, located
from surefit._schema.table import GUESS, Table
from surefit._utils.arrays import Floats, Ints, Values
from surefit._utils.errors import SurefitError, quoted
from surefit._utils.formatting import counted

# Filling a tall array one column at a time misses the cache on every value; a band of rows fits.
_BAND_ROWS = 8192
_FEW_ROWS = 64
_PLAIN_NUMBERS = frozenset((float, int, bool, type(None), np.float64, np.float32, np.int64))


def to_rows(table: Table, columns: Sequence[Column], positions: Ints | None = None) -> Rows:
    """The values of `columns`, in the rows at `positions` or in all."""
    read_log = ReadLog(table.name)
    encoder = RowEncoder(ColumnParser(GUESS, None, read_log), table.folder, counts_unseen=False)
    series = [table.frame.get_column(column.name) for column in columns]
    rows = encoder.rows(series, columns, table.frame.height, positions)
    read_log.report()
    return rows


class RowEncoder:
    """Reads columns of any type as the model's columns were read."""

    def __init__(
        self, parser: ColumnParser, folder: Path | None, counts_unseen: bool = True
    ) -> None:
        self._parser, self._folder, self._counts_unseen = parser, folder, counts_unseen

    def rows(
        self,
        cells: Sequence[Cells],
        columns: Sequence[Column],
        height: int,
        positions: Ints | None = None,
    ) -> Rows:
        chosen = slice(None) if positions is None else np.asarray(positions, dtype=np.intp)
        pairs = list(zip(cells, columns, strict=True))
        texts = {c.name: self._texts(each, c)[chosen] for each, c in pairs if c.kind in TEXT_KINDS}
        if height <= _FEW_ROWS:
            table = np.array([self._floats(*pair) for pair in pairs], dtype=np.float64)
            return Rows(table.reshape(len(pairs), height).T[chosen].copy(), texts)
        values = np.empty((height if positions is None else len(positions), len(columns)))
        # A few columns at a time, so that no second copy of the table is ever held.
        for start in range(0, len(columns), 8):
            group = [np.asarray(self._floats(*p), float)[chosen] for p in pairs[start : start + 8]]
            for top in range(0, len(values), _BAND_ROWS):
                for j, floats in enumerate(group, start):
                    values[top : top + _BAND_ROWS, j] = floats[top : top + _BAND_ROWS]
        return Rows(values, texts)

    def _floats(self, cells: Cells, column: Column) -> Floats | list[Any]:
        """In a list, None stands for NaN."""
        if column.kind == "number":
            return self.numbers(column.name, cells, column.spelling)
        if column.kind == "category":
            return self._codes(cells, column)
        return self._days(cells, column) if column.kind == "date" else np.full(len(cells), np.nan)

    def numbers(self, name: str, cells: Cells, known: Spelling) -> Floats | list[Any]:
        parser = self._parser
        floats: Floats | list[Any]
        if (isinstance(cells, list) and _are_plain_numbers(cells)) or (
            isinstance(cells, np.ndarray) and cells.dtype.kind in "biuf"
        ):
            floats = cells
        elif isinstance(cells, pl.Series) and cells.dtype.is_numeric():
            floats = cells.to_numpy() if cells.dtype.is_float() else cells.cast(float).to_numpy()
        elif isinstance(cells, pl.Series) and cells.dtype == pl.Time:
            floats = (cells.to_physical() // 1000 / 1e6).to_numpy()
        else:
            floats = parser.accept(parser.numbers(name, cells, known), "number").floats()
        if known.missing or parser.reading.missing:
            floats = np.asarray(floats, dtype=np.float64)
            return np.where(parser.missing_codes(name, floats, known), np.nan, floats)
        return floats

    def _days(self, cells: Cells, column: Column) -> Floats:
        if isinstance(cells, pl.Series) and cells.dtype in (pl.Date, pl.Datetime):
            return dates.days_since_1970(cells)
        if isinstance(cells, np.ndarray) and cells.dtype.kind == "M":
            days: Floats = (cells.astype("M8[us]") - np.datetime64(0, "us")) / np.timedelta64(
                1, "D"
            )
            return days
        parsed = self._parser.dates(column.name, cells, column.spelling)
        return self._parser.accept(parsed, "date").floats() / dates.MICROSECONDS_PER_DAY

    def _codes(self, cells: Cells, column: Column) -> Floats | list[Any]:
        exact, parser = column.lookup.exact, self._parser
        if isinstance(cells, list):
            codes = [exact.get(cell) if type(cell) is str else None for cell in cells]
            if None not in codes:
                return codes
        usual = MISSING_VALUE if truths_of(column.levels[:9]) else MISSING
        parsed, texts = parser.texts(column.name, cells, column.spelling, usual)
        # A level may be spelt "NA".
        texts |= {
            i: t for i in parsed.spelt if (t := text_of(parsed.cells.values[i]).strip()) in exact
        }
        parsed.spelt = [position for position in parsed.spelt if position not in texts]
        unseen = []
        for position, text in texts.items():
            parsed.found[position] = code = column.lookup.find(text)
            if code is None:
                parsed.found[position] = UNSEEN if column.pool is None else column.pool
                unseen.append(position)
        if unseen and self._counts_unseen:
            self._count_unseen(*parsed.cells.find(unseen, parser.offset), len(cells), column)
        return parser.accept(parsed, "level").floats()

    def _count_unseen(
        self, count: int, examples: dict[int, object], rows: int, column: Column
    ) -> None:
        if not column.rare_share:
            self._parser.read_log.cells("unseen_levels", column.name, count, examples)
        elif _is_too_many(count, rows, column):
            shown = quoted(dict.fromkeys(map(excerpt, examples.values())))
            self._parser.read_log.note(
                "unseen_levels",
                column.name,
                f'"{column.name}" has values that were rare or not seen in training, such as '
                f"{shown}, in {count:,} of {counted(rows, 'row')}, where about "
                f"{100 * column.rare_share:.2g}% would be usual.",
            )

    def _texts(self, cells: Cells, column: Column) -> Values:
        parsed, texts = self._parser.texts(column.name, cells, column.spelling, MISSING)
        for position, text in texts.items():
            value = parsed.cells.values[position]
            if column.kind == "image":
                parsed.found[position] = located(text_of(value).strip(), self._folder)
            elif column.kind == "tags":
                tags = text if isinstance(value, str) else value
                parsed.found[position] = lists.joined_tags(tags, column.spelling.separator)
            elif column.kind == "vector":
                parsed.found[position] = self._vector(value, column)
                parsed.strays += [position] * (parsed.found[position] is None)
            else:
                # Half of a surrogate pair, as JSON cut in mid-character leaves, becomes "?".
                parsed.found[position] = text.encode(errors="replace").decode()
        return self._parser.accept(parsed, "number").cells.expand(parsed.found, object)

    def _vector(self, cell: Any, column: Column) -> str | None:
        vector = lists.packed(cell)
        length = lists.vector_form(vector)[1]
        if length and length != column.spelling.length and self._counts_unseen:
            raise SurefitError(
                f'{self._parser.read_log.name}: "{column.name}" must hold '
                f"{column.spelling.length:,} numbers in each row, as in training, but it has a row "
                f"of {length:,}. Make it the way that the training rows were made."
            )
        return vector if length == column.spelling.length else None


def _are_plain_numbers(cells: list[Any]) -> bool:
    kinds = set(map(type, cells))
    return kinds <= _PLAIN_NUMBERS and not (int in kinds and any(map(is_past_floats, cells)))


def _is_too_many(count: int, rows: int, column: Column) -> bool:
    """Whether unlisted values are far more frequent than the rare ones of training would be."""
    share = column.rare_share
    if column.pool is None:
        # Nothing was learnt about such values, so even one may be worth a word.
        return count > 3 * share * rows
    usual = min(2 * share, (1 + share) / 2) * rows
    return bool(count - 0.5 > usual + 3 * np.sqrt(usual * (1 - usual / rows)))


def to_frame(rows: Rows, columns: Sequence[Column]) -> pl.DataFrame:
    """The rows as a frame of floats, dates and text. An unseen level becomes missing."""
    return pl.DataFrame([_decoded(rows, j, column) for j, column in enumerate(columns)])


def _decoded(rows: Rows, j: int, column: Column) -> pl.Series:
    if column.kind in TEXT_KINDS:
        return pl.Series(column.name, rows.texts[column.name].tolist(), dtype=pl.String)
    values = np.ascontiguousarray(rows.values[:, j])
    if column.kind == "category":
        levels = pl.Series(column.name, [*column.levels, None], dtype=pl.String)
        return levels.gather(np.where(values >= 0, values, len(column.levels)).astype(np.int64))
    if column.kind == "number":
        values = at_limits(values) if column.spelling.censored else values
        return pl.Series(column.name, values, nan_to_null=True)
    counts = np.round(values * dates.MICROSECONDS_PER_DAY)
    return pl.Series(column.name, counts, nan_to_null=True).cast(pl.Int64).cast(pl.Datetime("us"))
