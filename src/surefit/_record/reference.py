"""What the training rows and the predictions looked like, for telling when new ones differ."""

from collections.abc import Iterator, Sequence

import numpy as np

from surefit._checks.statistics import commonest, draw
from surefit._record.magnitudes import Magnitudes, summarise_magnitudes
from surefit._record.sketch import Sketch
from surefit._schema.columns import TEXT_KINDS, Column, Rows
from surefit._storage.codec import require, storable
from surefit._utils.arrays import Bools, Floats, Ints, is_array, single_precision
from surefit._utils.privacy import FEWEST_SHARING, round_cuts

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
    kinds, all_marks, counts = [], [], []
    for values, ordered in quantities:
        # Sorted values are several times quicker to count.
        values = np.sort(_rounded(values)) if ordered else _rounded(values)
        found, counted = (_deciles(values), values) if ordered else _binned_levels(values)
        marks = np.full(MARKS, np.nan)
        marks[: len(found)] = found
        kinds.append(ordered)
        all_marks.append(marks)
        counts.append(_bin_counts(counted, marks, ordered))
    return Histograms(
        np.array(kinds, dtype=bool),
        np.reshape(all_marks, (-1, MARKS)),
        np.array(counts, dtype=np.int32).reshape(-1, MARKS + 2),
    )


def _rounded(values: Floats) -> Floats:
    """A common value must stay in its bin when another file or batch changes its last digits."""
    return single_precision(values).astype(np.float64)


def _deciles(rising: Floats) -> Floats:
    known = rising[~np.isnan(rising)]
    deciles = _rounded(round_cuts(known, np.arange(1, 10) / 10))
    # A value that fills a tenth of the rows gets a bin of its own, lest it hide the rarer ones.
    ties = np.searchsorted(known, deciles, "right") - np.searchsorted(known, deciles, "left")
    below = np.nextafter(deciles[ties > max(FEWEST_SHARING - 1, len(known) // 10)], -np.inf)
    return np.union1d(deciles, below)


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
