"""Units, currencies and multiples, and conversion between units of one dimension."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from functools import lru_cache

from surefit._parsing.words import listed

CURRENCY = (
    r"(?:[A-Z]{1,2}\$|[$€£¥₹₩₽₺₪฿₫]|USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|SEK|NOK|DKK|Rs\.?|kr\.?)"
)
_CURRENCY_SIGNS = {"USD": "$", "US$": "$", "EUR": "€", "GBP": "£", "JPY": "¥", "INR": "₹"}
_PRICED = re.compile(rf"({CURRENCY})?(.*?)({CURRENCY})?")
_YEAR = 365.25 * 86_400
# For each dimension, each unit's spellings (the first is shown) and size. Plurals are implied.
_SIZES: dict[str, dict[str, float]] = {
    "time": {
        "ms msec millisecond": 1e-3,
        "s sec second": 1,
        "min m mn minute": 60,
        "h hr hour std": 3600,
        "days d day": 86_400,
        "weeks wk week": 604_800,
        "months mo mth month": _YEAR / 12,
        "years y yr year": _YEAR,
    },
    "length": {
        "mm millimetre millimeter": 1e-3,
        "cm centimetre centimeter": 0.01,
        "m metre meter": 1,
        "km kilometre kilometer": 1000,
        'in " inch inche': 0.0254,
        "ft ' foot feet": 0.3048,
        "yd yard": 0.9144,
        "miles mi mile": 1609.344,
    },
    "mass": {
        "µg μg ug mcg": 1e-6,
        "mg milligram": 1e-3,
        "g gr gm gram": 1,
        "kg kilo kilogram": 1000,
        "t tonne": 1e6,
        "oz ounce": 28.349523125,
        "lb pound": 453.59237,
        "st stone": 6350.29318,
    },
    "volume": {
        "ml cc cm³ cm3 millilitre milliliter": 1e-3,
        "cl": 0.01,
        "dl": 0.1,
        "l ltr litre liter": 1,
        "m³ m3": 1000,
        "floz": 0.0295735295625,
    },
    "area": {
        "m² m2 sqm squaremetre squaremeter": 1,
        "sqft ft² ft2 squarefeet": 0.09290304,
        "sqyd squareyard": 0.83612736,
        "acres ac acre": 4046.8564224,
        "ha hectare": 1e4,
        "km² km2 sqkm": 1e6,
    },
    "speed": {"km/h kph kmh kmph": 1, "mph": 1.609344, "m/s": 3.6, "knots kt knot": 1.852},
    "data": {"bytes byte b": 1, "kB": 1e3, "MB": 1e6, "GB": 1e9, "TB": 1e12}
    | {"KiB": 2**10, "MiB": 2**20, "GiB": 2**30, "TiB": 2**40},
    "frequency": {"Hz": 1, "kHz": 1e3, "MHz": 1e6, "GHz": 1e9},
    "power": {"W watt": 1, "kW": 1000, "hp bhp": 745.69987158227},
    "temperature": {"°C ℃": 1, "°F ℉": 5 / 9},
}
_ZEROS = {"°F": 32.0}
_MULTIPLES = {
    spelling: size
    for spellings, size in {
        "k thousand tsd": 1e3,
        "lakh lac": 1e5,
        "m mn mm mil mln mio million": 1e6,
        "cr crore": 1e7,
        "b bn bil mrd billion": 1e9,
        "t tn trillion": 1e12,
    }.items()
    for spelling in spellings.split()
}
# These are multiples only beside a currency, or in a column that has others.
_UNSURE_MULTIPLES = listed("m mm mn MM t T b")
_STREETS = listed("rd st ave av dr ln blvd way road street lane avenue nd th am pm")
_COUNTED = listed("star point room bed bedroom bath seat core unit item piece vote review view")


def _stem(unit: str) -> str:
    word = re.sub(r"[. ]", "", unit.casefold())
    return word.removesuffix("s") if len(word) > 2 and "/" not in word else word


_KNOWN: defaultdict[str, dict[str, tuple[str, float]]] = defaultdict(dict)
for _dimension, _units in _SIZES.items():
    for _spellings, _size in _units.items():
        for _spelling in _spellings.split():
            _KNOWN[_stem(_spelling)][_dimension] = (_spellings.split()[0], _size)


def _meanings(unit: str) -> Mapping[str, tuple[str, float]]:
    """The unit's usual name and its size, in each dimension that it may belong to."""
    # 5G, 3D and 12 St are not grams, days and stones.
    return {} if unit in ("G", "D", "S", "Y", "St", "St.") else _KNOWN.get(_stem(unit), {})


