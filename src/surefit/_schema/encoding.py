"""Between a frame and the rows of numbers that a model takes."""

from collections.abc import Collection, Sequence
from pathlib import Path

import numpy as np
import polars as pl

from surefit._io.read_log import ReadLog, excerpt
from surefit._parsing import dates
from surefit._parsing.cells import as_text, blank, even_sample, first_rows, tidy, without
from surefit._parsing.words import MISSING, MISSING_VALUE, tidy_text, truths_of
from surefit._schema.column_parser import ColumnParser, ParsedColumn
from surefit._schema.columns import UNSEEN, Column, Rows, Spelling, located
from surefit._schema.table import GUESS, Table
from surefit._utils.arrays import Floats, Ints, Values
from surefit._utils.errors import quoted
from surefit._utils.formatting import counted

# Filling a tall array one column at a time misses the cache on every value; a band of rows fits.
_BAND_ROWS = 8192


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
        series: Sequence[pl.Series],
        columns: Sequence[Column],
        height: int,
        positions: Ints | None = None,
    ) -> Rows:
        chosen = slice(None) if positions is None else np.asarray(positions, dtype=np.intp)
        values = np.empty((height if positions is None else len(positions), len(columns)))
        texts: dict[str, Values] = {}
        # A few columns at a time, so that no second copy of the table is ever held.
        for start in range(0, len(columns), 8):
            group = []
            for cells, column in zip(series[start : start + 8], columns[start:], strict=False):
                if column.kind in ("text", "image"):
                    texts[column.name] = self._texts(cells, column)[chosen]
                group.append(self._floats(cells, column)[chosen])
            for top in range(0, len(values), _BAND_ROWS):
                for j, floats in enumerate(group, start):
                    values[top : top + _BAND_ROWS, j] = floats[top : top + _BAND_ROWS]
        return Rows(values, texts)

    def _floats(self, series: pl.Series, column: Column) -> Floats:
        if column.kind == "number":
            return self.numbers(series, column.spelling)
        if column.kind == "date":
            return self._days(series, column.spelling)
        if column.kind == "category":
            return self._codes(series, column)
        return np.full(len(series), np.nan)

    def numbers(self, series: pl.Series, known: Spelling) -> Floats:
        if series.dtype in (pl.String, pl.Date, pl.Datetime):
            series = self._parsed_numbers(series, known)
        if series.dtype == pl.Time:
            series = series.to_physical() // 1000 / 1e6
        floats: Floats = self._parser.without_own_missing(series, known).cast(pl.Float64).to_numpy()
        return floats

    def _parsed_numbers(self, text: pl.Series, known: Spelling) -> pl.Series:
        parsed = self._parser.numbers(text, known)
        strays = even_sample(parsed.text.filter(parsed.strays), 20)
        if not parsed.values.count() and any(map(dates.looks_like_clock, strays)):
            parsed = ParsedColumn(dates.parse_clocks(parsed.text), parsed.text, known, parsed.spelt)
        return self._parser.accept(parsed, "number")

    def _days(self, series: pl.Series, known: Spelling) -> Floats:
        if series.dtype not in (pl.Date, pl.Datetime):
            series = self._parser.accept(self._parser.dates_or_day_numbers(series, known), "date")
        return dates.days_since_1970(series)

    def _codes(self, series: pl.Series, column: Column) -> Floats:
        series = as_text(self._parser.without_own_missing(series, column.spelling))
        own = self._parser.own_missing(column.spelling)
        missing = (
            own if own is not None else MISSING_VALUE if truths_of(column.levels[:9]) else MISSING
        )
        codes: dict[str, float | None] = {}
        for cell in series.drop_nulls().unique():
            codes[cell] = code_of(cell, column, missing)
        found = series.replace_strict(codes, default=None, return_dtype=pl.Float64)
        if spelt := [cell for cell, code in codes.items() if code is None and tidy_text(cell)]:
            self._parser.read_log.spelt_missing(column.name, without(series, spelt)[1])
        if self._counts_unseen and UNSEEN in codes.values():
            self._count_unseen(series, found == UNSEEN, column)
        floats: Floats = found.to_numpy()
        return floats if column.pool is None else np.where(floats == UNSEEN, column.pool, floats)

    def _count_unseen(self, series: pl.Series, unseen: pl.Series, column: Column) -> None:
        count, examples = int(unseen.sum()), first_rows(series, unseen, self._parser.offset)
        if not column.rare_share:
            self._parser.read_log.cells("unseen_levels", column.name, count, examples)
        elif _is_too_many(count, len(series), column):
            shown = quoted(dict.fromkeys(map(excerpt, examples.values())))
            self._parser.read_log.note(
                "unseen_levels",
                column.name,
                f'"{column.name}" has values that were rare or not seen in training, such as '
                f"{shown}, in {count:,} of {counted(len(series), 'row')}, where about "
                f"{100 * column.rare_share:.2g}% would be usual.",
            )

    def _texts(self, series: pl.Series, column: Column) -> Values:
        text = as_text(series)
        text = tidy(text) if column.kind == "text" else text.str.strip_chars()
        own = self._parser.own_missing(column.spelling)
        text, spelt = without(blank(text, text == ""), MISSING if own is None else own)
        self._parser.read_log.spelt_missing(column.name, spelt)
        cells = text.to_list()
        if column.kind == "image":
            cells = [cell and located(cell, self._folder) for cell in cells]
        return np.array(cells, dtype=object)


def _is_too_many(count: int, rows: int, column: Column) -> bool:
    """Whether unlisted values are far more frequent than the rare ones of training would be."""
    share = column.rare_share
    if column.pool is None:
        # Nothing was learnt about such values, so even one may be worth a word.
        return count > 3 * share * rows
    usual = min(2 * share, (1 + share) / 2) * rows
    return bool(count - 0.5 > usual + 3 * np.sqrt(usual * (1 - usual / rows)))


def code_of(cell: str, column: Column, missing: Collection[str]) -> float | None:
    """A level's position, or `UNSEEN`, or None for missing. A level may be spelt "NA"."""
    exact = column.lookup.exact
    if cell in exact or (cell := tidy_text(cell)) in exact:
        return float(exact[cell])
    if not cell or cell in missing:
        return None
    code = column.lookup.find(cell)
    return UNSEEN if code is None else float(code)


def to_frame(rows: Rows, columns: Sequence[Column]) -> pl.DataFrame:
    """The rows as a frame of floats, dates and text. An unseen level becomes missing."""
    return pl.DataFrame([_decoded(rows, j, column) for j, column in enumerate(columns)])


def _decoded(rows: Rows, j: int, column: Column) -> pl.Series:
    if column.kind in ("text", "image"):
        return pl.Series(column.name, rows.texts[column.name].tolist(), dtype=pl.String)
    values = np.ascontiguousarray(rows.values[:, j])
    if column.kind == "category":
        levels = pl.Series(column.name, [*column.levels, None], dtype=pl.String)
        return levels.gather(np.where(values >= 0, values, len(column.levels)).astype(np.int64))
    if column.kind == "number":
        return pl.Series(column.name, values, nan_to_null=True)
    counts = np.round(values * dates.MICROSECONDS_PER_DAY)
    return pl.Series(column.name, counts, nan_to_null=True).cast(pl.Int64).cast(pl.Datetime("us"))
