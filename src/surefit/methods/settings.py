"""The settings that a method declares: what users may fix, and where a search may look."""

import numbers
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from surefit.errors import did_you_mean

Settings = Mapping[str, Any]


@dataclass(frozen=True)
class Choice:
    """One of a few values. The first is the default."""

    values: tuple[Any, ...]
    help: str
    searched: bool = True

    @property
    def default(self) -> Any:
        return self.values[0]

    def accept(self, value: Any) -> Any:
        if value not in self.values:
            raise ValueError(did_you_mean(value, self.values))
        return self.values[self.values.index(value)]


@dataclass(frozen=True)
class Range:
    """A number. Searches stay between `low` and `high`; users may go from `least` to `most`.

    A default of None leaves the value to the method.
    """

    default: float | None
    low: float
    high: float
    help: str
    log: bool = False
    whole: bool = False
    least: float = 0.0
    most: float = float("inf")
    searched: bool = True

    def accept(self, value: Any) -> Any:
        is_number = isinstance(value, numbers.Real) and not isinstance(value, bool)
        in_range = is_number and self.least <= value <= self.most and value < float("inf")
        if not in_range or (self.whole and value != int(value)):
            upper = " or more" if self.most == float("inf") else f" to {self.most:g}"
            raise ValueError(f"Give a {'whole ' * self.whole}number, {self.least:g}{upper}.")
        return int(value) if self.whole else float(value)


Setting = Choice | Range