@lru_cache(maxsize=1024)
def split_currency(unit: str) -> tuple[str, str]:
    """The currency under its usual sign, and the rest.

    >>> split_currency("M EUR")
    ('€', 'M')
    """
    found = _PRICED.fullmatch(unit)
    assert found
    currency = found[1] or found[3] or ""
    return _CURRENCY_SIGNS.get(currency, currency), found[2].strip()


def split_multiple(unit: str, likely: bool) -> tuple[float, str]:
    """The size of a leading multiple, or 1, and the rest. If `likely`, "m" is a million."""
    first, rest = re.split(r" |(?=/)|$", unit, maxsplit=1)
    size = _MULTIPLES.get(_stem(first))
    is_sure = likely or first not in _UNSURE_MULTIPLES
    # "m/s" and "Mil Rd" are not millions of anything.
    if size and is_sure and (not rest or ((likely or rest[0] != "/") and is_unit(rest))):
        return size, rest
    return 1, unit


def is_sign(unit: str) -> bool:
    """Whether a unit is a currency or percent sign, which people often leave off."""
    return re.fullmatch(rf"{CURRENCY}|%", unit) is not None


def is_unit(word: str) -> bool:
    """Whether what follows a number could be its unit, unlike the "Mill Rd" of an address."""
    if _meanings(word) or word[0] in "%‰°/" or _stem(word) in _COUNTED or word == "V":
        return True
    if " " in word or _stem(word) in _STREETS:
        return False
    return "/" in word or (not word.istitle() and (len(word) <= 4 or word.islower()))


def are_alike(units: Sequence[str]) -> bool:
    """Whether these units share a dimension, as the parts of 5 ft 11 in do."""
    return any(all(each in _meanings(unit) for unit in units) for each in _meanings(units[0]))


@lru_cache(maxsize=1024)
def conversion(unit: str, into: str, multiples: bool) -> tuple[float, float] | None:
    """The factor and offset that turn an amount in `unit` into one in `into`, if any do.

    >>> conversion("km", "m", False), conversion("kg", "m", False)
    ((1000.0, 0.0), None)
    """
    if not unit or _stem(unit) == _stem(into):
        return 1, 0
    wanted = _meanings(into)
    for dimension, (name, size) in _meanings(unit).items():
        if dimension in wanted:
            other, other_size = wanted[dimension]
            factor = size / other_size
            return factor, _ZEROS.get(other, 0.0) - factor * _ZEROS.get(name, 0.0)
    size, rest = split_multiple(unit, multiples)
    if size == 1:
        return None
    other_size, other = split_multiple(into, multiples)
    inner = conversion(rest, other, False)
    return inner and (inner[0] * size / other_size, inner[1])


def commonest_unit(counts: Mapping[str, int], beside: Mapping[str, int]) -> str:
    """The usual name of the commonest unit. The units `beside` it show what an "m" is."""
    votes: Counter[str] = Counter()
    for unit, count in beside.items():
        votes.update(dict.fromkeys(_meanings(unit), count))
    names: Counter[str] = Counter()
    for unit, count in sorted(counts.items()):
        meanings = _meanings(unit)
        dimension = max(meanings, key=lambda each: (votes[each], each == "length"), default=None)
        names[meanings[dimension][0] if dimension else unit] += count
    return names.most_common(1)[0][0] if names else ""
