"""Numbers as people write them: 1.234,5, (3), $56.7M, 45%, 7 kg, 2h 50m, 5'11", <0.5."""

import math
import re
from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from surefit._parsing import units
from surefit._parsing.units import CURRENCY, is_sign
from surefit._utils.arrays import Floats, Ints

__all__ = ["Quantity", "is_sign", "looks_like_number", "parse_quantity"]
OTHER_MARK = {".": ",", ",": "."}
_EXPONENT = r"(?:[eE][-+]?[0-9]+)?"
_UNIT = r"""(?:(?:[ck]?m|ft)[23]|[%‰°℃℉/A-Za-zµμΩ][A-Za-zµμłč°/²³. ]{0,15}|["'])"""
_LIMIT = re.compile(
    r"(?:(<=?|≤|less than|under|below|up to)|(>=?|≥|more than|over|above)|[~≈]) ?", re.I
)
_AMOUNT = re.compile(
    rf"(?P<bracket>\()?(?P<sign>[-+])? ?(?P<before>{CURRENCY})? ?(?P<inner>[-+(])?"
    rf"(?P<digits>(?:[0-9](?:[0-9.,' ]*[0-9])?[.,]?|[.,][0-9]+){_EXPONENT})(?P<minus>-)?"
    rf"(?P<plus>\+)? ?(?P<after>{_UNIT}?{CURRENCY}|{_UNIT})?(?P<last_plus>\+)?(?P<close>\))?"
)
_TERM = r"""([0-9]+(?:[.,][0-9]+)?) ?([a-z]+|["'])\.?"""
_COMPOUND = re.compile(rf"(?:{_TERM}(?:,? and |,? |-|)){{1,4}}(?:{_TERM}|(?P<bare>[0-9]{{1,2}}))")
# The unit that may be left off after another, as in 1h30 and 5'11.
_NEXT_UNIT = {"h": "min", "hr": "min", "'": "in", "ft": "in", "st": "lb", "min": "s"}
_CLOCK = re.compile(
    r"(?:([0-9]+) ?d(?:ays?)?,? )?([0-9]{1,4}):([0-5][0-9])(?::([0-5][0-9]))?([.,][0-9]+)?"
    r" ?([ap]m)?"
)
_TYPOGRAPHY = str.maketrans(
    dict.fromkeys("−–－", "-")
    | dict.fromkeys("\xa0\u2009\u202f", " ")
    | dict(zip("０１２３４５６７８９．，＋％￥＜＞’′”″", "0123456789.,+%¥<>''\"\"", strict=True))
)
_LIMIT_DIGITS = 10


def numeral_pattern(mark: str) -> str:
    """Digits that make sense under a decimal mark, for both Python and polars."""
    group, point = f"[{OTHER_MARK[mark]} ']", f"[{mark}]"
    indian = rf"[1-9][0-9]?(?:{group}[0-9]{{2}})+{group}[0-9]{{3}}"
    whole = rf"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:{group}[0-9]{{3}})+|{indian})"
    return rf"(?:{whole}(?:{point}[0-9]*)?|{point}[0-9]+){_EXPONENT}"


_NUMERALS = {mark: re.compile(numeral_pattern(mark)) for mark in OTHER_MARK}
_UNDRESS = {
    mark: str.maketrans({mark: ".", other: None, " ": None, "'": None})
    for mark, other in OTHER_MARK.items()
}


