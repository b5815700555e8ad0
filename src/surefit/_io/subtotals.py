"""Finding the rows of subtotals inside a table.

A label is not enough, as "Total" is also a company and "Total Recall" a film. The labelled rows
must stand out in one column: by holding the sums of the rows beside them, or by leaving it empty.
"""

import re
from collections.abc import Iterator

import numpy as np
import polars as pl

from surefit._io.read_log import ReadLog, excerpt
from surefit._utils.arrays import Bools, Floats, Ints

TOTAL = (
    r"total g[eé]n[eé]ral|total geral|totale complessivo"
    r"|(?:grand|sub|sous|zwischen|gesamt|eind)?[- ]?"
    r"(?:totals?|totaal|totale|totalt|sum|summe|summa|suma|ergebnis)"
    r"|(?:ins)?gesamt|razem|ogółem|celkem|yhteensä|i alt|összesen|(?:ara |genel )?toplam"
    r"|[合小総總总][計计]|[합소총]계|итого|всего"
)
# "All", as pandas calls its margins, is also a common level: only its sums can tell.
_LABEL = rf"(?i)^\W*(?:{TOTAL})\b|(?:\b(?:{TOTAL})|\s(?:average|count))\W*$|^all$"
_LABEL_COLUMNS = 3
_COLUMNS_JUDGED = 30
_MARKS_JUDGED = 50
_ROWS_JUDGED = 2_000
_ROWS_SEARCHED = 50_000


class Subtotals:
    """Remembers from chunk to chunk what the table has shown."""

    def __init__(self, read_log: ReadLog) -> None:
        self._read_log = read_log
        self._has_labelled = False
        self._rows_without = 0
        # The columns in which a gap may mark a subtotal that has no label.
        self._gap_columns = list(range(_LABEL_COLUMNS))

    def without(self, chunk: pl.DataFrame) -> pl.DataFrame:
        if self._rows_without > _ROWS_SEARCHED and not self._has_labelled:
            return chunk
        cells = chunk[:, :_COLUMNS_JUDGED]
        leading = cells.get_columns()[:_LABEL_COLUMNS]
        if leading[-1].has_nulls():
            leading.append(cells.select(pl.coalesce(pl.all())).to_series())
        marked = np.logical_or.reduce([_true(series.str.contains(_LABEL)) for series in leading])
        found = self._labelled(cells, marked) if marked.any() else self._unlabelled(cells)
        if not found.any():
            self._rows_without += chunk.height
            return chunk
        example = " ".join(filter(None, cells.row(int(found.argmax()))))
        self._read_log.rows("subtotal", int(found.sum()), excerpt(example))
        return chunk.filter(~found)

    def _labelled(self, cells: pl.DataFrame, marked: Bools) -> Bools:
        rows = np.flatnonzero(marked)
        head = slice(rows[:_MARKS_JUDGED][-1] + _ROWS_JUDGED)
        labels = [_label_kind(cells, int(row)) for row in rows[:_MARKS_JUDGED]]
        if not self._has_labelled and (any(labels) or len(rows) > 1):
            sums = _sums(cells[head], marked[head]).sum()
            has_sums = sums >= max(1 if any(labels) else 2, 0.6 * marked[head].sum())
            self._has_labelled = has_sums or (
                labels.count("group") > 1
                and any(
                    gap[marked].mean() >= 0.8 and gap[~marked].sum() < 0.05 * (~marked).sum()
                    for gap in (_true(series.is_null()) for series in cells)
                )
            )
        if not self._has_labelled:
            return np.zeros_like(marked)
        found = _sums(cells, marked)
        found[rows] = [found[row] or bool(_label_kind(cells, int(row))) for row in rows]
        return found

    def _unlabelled(self, cells: pl.DataFrame) -> Bools:
        for j in self._gap_columns[: cells.width]:
            marked = _true(cells.to_series(j).is_null())
            head = marked[:_ROWS_JUDGED]
            needed = max(2, 0.8 * head.sum())
            if 1 < head.sum() <= len(head) / 3 and _sums(cells[: len(head)], head).sum() >= needed:
                self._gap_columns = [j]
                return _sums(cells, marked)
        self._gap_columns = []
        return np.zeros(cells.height, dtype=bool)


def _true(series: pl.Series) -> Bools:
    return series.fill_null(False).to_numpy()


def _label_kind(cells: pl.DataFrame, row: int) -> str:
    """Gives "group" for "Subtotal", or "North Total" beside "North", and "bare" for "Total"."""
    beside = {cell for other in cells[max(row - 1, 0) : row + 2].rows() for cell in other if cell}
    for label in (cell for cell in cells.row(row) if cell and re.search(_LABEL, cell)):
        rest = re.sub(r"^\W*(for |of )?|\W+$", "", re.sub(_LABEL, "", label))
        if rest in beside or not rest:
            return "group" if rest or "sub" in label.lower() else "bare"
    return ""


def _sums(cells: pl.DataFrame, marked: Bools) -> Bools:
    """The marked rows that hold the sum of a group above or below, in the column that has most."""
    rows, best = np.flatnonzero(marked), np.zeros_like(marked)
    for numbers in _readings(cells, rows):
        parts, starts = np.r_[0, np.where(marked, 0, numbers)], np.r_[0, rows + 1]
        totals, sizes = np.add.reduceat(parts, starts), np.add.reduceat(parts != 0, starts)
        # The parts may have been rounded. Zeros and ones add up by chance.
        slack = np.minimum(sizes / 2, np.abs(totals) / 1000) + 0.005 * sizes * (parts % 1).any()
        totals = np.where((sizes > 1) & (np.abs(totals) > sizes), totals, np.nan)
        for side in (slice(-1), slice(1, None)):
            fits = np.abs(numbers[rows] - totals[side]) <= slack[side]
            if fits.sum() > best.sum():
                best[rows] = fits
    return best


def _readings(cells: pl.DataFrame, rows: Ints) -> Iterator[Floats]:
    """The columns with numbers in these rows, under either decimal mark, with 0 for the rest."""
    for series in cells:
        if series.gather(rows).str.contains(r"^\D{0,4}\d[\d\s.,']*\D{0,4}$").any():
            texts = [series]
            if series.cast(pl.Float64, strict=False).null_count() > series.null_count():
                texts = [series.str.replace_all(f"[^0-9{mark}-]", "") for mark in ".,"]
                texts[1] = texts[1].str.replace(",", ".")
            for text in texts:
                yield np.nan_to_num(
                    text.cast(pl.Float64, strict=False).to_numpy(), posinf=0, neginf=0
                )
