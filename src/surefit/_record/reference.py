"""What the training rows and the predictions looked like, for telling when new ones differ."""

import os
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from surefit._models.trees.predictors import is_array, single_precision
from surefit._schema.columns import Column, Rows
from surefit._storage.codec import require, storable
from surefit._utils.arrays import Bools, Floats, Ints, Values
from surefit._utils.privacy import FEWEST_SHARING, round_cuts

SHARES = (0.1, 0.5, 0.9)
FEWEST_VALUES = 10
MOST_DECIMALS = 6
# The rows that an even spread would have put below the least value, if a column is to count as
# keeping clear of zero.
CLEAR_OF_ZERO = 10
BITS_PER_ROW = 2
KEPT = 0.8
SKETCH_MOST_ROWS = 200_000
_CHUNK_CELLS = 32_768
MARKS = 19
# After a bin for each mark come one for all other values and one for missing values.
OTHER, MISSING = MARKS, MARKS + 1
# A sample of this size pins a share to within half a point.
MOST_ROWS, MOST_CELLS, LEAST_ROWS = 50_000, 4_000_000, 1_000


# How large each column's numbers were in training, for telling when its unit has changed.


@storable("magnitudes")
class Magnitudes:
    """Of the absolute values other than zero. NaN for a column that has too few, or no numbers."""

    # At each of `SHARES`, to two digits: (columns, 3).
    usual: Floats
    # Powers of two that enclose them all.
    least: Floats
    most: Floats
    # How many decimals every value fits in: -2 for hundreds, NaN for more than `MOST_DECIMALS`.
    decimals: Floats
    clear_of_zero: Bools
    # Whether the column rose from row to row, as a counter does.
    rising: Bools

    def check(self) -> None:
        count = len(self.least)
        require(is_array(self.usual, "f", (count, len(SHARES))), "magnitudes are missing")
        for values in (self.least, self.most, self.decimals):
            require(is_array(values, "f", (count,)), "magnitudes are uneven")
        for flags in (self.clear_of_zero, self.rising):
            require(is_array(flags, "b", (count,)), "magnitudes are uneven")