class Quantity(NamedTuple):
    """One cell taken apart.

    `terms` are digits with their units: several for 2h 50m. `marks` are the decimal marks under
    which the digits make sense. `side` is -1 below a limit and 1 above. `clock` counts the parts
    of a time written with colons; two are hours and minutes.
    """

    terms: tuple[tuple[str, str], ...]
    marks: str = "."
    sign: int = 1
    currency: str = ""
    side: int = 0
    clock: int = 0

    @property
    def doubtful_mark(self) -> str:
        """The mark in a cell such as 1,234, which is a thousand times larger read one way."""
        digits = self.terms[0][0]
        return "" if len(self.marks) < 2 else "," if "," in digits else "." * ("." in digits)

    def value(self, mark: str, unit: str, multiples: bool = False) -> float | None:
        """The amount in `unit`, or None if it cannot be converted. Whole numbers stay exact."""
        currency, unit = units.split_currency(unit)
        if self.currency not in ("", currency):
            return None
        total: float = 0
        is_converted = len(self.terms) > 1
        for digits, written in self.terms:
            found = units.conversion(written, unit, multiples or bool(currency))
            if found is None:
                return None
            text = digits.translate(_UNDRESS[mark])
            total += (
                self.sign * (int(text) if text.isdigit() else float(text)) * found[0] + found[1]
            )
            is_converted |= found[0] != 1
        return rounded(total) if is_converted else total


def rounded(value: float, digits: int = 14) -> float:
    """Without the error that a conversion leaves in the last digits."""
    return float(f"{value:.{digits}g}")


def parse_quantity(cell: str) -> Quantity | None:
    """The parts of a tidy cell, or None if it is no amount.

    >>> parse_quantity("2h 50m").value(".", "min"), parse_quantity("$56.7M").value(".", "$")
    (170.0, 56700000.0)
    """
    if len(cell) > 60:
        return None
    cell, side = cell if cell.isascii() else cell.translate(_TYPOGRAPHY), 0
    if limit := _LIMIT.match(cell):
        cell, side = cell[limit.end() :], -1 if limit[1] else 1 if limit[2] else 0
    if (found := _AMOUNT.fullmatch(cell)) and (amount := _amount(found, side)):
        return amount
    text = cell.lower().replace("''", '"')
    if re.fullmatch(r"pt([0-9]+[hms])+", text):
        # ISO 8601. The hours show that "m" is minutes.
        text = text[2:] if "h" in text[:-1] else f"0h{text[2:]}"
    sign, text = -1 if text.startswith("-") else 1, text.removeprefix("-")
    if clock := _CLOCK.fullmatch(text):
        terms = _clock_terms(*clock.groups())
        parts = 2 + any(clock.group(1, 4, 5, 6))
        return Quantity(terms, ".,", sign, "", side, parts) if terms else None
    if compound := _COMPOUND.fullmatch(text):
        pairs = re.findall(_TERM, text)
        if compound["bare"]:
            pairs.append((compound["bare"], _NEXT_UNIT.get(pairs[-1][1], "?")))
        if units.are_alike([unit for _, unit in pairs]):
            marks = "," if re.search(r"[0-9],[0-9]", text) else "." if "." in text else ".,"
            return Quantity(tuple(pairs), marks, sign, "", side)
    if text.lstrip("+") in ("inf", "infinity", "∞"):
        return Quantity((("inf", ""),), ".,", sign)
    return None


def _amount(found: re.Match[str], side: int) -> Quantity | None:
    digits, after = found["digits"], (found["after"] or "").strip()
    marks = "".join(mark for mark, numeral in _NUMERALS.items() if numeral.fullmatch(digits))
    opened = bool(found["bracket"]) or found["inner"] == "("
    if not marks or opened != bool(found["close"]):
        return None
    negative = opened or "-" in found.group("sign", "inner", "minus")
    currency, unit = units.split_currency((found["before"] or "") + after)
    side = 1 if found["plus"] or found["last_plus"] else side
    return Quantity(((digits, unit),), marks, -1 if negative else 1, currency, side)


def _clock_terms(*parts: str | None) -> tuple[tuple[str, str], ...]:
    days, hours, minutes, seconds, fraction, half = (part or "" for part in parts)
    if half and int(hours) > 12:
        return ()
    if half:
        hours = str(int(hours) % 12 + 12 * (half == "pm"))
    if fraction and not seconds:
        hours, minutes, seconds = "0", hours, minutes
    # Written without a mark, so that it reads alike under both.
    seconds = f"{seconds or 0}{fraction[1:]}e-{len(fraction[1:])}"
    return (hours, "h"), (minutes, "min"), (days or "0", "d"), (seconds, "s")


