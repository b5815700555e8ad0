"""How large each column's numbers were in training, for telling when its unit has changed."""

from collections.abc import Sequence

import numpy as np

from surefit._schema.columns import Column, Rows
from surefit._storage.codec import require, storable
from surefit._utils.arrays import Bools, Floats, is_array

SHARES = (0.1, 0.5, 0.9)
FEWEST_VALUES = 10
MOST_DECIMALS = 6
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