def summarise_magnitudes(columns: Sequence[Column], rows: Rows) -> Magnitudes:
    usual = np.full((len(columns), len(SHARES)), np.nan)
    least, most, decimals = np.full((3, len(columns)), np.nan)
    clear_of_zero, rising = np.zeros((2, len(columns)), dtype=bool)
    for j, column in enumerate(columns):
        values = rows.values[:, j]
        values = values[np.isfinite(values)]
        sizes = np.sort(np.abs(values[values != 0]))
        if column.kind != "number" or len(sizes) < FEWEST_VALUES:
            continue
        usual[j] = [float(f"{size:.2g}") for size in at_shares(sizes)]
        with np.errstate(over="ignore"):
            least[j], most[j] = np.ldexp([0.5, 1.0], np.frexp(sizes[[0, -1]])[1])
            below = least[j] * len(sizes) / 2
            clear_of_zero[j] = values.min() > 0 and below / CLEAR_OF_ZERO >= usual[j, 1] - least[j]
        some = np.concatenate([sizes[:200], sizes[:: 1 + len(sizes) // 200]])
        fitting = (n for n in range(-MOST_DECIMALS, MOST_DECIMALS + 1) if fits(some, n).all())
        decimals[j] = next(fitting, np.nan)
        rising[j] = (values[1:] >= values[:-1]).all()
    return Magnitudes(usual, least, most, decimals, clear_of_zero, rising)


def at_shares(rising: Floats) -> Floats:
    return rising[[int(share * len(rising)) for share in SHARES]]


def fits(sizes: Floats, decimals: float) -> Bools:
    """Which positive numbers can be written with so many decimals. With -1, the multiples of 10."""
    scaled = np.minimum(sizes, 1e300) * 10.0**decimals
    return np.asarray(np.abs(scaled - np.round(scaled)) <= 1e-12 * scaled)


# A sketch of the training rows: it tells that a table overlaps them, but not that one row does.
#
# Each row hashes to one bit, and a third of all bits are set, so any other row matches one time in
# three. A fifth of the rows are left out at random, so a miss proves nothing either.
#
# Only rows that occur once are sketched. A new row repeats such a row with a chance that the
# training rows themselves tell (Good, 1953), so a table with few distinct rows is not taken for a
# copy.


@dataclass(frozen=True)
class Overlap:
    """The estimated `share` of a table's distinct rows that were trained on, the share that new
    rows would have `by_chance`, and the chance that new rows would match as well as these."""

    share: float
    by_chance: float
    p_value: float


@storable("sketch")
class Sketch:
    bits: bytes
    # The chance that a new row repeats a row that training had once.
    repeats: float
    # In a long table, only rows whose keys are multiples of this are sketched.
    step: int

    def check(self) -> None:
        require(self.bits and 0 <= self.repeats <= 1 and 0 < self.step < 2**32, "a sketch is unfit")

    def overlap(self, keys: Ints) -> Overlap:
        from scipy.special import bdtrc

        bits = np.unpackbits(np.frombuffer(self.bits, np.uint8))
        keys = keys[keys % self.step == 0]
        distinct, filled = np.unique(keys), float(bits.mean())
        if not len(keys) or filled == 1:
            return Overlap(0.0, 0.0, 1.0)
        hits = int(bits[distinct // self.step % len(bits)].sum())
        gain = KEPT * (1 - filled)
        by_chance = min(1.0, self.repeats * len(keys) / len(distinct))
        p_value = float(bdtrc(hits - 1, len(distinct), filled + gain * by_chance))
        return Overlap(min(1.0, (hits / len(distinct) - filled) / gain), by_chance, p_value)


def sketch_of(keys: Ints) -> Sketch:
    distinct, counts = np.unique(keys, return_counts=True)
    repeats = min(1.0, 2 * (np.count_nonzero(counts == 2) + 1) / len(keys))
    single = distinct[counts == 1]
    step = 1 + len(single) // SKETCH_MOST_ROWS
    single = single[single % step == 0] // step
    bits = np.zeros(8 * (1 + BITS_PER_ROW * len(single) // 8), dtype=bool)
    # Seeded by all the rows, so that nobody who lacks them can tell which were left out.
    kept = np.random.default_rng(int(keys.sum())).permutation(single)[: round(KEPT * len(single))]
    bits[kept % len(bits)] = True
    return Sketch(np.packbits(bits).tobytes(), float(repeats), step)


def row_keys(columns: Sequence[Column], rows: Rows, y: Values) -> Ints:
    """A hash of each row with its target, the same in every process and from every file format."""
    width = rows.values.shape[1] + 1
    factors = _stirred(np.arange(1, width + 1, dtype=np.uint64)) | np.uint64(1)
    keys: Ints = np.empty(len(rows), dtype=np.uint64)
    step = max(1, _CHUNK_CELLS // width)
    for start in range(0, len(rows), step):
        part = slice(start, start + step)
        values = single_precision(np.column_stack([y[part] * 1.0, rows.values[part]]))
        # Zero has two bit patterns, and NaN has many.
        values = np.where(np.isnan(values), np.inf, values + 0.0).astype(np.float32)
        keys[part] = _stirred(values.view(np.uint32).astype(np.uint64)) @ factors
    for column in columns:
        if column.name in rows.texts:
            texts = (text or "" for text in rows.texts[column.name])
            texts = (os.path.basename(text) if column.kind == "image" else text for text in texts)
            sums = (zlib.crc32(text.encode(errors="replace")) for text in texts)
            keys = _stirred(keys) + np.fromiter(sums, np.uint64, len(keys))
    return _stirred(keys)


def _stirred(bits: Ints) -> Ints:
    for factor in (0xBF58476D1CE4E5B9, 0x94D049BB133111EB):
        bits = (bits ^ (bits >> np.uint64(31))) * np.uint64(factor)
    return bits ^ (bits >> np.uint64(31))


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
        return _tally(_rounded(values), self.marks[position], bool(self.ordered[position]))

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

    def check(self) -> None:
        count = len(self.columns.ordered)
        require(not self.magnitudes or len(self.magnitudes.least) == count, "magnitudes are uneven")
        require(1 <= self.group_size < np.inf, "the size of groups is impossible")


def summarise_reference(columns: Sequence[Column], rows: Rows, outputs: Floats) -> DriftReference:
    """From the training rows, and the predictor's outputs on any rows that it did not train on."""
    most = min(MOST_ROWS, max(LEAST_ROWS, MOST_CELLS // max(len(columns), 1)))
    rng = np.random.default_rng(0)
    chosen = np.sort(rng.choice(len(rows), min(most, len(rows)), replace=False))
    sample = Rows(rows.values, rows.texts).take(chosen)
    shuffled = sample.take(rng.permutation(len(sample)))
    outputs = outputs[rng.choice(len(outputs), min(MOST_ROWS, len(outputs)), replace=False)]
    return DriftReference(
        _histograms(column_quantities(columns, shuffled)),
        _histograms(output_quantities(outputs)),
        summarise_magnitudes(columns, sample),
    )


def column_quantities(columns: Sequence[Column], rows: Rows) -> Iterator[tuple[Floats, bool]]:
    """For each column, what is watched of it and whether that has an order.

    Text is watched by its length, and an image only by whether it is there.
    """
    for position, column in enumerate(columns):
        if column.kind in ("text", "image"):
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
        found, counted = (_deciles(values), values) if ordered else _commonest(values)
        marks = np.full(MARKS, np.nan)
        marks[: len(found)] = found
        kinds.append(ordered)
        all_marks.append(marks)
        counts.append(_tally(counted, marks, ordered))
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


def _commonest(codes: Floats) -> tuple[Floats, Floats]:
    """The codes that get a bin, and the rows that may be counted."""
    present = np.unique(codes[codes >= 0])
    if len(present) <= MARKS and len(codes) >= 10 * len(present):
        return present, codes
    # Levels picked for being common look commoner than they are, so count them on other rows.
    picking, counted = codes[::2], codes[1::2]
    present, counts = np.unique(picking[picking >= 0], return_counts=True)
    return np.sort(present[np.argsort(-counts, kind="stable")[:MARKS]]), counted


def _tally(values: Floats, marks: Floats, ordered: bool) -> Ints:
    used = marks[~np.isnan(marks)]
    bins = np.searchsorted(used, values)
    bins[bins == len(used) if ordered else np.append(used, np.nan)[bins] != values] = OTHER
    bins[np.isnan(values)] = MISSING
    return np.bincount(bins, minlength=MARKS + 2)