def looks_like_number(cell: str) -> bool:
    """Whether a cell is more likely an amount than a name or a label, such as "2nd" or "3D"."""
    quantity = parse_quantity(cell)
    return quantity is not None and not re.search(r"[0-9]((st|nd|rd|th)\b|[AC-JN-SUX-Z]$)", cell)


def proven_mark(quantities: Mapping[Quantity, int]) -> str | None:
    """The decimal mark, if most of the cells that can have only one agree."""
    counts: Counter[str] = Counter()
    for quantity, count in quantities.items():
        counts[quantity.marks] += count
    return "." if counts["."] > 3 * counts[","] else "," if counts[","] > 3 * counts["."] else None


def implied_mark(quantities: Mapping[Quantity, int]) -> str | None:
    """The decimal mark that cells such as 1,234 imply, though each could be read both ways."""
    doubtful = [quantity for quantity in quantities if quantity.doubtful_mark]
    seen = doubtful[0].doubtful_mark
    if any(quantity.currency in ("$", "£", "¥", "₹") for quantity in doubtful):
        return "."
    # A program that writes three decimals does not write a bare 682, nor always end in 000.
    has_short = any(re.fullmatch("[1-9][0-9]{1,2}", each.terms[0][0]) for each in quantities)
    is_round = all(quantity.terms[0][0].endswith("000") for quantity in doubtful)
    return OTHER_MARK[seen] if is_round or (has_short and len(doubtful) >= 5) else None


def shared_unit(quantities: Mapping[Quantity, int], any_word: bool) -> tuple[str, bool]:
    """The one unit to hold these amounts in, and whether multiples such as 800K are among them."""
    currencies: Counter[str] = Counter()
    written: Counter[str] = Counter()
    finest: Counter[str] = Counter()
    for quantity, count in quantities.items():
        currencies[quantity.currency] += count
        for _, unit in quantity.terms:
            written[unit] += count
        if len(quantity.terms) > 1:
            finest[quantity.terms[-1][1]] += count
    currency = max(sorted(filter(None, currencies)), key=currencies.__getitem__, default="")
    multiples = any(units.split_multiple(unit, bool(currency))[0] != 1 for unit in written)
    words: Counter[str] = Counter()
    for unit, count in written.items():
        words[units.split_multiple(unit, multiples and not finest)[1]] += count
    del words[""]
    unit = (
        "s" if any(q.clock for q in quantities) else units.commonest_unit(finest or words, written)
    )
    is_usual = unit == "%" or 2 * words.total() >= sum(quantities.values())
    if not (unit and is_usual and (any_word or units.is_unit(unit))):
        unit = ""
    return currency + unit, multiples


def beyond(limit: float, side: int) -> float:
    """A value beyond a limit is held as the float next to the limit, on that side."""
    return math.nextafter(rounded(limit, _LIMIT_DIGITS), side * math.inf)


def limit_sides(values: Floats) -> Ints:
    """The `side` with which `beyond` made each value, or 0.

    >>> limit_sides(np.array([beyond(0.5, -1), 0.5, beyond(100, 1), 1 / 3])).tolist()
    [-1, 0, 1, 0]
    """
    sides = np.zeros(values.shape, dtype=np.int64)
    with np.errstate(all="ignore"):
        for side in (-1, 1):
            limits = np.nextafter(values, -side * np.inf)
            places = np.clip(_LIMIT_DIGITS - 1 - np.floor(np.log10(np.abs(limits))), 0, 22)
            is_round = np.rint(limits * 10**places) / 10**places == limits
            sides[is_round & np.isfinite(values) & (values != 0) & (abs(limits) < 1e14)] = side
    return sides


def at_limits(values: Floats) -> Floats:
    """The values, with the limit itself for each that is beyond one."""
    sides = limit_sides(values)
    return np.where(sides == 0, values, np.nextafter(values, np.copysign(np.inf, -sides)))
