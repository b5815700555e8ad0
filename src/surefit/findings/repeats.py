"""Rows that repeat other rows."""

from collections.abc import Iterator, Sequence

import numpy as np

from surefit.arrays import Bools, Floats, Ints, Values
from surefit.findings.finding import Finding
from surefit.findings.sample import by_column, draw, is_kind
from surefit.tables.columns import Column
from surefit.tables.rows import Rows

LEAST_SHARE = 0.02
LEAST_REPEATS = 3
_CHUNK_CELLS = 32_768
_MIXER = np.uint64(0x9E3779B97F4A7C15)


def repeats_earlier(rows: Rows, earlier_rows: Rows) -> Bools:
    """Which of `rows` have the same inputs as one of `earlier_rows`. Missing equals missing."""
    if not len(earlier_rows) or not rows.values.shape[1]:
        return np.zeros(len(rows), dtype=bool)
    keys, earlier = _row_keys(rows), np.sort(_row_keys(earlier_rows))
    places = np.minimum(np.searchsorted(earlier, keys), len(earlier) - 1)
    return np.asarray(earlier[places] == keys)


def find_repeats(columns: Sequence[Column], rows: Rows, y: Values | None) -> Iterator[Finding]:
    """Whole rows, target included, that recur more often than coincidence explains."""
    keys = _row_keys(rows)
    if y is not None:
        keys += _mixed(np.asarray(y, dtype=np.float64))
    keys.sort()
    repeats = int(np.count_nonzero(keys[1:] == keys[:-1]))
    share = repeats / len(rows)
    if repeats < LEAST_REPEATS or share < LEAST_SHARE or share < 2 * _chance_share(columns, rows):
        return
    yield Finding(
        "repeats",
        None,
        f"{repeats:,} of {len(rows):,} rows ({share:.0%}) repeat another row exactly. A model can "
        "score well on them by memory. If they are copies by accident, remove them; if new rows "
        "will repeat old ones as often, leave them.",
    )


def _chance_share(columns: Sequence[Column], rows: Rows) -> float:
    """About what share of rows would repeat another if the columns were unrelated."""
    if rows.texts:
        return 0.0
    values = by_column(columns, rows, draw(len(rows), 1000))
    values = np.nan_to_num(values[~is_kind(columns, "text", "image")], nan=np.inf)
    values.sort(axis=1)
    starts = np.ones(values.shape, dtype=bool)
    starts[:, 1:] = values[:, 1:] != values[:, :-1]
    firsts = np.flatnonzero(starts)
    shares = np.diff(firsts, append=starts.size) / values.shape[1]
    typical_row_chance = np.exp(shares @ np.log(shares))
    return float(-np.expm1(-len(rows) / 2 * typical_row_chance))


def _row_keys(rows: Rows) -> Ints:
    """A 64-bit hash of each row, comparable within one process."""
    count, width = rows.values.shape
    factors = np.random.default_rng(0).integers(2**63, size=width, dtype=np.uint64) * 2 + 1
    keys = np.empty(count, dtype=np.uint64)
    step = max(1, _CHUNK_CELLS // max(width, 1))
    for start in range(0, count, step):
        keys[start : start + step] = _mixed(rows.values[start : start + step]) @ factors
    for name in sorted(rows.texts):
        keys *= _MIXER
        keys += np.fromiter(map(hash, rows.texts[name]), np.int64, count).view(np.uint64)
    return keys


def _mixed(values: Floats) -> Ints:
    """The bits of each value, stirred: small whole numbers differ only in their top bits."""
    canonical = np.add(values, 0.0, dtype=np.float64)  # Adding zero turns -0.0 into 0.0.
    canonical[np.isnan(canonical)] = np.nan
    bits = canonical.view(np.uint64)
    bits ^= bits >> np.uint64(32)
    bits *= _MIXER
    bits ^= bits >> np.uint64(29)
    return bits
