"""How large each column's numbers were in training, for telling when its unit has changed."""

from collections.abc import Iterator, Sequence

import numpy as np

from surefit._schema.columns import Column, Rows
from surefit._storage.codec import require, storable
from surefit._utils.arrays import Bools, Floats, Ints, is_array

SHARES = (0.1, 0.5, 0.9)
FEWEST_VALUES = 10
MOST_DECIMALS = 6
SAMPLED = 200
BATCH_CELLS = 250_000
# The rows that an even spread would have put below the least value, if a column is to count as
# keeping clear of zero.
CLEAR_OF_ZERO = 10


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
    numbers = np.flatnonzero([column.kind == "number" for column in columns])
    for batch in column_batches(numbers, len(rows)):
        values = np.ascontiguousarray(rows.values[:, batch].T, dtype=np.float64)
        values[np.isinf(values)] = np.nan
        counts = np.count_nonzero(np.abs(values) > 0, axis=1)
        j, values, counts = (each[counts >= FEWEST_VALUES] for each in (batch, values, counts))
        if not len(j):
            continue
        sizes = np.sort(np.where(values == 0, np.nan, np.abs(values)))
        typical = np.take_along_axis(sizes, np.outer(counts, SHARES).astype(np.intp), axis=1)
        usual[j] = [[float(f"{size:.2g}") for size in each] for each in typical.tolist()]
        with np.errstate(over="ignore"):
            least[j] = np.ldexp(0.5, np.frexp(sizes[:, 0])[1])
            most[j] = np.ldexp(1.0, np.frexp(np.fmax.reduce(sizes, axis=1))[1])
            is_clear = least[j] * counts / 2 / CLEAR_OF_ZERO >= usual[j, 1] - least[j]
        clear_of_zero[j] = is_clear & (np.fmin.reduce(values, axis=1) > 0)
        decimals[j] = _decimals(sizes, counts[:, np.newaxis])
        rising[j] = ~(values < np.fmax.accumulate(values, axis=1)).any(axis=1)
    return Magnitudes(usual, least, most, decimals, clear_of_zero, rising)


def column_batches(positions: Ints, rows: int) -> Iterator[Ints]:
    """Runs of columns to work on at once: a call for each would take seconds on a wide table."""
    size = max(1, BATCH_CELLS // max(rows, 1))
    return (positions[start : start + size] for start in range(0, len(positions), size))


def _decimals(sizes: Floats, counts: Ints) -> Floats:
    """For each sorted row, judged by its least values and as many spread over the rest."""
    steps = np.arange(min(SAMPLED, sizes.shape[1]))
    places = np.hstack([steps * np.ones_like(counts), steps * (1 + counts // SAMPLED)])
    some = np.take_along_axis(sizes, np.where(places < counts, places, 0), axis=1)
    decimals = np.full(len(sizes), np.nan)
    for n in range(-MOST_DECIMALS, MOST_DECIMALS + 1):
        likely = np.flatnonzero(np.isnan(decimals) & fits(some[:, 0], n))
        decimals[likely[fits(some[likely], n).all(axis=1)]] = n
    return decimals


def at_shares(rising: Floats) -> Floats:
    return rising[[int(share * len(rising)) for share in SHARES]]


def fits(sizes: Floats, decimals: float) -> Bools:
    """Which positive numbers can be written with so many decimals. With -1, the multiples of 10."""
    scaled = np.minimum(sizes, 1e300) * 10.0**decimals
    return np.asarray(np.abs(scaled - np.round(scaled)) <= 1e-12 * scaled)
