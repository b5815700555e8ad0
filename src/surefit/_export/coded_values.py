"""The values behind the keys of a target coding, which holds only their hashes."""

from collections.abc import Mapping

import numpy as np

from surefit._features import target_coding as coding
from surefit._features.dates import _MOST_DAYS
from surefit._utils.arrays import Floats, Ints, Values

# Stands for a gap among the values, as it does in the hashes.
GAP = coding._GAP
_LARGEST_CODE = 1e15
_MOST_TRIED = 1 << 21


def coded_numbers(coded: coding.TargetCoding, pair: int) -> Floats:
    """The whole numbers or seconds that have a key in a column coded alone: the hash undone.

    Now and then another pair's key gives one too. That is harmless: it would match in `predict`.
    """
    # A key is the hash times this even factor, plus the salt, so its top bit is lost.
    half = (int(coding._MIX) + 1) // 2
    unsalted = coded.keys - coded._salts[pair]
    hashes = (unsalted[unsalted % 2 == 0] >> 1) * np.uint64(pow(half, -1, 2**64))
    bits = np.concatenate([hashes, hashes ^ np.uint64(2**63)])
    bits ^= bits >> coding._SHIFT
    bits *= np.uint64(pow(int(coding._MIX), -1, 2**64))
    bits ^= bits >> coding._SHIFT
    values = bits.view(np.float64)
    values = values[np.isfinite(values)]
    values = values[np.abs(values) < _LARGEST_CODE]
    is_moment = (np.abs(values) < _MOST_DAYS) & coding.is_whole(values, coding.SECONDS_PER_DAY)
    return np.asarray(values[coding.is_whole(values) | is_moment])


def matches(
    coded: coding.TargetCoding, pair: int, values: Mapping[int, Floats]
) -> tuple[Ints, Ints]:
    """Which combinations of its columns' `values` have a key, and their rows of the table.

    Values i and k of the first and second column are combination i * len(second's values) + k.
    """
    first, second = int(coded.first[pair]), int(coded.second[pair])
    left, right = coding._hashes(values[first]), coding._hashes(values[second])
    salt = coded._salts[pair]
    if first == second:
        found, rows = _found(coded, coding._keys(left, right, salt))
        return found * (len(right) + 1), rows
    parts, step = [], _MOST_TRIED // len(right) + 1
    for start in range(0, len(left), step):
        keys = coding._keys(left[start : start + step, np.newaxis], right, salt)
        found, rows = _found(coded, keys.ravel())
        parts.append((found + start * len(right), rows))
    found, rows = map(np.concatenate, zip(*parts, strict=True))
    return found, rows


def _found(coded: coding.TargetCoding, keys: Values) -> tuple[Ints, Ints]:
    places = coded._places(keys)
    found = np.flatnonzero(coded.keys.take(places, mode="clip") == keys)
    return found, places[found]
