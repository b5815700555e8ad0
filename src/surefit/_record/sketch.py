"""A sketch of the training rows: it tells that a table overlaps them, but not that one row does.

Each row hashes to one bit, and a third of all bits are set, so any other row matches one time in
three. A fifth of the rows are left out at random, so a miss proves nothing either.

Only rows that occur once are sketched. A new row repeats such a row with a chance that the
training rows themselves tell (Good, 1953), so a table with few distinct rows is not taken for a
copy.
"""

import os
import zlib
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from surefit._schema.columns import Column, Rows
from surefit._storage.codec import require, storable
from surefit._utils.arrays import Ints, Values, single_precision

BITS_PER_ROW = 2
KEPT = 0.8
SKETCH_MOST_ROWS = 200_000
_CHUNK_CELLS = 32_768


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
