"""Costly features of one fold, kept for the next candidate that trains on it."""

import hashlib
import time
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, TypeVar

import numpy as np

from surefit._utils.arrays import Values

T = TypeVar("T")
MOST_BYTES = 150_000_000


class Kept(NamedTuple):
    value: Any
    bytes: int
    seconds: float


@dataclass(frozen=True, eq=False)
class Memo:
    """One fit's view of `kept`. What it gives is shared, and so must not be changed."""

    # Once full, it takes nothing more.
    kept: dict[Hashable, Kept] = field(default_factory=dict)
    scope: tuple[bytes, ...] = ()
    # How long each thing that was recalled had taken to make.
    spared: list[float] = field(default_factory=list)

    def given(self, values: Values) -> "Memo":
        """For what depends on these rows or targets too."""
        return replace(self, scope=(*self.scope, hashlib.sha256(values.tobytes()).digest()))

    def recall(self, key: Hashable, make: Callable[[], T]) -> T:
        if entry := self.kept.get((self.scope, key)):
            self.spared.append(entry.seconds)
        else:
            started, known = time.perf_counter(), len(self.spared)
            value = make()
            seconds = time.perf_counter() - started + sum(self.spared[known:])
            entry = Kept(value, _bytes(value), seconds)
            if entry.bytes + sum(each.bytes for each in list(self.kept.values())) <= MOST_BYTES:
                self.kept[self.scope, key] = entry
        recalled: T = entry.value
        return recalled


def _bytes(value: Any) -> int:
    """Of the matrices, dense or sparse, in a value or a tuple."""
    if isinstance(value, tuple):
        return sum(map(_bytes, value))
    return value.nbytes if isinstance(value, np.ndarray) else 12 * getattr(value, "nnz", 0)
