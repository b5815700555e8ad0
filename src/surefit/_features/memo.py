"""Costly features of one fold, kept for the next candidate that trains on it."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np

T = TypeVar("T")
MOST_BYTES = 150_000_000


@dataclass(eq=False)
class Memo:
    """What it gives is shared, and so must not be changed. Once full, it keeps nothing more."""

    # Sets the keys of one fold apart from those of the others that share `kept`.
    scope: Hashable = None
    kept: dict[Hashable, tuple[Any, int]] = field(default_factory=dict)

    def within(self, scope: Hashable) -> "Memo":
        return Memo((self.scope, scope), self.kept)

    def recall(self, key: Hashable, make: Callable[[], T]) -> T:
        if entry := self.kept.get((self.scope, key)):
            value: T = entry[0]
            return value
        value = make()
        size = _bytes(value)
        if size + sum(other for _, other in list(self.kept.values())) <= MOST_BYTES:
            self.kept[self.scope, key] = value, size
        return value


def _bytes(value: Any) -> int:
    """Of the matrices, dense or sparse, in a value or a tuple."""
    if isinstance(value, tuple):
        return sum(map(_bytes, value))
    return value.nbytes if isinstance(value, np.ndarray) else 12 * getattr(value, "nnz", 0)
