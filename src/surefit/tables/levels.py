"""Finding a category's level, or a class, however a value is written."""

import re
from collections.abc import Callable, Sequence
from decimal import Decimal
from functools import cached_property

from surefit.tables.names import fold
from surefit.tables.words import text_of, truth_of, truths_of

_NUMBER = re.compile(r"[-+]?([0-9]+[.,]?[0-9]*|[.,][0-9]+)(e[-+]?[0-9]{1,3})?")
_MIDNIGHT = re.compile(r"(?<=\d{4}-\d\d-\d\d)t?00:00:00(\.0+)?$")


def _meaning(text: str) -> object:
    """Equal for 7, 7.0 and "007"."""
    folded = fold(text)
    if _NUMBER.fullmatch(folded):
        return Decimal(folded.replace(",", "."))
    return _MIDNIGHT.sub("", folded)


class Levels:
    """Matches exactly if it can; else by case and spacing, or by meaning, if only one level fits.

    >>> Levels(["007", "New York"]).find(7.0), Levels(["no", "yes"]).find(True)
    (0, 1)
    """

    def __init__(self, levels: Sequence[object]) -> None:
        self.exact = {text_of(level): code for code, level in enumerate(levels)}

    def find(self, value: object) -> int | None:
        text = text_of(value)
        if text in self.exact:
            return self.exact[text]
        for key, codes in self._tolerant:
            if (found := key(text)) in codes:
                return codes[found]
        return None

    @cached_property
    def _tolerant(self) -> list[tuple[Callable[[str], object], dict[object, int | None]]]:
        keys: list[Callable[[str], object]] = [fold, _meaning]
        if truths_of(self.exact) or self.exact.keys() <= {"0", "1"}:
            keys.append(truth_of)
        return [(key, self._codes_by(key)) for key in keys]

    def _codes_by(self, key: Callable[[str], object]) -> dict[object, int | None]:
        codes: dict[object, int | None] = {}
        for text, code in self.exact.items():
            found = key(text)
            codes[found] = None if found in codes else code
        return codes
