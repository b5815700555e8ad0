"""The usual spellings of missing, true and false, and the one text of any single value."""

import datetime
import json
import re
import sys
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Mapping
from decimal import Decimal

import numpy as np


def listed(text: str) -> frozenset[str]:
    return frozenset(text.split())


# Missing in any column. Case counts: "Na" is sodium, and "Nan" and "Null" are names.
MISSING = listed(
    r"""NA N/A n/a N/a N.A. n.a. <NA> NaN nan NAN -nan NaT NULL null (null) \N ?
    #N/A #NA #NV #DIV/0! #VALUE! #REF! #NAME? #NUM! #NULL!"""
)
# Missing among numbers, dates and Booleans. Among labels, these may be labels.
MISSING_VALUE = MISSING | listed(
    "na Na Nan Null None none NONE nil missing Missing MISSING undefined - -- --- – — . .."
)

PADDING = " \t\n\v\f\0\u2009\u200b\u202f\u3000\ufeff"
# How exports keep a spreadsheet from dropping leading zeros: ="007".
SHIELDED = r'^="([^"]*)"$'

# Pairs of false and true. The first are what programs write for a Boolean.
BOOLEANS = (
    ("false", "true"),
    ("falsch", "wahr"),
    ("faux", "vrai"),
    ("falso", "verdadero"),
    ("falso", "vero"),
    ("onwaar", "waar"),
)
_ANSWERS = (("no", "yes"), ("n", "y"), ("f", "t"), ("nein", "ja"), ("non", "oui"), ("no", "sí"))
_TRUTH = {word: bool(i) for pair in BOOLEANS + _ANSWERS for i, word in enumerate(pair)}
_DIGIT_TRUTH = {"0": False, "1": True, "0.0": False, "1.0": True}

# Case may tell these apart: one or two letters, letters with digits, and genotypes or ratings.
_CODE = re.compile(r"\W*\w\w?\W*|\S*[0-9]\S*|((\w)\2+)+[-+]?")
_SHORT_WORDS = listed("no ok ja si sí on up да")

# ISO 3166 country codes, and codes of continents and sales regions.
_PLACES = listed(
    """AD AE AF AG AI AL AM AO AQ AR AS AT AU AW AX AZ BA BB BD BE BF BG BH BI BJ BL BM BN BO BQ
    BR BS BT BV BW BY BZ CA CC CD CF CG CH CI CK CL CM CN CO CR CU CV CW CX CY CZ DE DJ DK DM
    DO DZ EC EE EG EH ER ES ET FI FJ FK FM FO FR GA GB GD GE GF GG GH GI GL GM GN GP GQ GR GS
    GT GU GW GY HK HM HN HR HT HU ID IE IL IM IN IO IQ IR IS IT JE JM JO JP KE KG KH KI KM KN
    KP KR KW KY KZ LA LB LC LI LK LR LS LT LU LV LY MA MC MD ME MF MG MH MK ML MM MN MO MP MQ
    MR MS MT MU MV MW MX MY MZ NC NE NF NG NI NL NO NP NR NU NZ OM PA PE PF PG PH PK PL PM PN
    PR PS PT PW PY QA RE RO RS RU RW SA SB SC SD SE SG SH SI SJ SK SL SM SN SO SR SS ST SV SX
    SY SZ TC TD TF TG TH TJ TK TL TM TN TO TR TT TV TW TZ UA UG UM US UY UZ VA VC VE VG VI VN
    VU WF WS YE YT ZA ZM ZW UK XK EU AN OC AP EMEA APAC APJ LATAM ANZ MEA ROW"""
)


def are_places(values: Collection[str]) -> bool:
    """Whether "NA" among these other values is Namibia or North America."""
    return bool(values) and sum(value in _PLACES for value in values) >= 0.9 * len(values)


def truth_of(text: str) -> bool | None:
    word = text.strip().casefold()
    return _TRUTH.get(word, _DIGIT_TRUTH.get(word))


def truths_of(values: Collection[str]) -> dict[str, bool]:
    """The truth of each value if all are words for true and false, or else nothing."""
    words = {value.casefold() for value in values}
    initials = {word[:1] for word in words}
    # A lone letter is a truth only beside its opposite: "F" and "N" can mean anything.
    paired = initials in ({"y", "n"}, {"t", "f"}) or all(len(word) > 1 for word in words)
    if paired and words <= _TRUTH.keys():
        return {value: _TRUTH[value.casefold()] for value in values}
    return {}


def tidy_text(text: str) -> str:
    """One cell without padding or invisible differences. `cells.tidy` does so for a column."""
    if not text.isascii():
        text = unicodedata.normalize("NFC", text).replace("\xa0", " ")
    text = text.replace("\r\n", "\n").replace("\r", "\n").strip(PADDING)
    return re.sub(SHIELDED, r"\1", text) if text.startswith('="') else text


def level_key(text: str) -> str:
    """What spellings of one level share: all but width, spacing, a final stop and a word's case.

    >>> [level_key(text) for text in ("GOOD.", "Ｎｏ", "B", "Aa", "X1a")]
    ['good', 'no', 'B', 'Aa', 'X1a']
    """
    text = " ".join(unicodedata.normalize("NFKC", text).split())
    text = text[:-1] if len(text) > 1 and text[-1] == "." != text[-2] else text
    folded = text.casefold()
    return text if _CODE.fullmatch(folded) and folded not in _SHORT_WORDS else folded


def usual_spellings(counts: Mapping[str, int]) -> dict[str, str]:
    """For each text that has a commoner spelling, the commonest."""
    groups = defaultdict(list)
    for text in sorted(counts, key=lambda text: (counts[text], text.isascii(), -len(text), text)):
        groups[level_key(text)].append(text)
    return {
        text: texts[-1]
        for texts in groups.values()
        # Where case is mixed in two ways, as in "aBc" and "AbC", it is part of a code.
        if len(texts) > 1 and len({t for t in texts if re.fullmatch(r"\w*[a-z][A-Z]\w*", t)}) < 2
        for text in texts[:-1]
    }


def words_in(name: str) -> list[str]:
    """The lower-case words of a name such as "PassengerId" or "order_no"."""
    return [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name)]


def text_of(value: object) -> str:
    """The text that stands for a value, the same for 1, 1.0 and "1"."""
    if isinstance(value, str):
        return str.__str__(value)
    if isinstance(value, bool | np.bool_):
        return "true" if value else "false"
    if isinstance(value, float | np.floating | Decimal):
        number = float(value)
        return str(int(number)) if number.is_integer() and abs(number) < 1e18 else repr(number)
    if isinstance(value, datetime.datetime):
        return naive_utc(value).isoformat(" ").removesuffix(" 00:00:00")
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    if isinstance(value, np.ndarray):
        value = value.tolist()
    if isinstance(value, list | tuple | dict):
        return json.dumps(value, default=str, ensure_ascii=False, skipkeys=True)
    return str(value)


def is_absent(value: object) -> bool:
    """Whether a cell of a frame is None, NaN, NaT or pandas' NA."""
    if value is None or type(value).__name__ in ("NAType", "NaTType"):
        return True
    can_be_nan = isinstance(value, float | np.floating | np.datetime64 | np.timedelta64 | Decimal)
    return can_be_nan and bool(value != value)


def is_past_floats(value: object) -> bool:
    """Whether this is a whole number too large for a float. It is read as its digits would be."""
    return isinstance(value, int) and abs(value) > sys.float_info.max


def naive_utc(moment: datetime.datetime) -> datetime.datetime:
    return moment.astimezone(datetime.UTC).replace(tzinfo=None) if moment.tzinfo else moment
