"""Finding the rows of subtotals inside a table.

A label is not enough, as "Total" is also a company and "Total Recall" a film. The labelled rows
must stand out in one column: by holding the sums of the rows beside them, or by leaving it empty.
"""

import re

import numpy as np
import polars as pl

from surefit._io.read_log import ReadLog, excerpt
from surefit._utils.arrays import Bools

TOTAL = (
    r"(?:grand|sub|sous|zwischen|gesamt)?[- ]?(?:totals?|totaal|totale|sum|summe|suma|ergebnis)"
    r"|gesamt|[合小][計计]|总计|итого"
)
_LABEL = rf"(?i)^\W*(?:{TOTAL})\b|(?:\b(?:{TOTAL})|\s(?:average|count))\W*$"
_LABEL_COLUMNS = 3
_COLUMNS_JUDGED = 30
_ROWS_JUDGED = 50


class Subtotals:
    """Remembers from chunk to chunk that the table has subtotals."""

    def __init__(self, read_log: ReadLog) -> None:
        self._read_log = read_log
        self._has_labelled = False

    def without(self, chunk: pl.DataFrame) -> pl.DataFrame:
        cells = chunk[:, :_COLUMNS_JUDGED]
        first = cells.to_series(0)
        leading = [
            first if not first.has_nulls() else cells.select(pl.coalesce(pl.all())).to_series()
        ]
        leading += cells.get_columns()[1:_LABEL_COLUMNS]
        marked = np.logical_or.reduce([_true(series.str.contains(_LABEL)) for series in leading])
        found = self._labelled(cells, marked) if marked.any() else _unlabelled(cells)
        if not found.any():
            return chunk
        example = " ".join(filter(None, cells.row(int(found.argmax()))))
        self._read_log.rows("subtotal", int(found.sum()), excerpt(example))
        return chunk.filter(~found)

    def _labelled(self, cells: pl.DataFrame, marked: Bools) -> Bools:
        rows = np.flatnonzero(marked)
        head = slice(rows[:_ROWS_JUDGED][-1] + 1000)
        sums = _sums(cells[head], marked[head])
        plain = sum(_is_plain(cells, int(row)) for row in rows[:_ROWS_JUDGED])
        gaps = (_true(series.is_null()) for series in cells)
        has_gaps = plain > 1 and any(
            gap[marked].mean() >= 0.8 and gap[~marked].sum() < 0.05 * (~marked).sum()
            for gap in gaps
        )
        has_sums = sums.sum() >= max(1 if plain else 2, 0.6 * marked[head].sum())
        self._has_labelled |= has_gaps or has_sums
        if not self._has_labelled:
            return np.zeros_like(marked)
        found = _sums(cells, marked)
        found[rows] = [found[row] or _is_plain(cells, int(row)) for row in rows]
        return found


def _true(series: pl.Series) -> Bools:
    return series.fill_null(False).to_numpy()


def _is_plain(cells: pl.DataFrame, row: int) -> bool:
    """Whether a row's label is just the word, or the word and the group of a row beside it."""
    beside = {cell for other in cells[max(row - 1, 0) : row + 2].rows() for cell in other if cell}
    labels = [cell for cell in cells.row(row) if cell and re.search(_LABEL, cell)]
    rests = [re.sub(r"^\W*(for |of )?|\W+$", "", re.sub(_LABEL, "", label)) for label in labels]
    return any(not rest or rest in beside for rest in rests)


def _unlabelled(cells: pl.DataFrame) -> Bools:
    """Rows with a gap in one of the first columns, if nearly all of them hold sums."""
    for series in cells.get_columns()[:_LABEL_COLUMNS]:
        if 1 < series.null_count() <= len(series) / 3:
            marked = _true(series.is_null())
            head = slice(np.flatnonzero(marked)[:_ROWS_JUDGED][-1] + 1)
            if _sums(cells[head], marked[head]).sum() >= max(2, 0.8 * marked[head].sum()):
                return _sums(cells, marked)
    return np.zeros(cells.height, dtype=bool)


def _sums(cells: pl.DataFrame, marked: Bools) -> Bools:
    """The marked rows that hold the sum of a group above or below, in the column that has most."""
    rows, best = np.flatnonzero(marked), np.zeros_like(marked)
    for series in cells:
        # Currency signs go, and either mark may be the decimal one.
        for noise in (r"[^0-9.-]", r"[^0-9,-]")[: 1 + series.str.contains(",").any()]:
            text = series.str.replace_all(noise, "").str.replace(",", ".")
            numbers = text.cast(pl.Float64, strict=False).fill_null(0).to_numpy()
            parts, own = np.where(marked, 0, numbers), numbers[rows]
            totals = np.add.reduceat(np.r_[0, parts], np.r_[0, rows + 1])
            sizes = np.add.reduceat(np.r_[0, parts != 0], np.r_[0, rows + 1])
            # Each part may have been rounded to the cent. Zeros and ones add up by chance.
            slack = 0.005 * sizes * (parts % 1).any() + 1e-9 * np.abs(totals)
            totals = np.where((sizes > 1) & (np.abs(totals) > sizes), totals, np.nan)
            for side in (slice(-1), slice(1, None)):
                fits = np.abs(own - totals[side]) <= slack[side]
                if fits.sum() > best.sum():
                    best[rows] = fits
    return best
