"""What the training rows and the predictions looked like, for telling when new ones differ."""

from collections.abc import Iterator, Sequence

import numpy as np

from surefit._checks.statistics import commonest, draw
from surefit._record.magnitudes import Magnitudes, column_batches, summarise_magnitudes
from surefit._record.sketch import Sketch
from surefit._schema.columns import TEXT_KINDS, Column, Rows
from surefit._storage.codec import require, storable
from surefit._utils.arrays import Bools, Floats, Ints, is_array, single_precision
from surefit._utils.privacy import FEWEST_SHARING, rounded_values

MARKS = 19
# After a bin for each mark come one for all other values and one for missing values.
OTHER, MISSING = MARKS, MARKS + 1
# A sample of this size pins a share to within half a point.
MOST_ROWS, MOST_CELLS, LEAST_ROWS = 50_000, 4_000_000, 1_000


@storable("histograms")
class Histograms:
    """Counts of several quantities, one to a row of each array.

    The marks of an `ordered` quantity are the upper ends of its bins; those of any other are the
    codes that have a bin to themselves. Both rise, and are padded with NaN.
    """

    ordered: Bools
    marks: Floats
    counts: Ints

    def bincount(self, position: int, values: Floats) -> Ints:
        """New values of one quantity, counted in its bins."""
        return _bin_counts(_rounded(values), self.marks[position], bool(self.ordered[position]))

    def check(self) -> None:
        require(is_array(self.ordered, "b", (None,)), "histograms lack kinds")
        require(is_array(self.marks, "f", (len(self.ordered), MARKS)), "histograms lack bins")
        require(is_array(self.counts, "i", (len(self.ordered), MARKS + 2)), "counts are missing")
        require((self.counts >= 0).all(), "a count is negative")


@storable("reference")
class DriftReference:
    """Histograms of `column_quantities` and of `output_quantities`."""

    columns: Histograms
    outputs: Histograms
    magnitudes: Magnitudes | None = None
    sketch: Sketch | None = None
    # The size of the group that a training row was in, on average.
    group_size: float = 1.0
    # As `outputs`, in the use that the risk is stated for, where that is not the test rows'.
    stated_outputs: Histograms | None = None

    def check(self) -> None:
        count = len(self.columns.ordered)
        require(not self.magnitudes or len(self.magnitudes.least) == count, "magnitudes are uneven")
        require(1 <= self.group_size < np.inf, "the size of groups is impossible")


def summarise_reference(
    columns: Sequence[Column],
    rows: Rows,
    outputs: Floats,
    group: Ints | None = None,
    stated_outputs: Floats | None = None,
) -> DriftReference:
    """From the training rows, any groups of them, and outputs for rows that were not trained on."""
    chosen = draw(len(rows), min(MOST_ROWS, max(LEAST_ROWS, MOST_CELLS // max(len(columns), 1))))
    plain = Rows(rows.values, rows.texts)
    return DriftReference(
        _histograms(column_quantities(columns, plain.take(chosen))),
        _output_histograms(outputs),
        summarise_magnitudes(columns, plain.take(np.sort(chosen))),
        group_size=1.0 if group is None else float(np.bincount(group)[group].mean()),
        stated_outputs=None if stated_outputs is None else _output_histograms(stated_outputs),
    )


def _output_histograms(outputs: Floats) -> Histograms:
    return _histograms(output_quantities(outputs[draw(len(outputs), MOST_ROWS)]))


def column_quantities(columns: Sequence[Column], rows: Rows) -> Iterator[tuple[Floats, bool]]:
    """For each column, what is watched of it and whether that has an order.

    Text is watched by its length, and an image only by whether it is there.
    """
    for position, column in enumerate(columns):
        if column.kind in TEXT_KINDS:
            texts = rows.texts[column.name]
            lengths = np.array([np.nan if text is None else len(text) for text in texts], float)
            yield lengths * (column.kind == "text"), True
        else:
            yield rows.values[:, position], column.kind != "category"


def output_quantities(outputs: Floats) -> Iterator[tuple[Floats, bool]]:
    """The value or binary probability; or the likeliest class, and its probability."""
    if outputs.shape[1] <= 2:
        yield outputs[:, -1], True
    else:
        yield outputs.argmax(axis=1).astype(float), False
        yield outputs.max(axis=1), True


def _histograms(quantities: Iterator[tuple[Floats, bool]]) -> Histograms:
    listed = list(quantities)
    ordered = np.array([has_order for _, has_order in listed], dtype=bool)
    marks = np.full((len(listed), MARKS), np.nan)
    counts = np.zeros((len(listed), MARKS + 2), dtype=np.int32)
    for batch in column_batches(np.flatnonzero(ordered), len(listed[0][0]) if listed else 0):
        values = _rounded(np.array([listed[j][0] for j in batch]))
        marks[batch] = _deciles(values)
        counts[batch] = _ordered_counts(values, marks[batch])
    for j in np.flatnonzero(~ordered):
        levels, counted = _binned_levels(_rounded(listed[j][0]))
        marks[j, : len(levels)] = levels
        counts[j] = _bin_counts(counted, marks[j], ordered=False)
    return Histograms(ordered, marks, counts)


def _rounded(values: Floats) -> Floats:
    """A common value must stay in its bin when another file or batch changes its last digits."""
    return single_precision(values).astype(np.float64)


def _deciles(values: Floats) -> Floats:
    """The marks for each row of `values`."""
    is_finite = np.isfinite(values)
    places = is_finite.sum(axis=1, keepdims=True) * (np.arange(1, 10) / 10)
    deciles = _rounded(rounded_values(np.sort(np.where(is_finite, values, np.nan)), places))
    # A value that fills a tenth of the rows gets a bin of its own, lest it hide the rarer ones.
    ties = np.hstack([_count(values == decile[:, np.newaxis]) for decile in deciles.T])
    is_common = ties > np.maximum(FEWEST_SHARING - 1, _count(~np.isnan(values)) // 10)
    below = np.where(is_common, np.nextafter(deciles, -np.inf), np.nan)
    marks = np.sort(np.hstack([deciles, below, np.full((len(values), 1), np.nan)]))
    marks[:, 1:][marks[:, 1:] == marks[:, :-1]] = np.nan
    return np.sort(marks)


def _ordered_counts(values: Floats, marks: Floats) -> Ints:
    """`_bin_counts` of each row of `values`."""
    within = [_count(values <= mark[:, np.newaxis]) for mark in marks.T]
    totals = np.hstack([*within, _count(~np.isnan(values)), _count(np.ones_like(values, bool))])
    return np.diff(np.maximum.accumulate(totals, axis=1), prepend=0)


def _count(flags: Bools) -> Ints:
    return np.asarray(np.count_nonzero(flags, axis=1, keepdims=True))


def _binned_levels(codes: Floats) -> tuple[Floats, Floats]:
    """The codes that get a bin, and the rows that may be counted."""
    present = np.unique(codes[codes >= 0])
    if len(present) <= MARKS and len(codes) >= 10 * len(present):
        return present, codes
    # Levels picked for being common look commoner than they are, so count them on other rows.
    picking, counted = codes[::2], codes[1::2]
    return np.sort(commonest(picking, MARKS)).astype(float), counted


def _bin_counts(values: Floats, marks: Floats, ordered: bool) -> Ints:
    used = marks[~np.isnan(marks)]
    bins = np.searchsorted(used, values)
    bins[bins == len(used) if ordered else np.append(used, np.nan)[bins] != values] = OTHER
    bins[np.isnan(values)] = MISSING
    return np.bincount(bins, minlength=MARKS + 2)
