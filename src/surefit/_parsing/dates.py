"""Dates and times as people write them."""

import re
from typing import Any

import numpy as np
import polars as pl

from surefit._parsing.cells import blank, even_sample
from surefit._utils.arrays import Floats

MICROSECONDS_PER_DAY = 86_400_000_000
_MOMENT = pl.Datetime("us")
# The years 100 to 9999.
_CREDIBLE = (-683_003 * MICROSECONDS_PER_DAY, 2_932_897 * MICROSECONDS_PER_DAY - 1)
_MONTH = (
    r"(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)"
)
_YEAR = r"(?P<year>\d{4}|\d\d)"
_NAMED = rf"{_MONTH}(?P<b>\.?,? |[-/]|)"
# Each shape, and its format. {first} and {second} are the day and the month, in some order.
_DATE_SHAPES = {
    r"\d{4}(?P<a>[-/.])\d\d?(?P=a)\d\d?": "%Y{a}%m{a}%d",
    rf"\d\d?(?P<a>[-/])\d\d?(?P=a){_YEAR}": "{first}{a}{second}{a}{year}",
    r"\d\d?(?P<a>\. ?)\d\d?(?P=a)(?P<year>\d{4})": "{first}{a}{second}{a}{year}",
    r"\d\d\.\d\d\.(?P<year>\d\d)": "{first}.{second}.{year}",
    rf"\d\d?(?P<a>\.? |[-/]|){_NAMED}{_YEAR}": "%d{a}%B{b}{year}",
    rf"{_NAMED}\d\d?(?P<a>,? |[-/]){_YEAR}": "%B{b}%d{a}{year}",
    rf"\d{{4}}(?P<a>[-/ ]){_NAMED}\d\d?": "%Y{a}%B{b}%d",
    r"\d{4}年\d\d?月\d\d?日": "%Y年%m月%d日",
    r"(?:19|20)\d\d(?P<a>[-/])(?:0[1-9]|1[0-2])": "%Y{a}%m",
    r"(?:0?[1-9]|1[0-2])/(?:19|20)\d\d": "%m/%Y",
    rf"{_NAMED}\d{{4}}": "%B{b}%Y",
}
_TIME = (
    r"(?:(?P<between>T|,? |:| at )\d\d?:\d\d(?P<seconds>:\d\d(?:\.\d+)?)?(?P<half> ?[ap]m)?"
    r"(?P<zone> ?(?:z|[-+]\d\d(?::?\d\d)?))?)?"
)
_SHAPES = [(re.compile(s + _TIME, re.I | re.A), format) for s, format in _DATE_SHAPES.items()]
# Words that add nothing, or that polars does not know, with what stands in for them.
_NOISE = {
    r"(?i)^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? ": "",
    r"(?i)(\d)(?:st|nd|rd|th)\b": r"\1",
    r"(?i)\b(sep)t\b": r"\1",
    r" ?(?:UTC|GMT)$": "",
    r"[\s\u202f]+": " ",
}
_CLOCK = re.compile(r"([01]?\d|2[0-3]):[0-5]\d(:[0-5]\d(\.\d+)?)?( ?[ap]m)?", re.I | re.A)
_MOST_FORMATS = 24
_SERIAL_OF_1970 = 25_569


def _format_of(cell: str) -> str | None:
    for shape, format in _SHAPES:
        if found := shape.fullmatch(cell):
            parts = found.groupdict()
            parts["year"] = "%y" if len(parts.get("year") or "") == 2 else "%Y"
            day = format.format(first="{first}", second="{second}", **parts)
            if not parts["between"]:
                return day
            zone = " %#z" if (parts["zone"] or "").startswith(" ") else "%#z"
            return day + parts["between"] + _clock_format(parts) + (zone if parts["zone"] else "")
    return None


def _clock_format(parts: dict[str, Any]) -> str:
    rest = ":%M" + (":%S%.f" if parts["seconds"] else "")
    if parts["half"]:
        return f"%I{rest}{' ' if parts['half'].startswith(' ') else ''}%p"
    return f"%H{rest}"


def looks_like_date(cell: str) -> bool:
    if not 4 <= len(cell) <= 60 or not re.search(r"\d\d", cell):
        return False
    for noise, stand_in in _NOISE.items():
        cell = re.sub(noise, stand_in, cell)
    return looks_like_clock(cell) or _format_of(cell) is not None


def looks_like_clock(cell: str) -> bool:
    return _CLOCK.fullmatch(cell) is not None


def parse_clocks(text: pl.Series) -> pl.Series:
    text = text.str.replace(r"(?i) ?([ap]m)$", " $1")
    formats = ("%H:%M:%S%.f", "%H:%M", "%I:%M:%S%.f %p", "%I:%M %p")
    times = [text.str.to_time(format, strict=False) for format in formats]
    return pl.select(pl.coalesce(times)).to_series()


def parse_with(text: pl.Series, format: str) -> pl.Series:
    """Moments in UTC, with null where the text does not have this format."""
    try:
        moments = text.str.to_datetime(format, time_unit="us", strict=False)
    except pl.exceptions.PolarsError:
        return _no_moments(text)
    moments = moments.dt.replace_time_zone(None)
    # "%Y" also takes the 24 of 1/2/24, as the year 24, and years with a sign.
    counts = moments.to_physical()
    return blank(moments, ~counts.is_between(*_CREDIBLE)) if "%Y" in format else moments


def _no_moments(text: pl.Series) -> pl.Series:
    return pl.Series(text.name, [None], dtype=_MOMENT).new_from_index(0, len(text))


def parse_dates(text: pl.Series) -> dict[bool, pl.Series]:
    """The moments if the day comes first (True), and if the month does. Shapes may be mixed."""
    results = dict.fromkeys((True, False), _no_moments(text))
    tried: set[str | None] = {None}
    for denoise in (False, True):
        left = blank(text, results[True].is_not_null() | results[False].is_not_null())
        if denoise and left.null_count() < len(left):
            left, tried = _without_noise(left), {None}
        while left.null_count() < len(left) and len(tried) <= _MOST_FORMATS:
            format = next((f for f in map(_format_of, even_sample(left)) if f not in tried), None)
            if format is None:
                break
            tried.add(format)
            results = _with_format(results, left, format)
            left = blank(left, results[True].is_not_null() | results[False].is_not_null())
    return results


def _without_noise(text: pl.Series) -> pl.Series:
    for noise, stand_in in _NOISE.items():
        text = text.str.replace_all(noise, stand_in.replace(r"\1", "${1}"))
    return text


def _with_format(
    results: dict[bool, pl.Series], text: pl.Series, format: str
) -> dict[bool, pl.Series]:
    formats = {True: format.format(first="%d", second="%m")}
    formats[False] = format.format(first="%m", second="%d")
    parsed = {format: parse_with(text, format) for format in set(formats.values())}
    return {order: results[order].fill_null(parsed[formats[order]]) for order in results}


def proven_order(parsed: dict[bool, pl.Series]) -> bool | None:
    """Whether the day comes first, if more cells make sense one way than the other."""
    excess = parsed[False].null_count() - parsed[True].null_count()
    return excess > 0 if excess else None


def dates_from_numbers(numbers: pl.Series) -> tuple[pl.Series, str]:
    """Numbers that are known to be dates, each read by its size, and their usual form."""
    x = numbers.cast(pl.Float64).to_numpy()
    forms = {
        "years": (x >= 1000) & (x < 2200) & (np.floor(x) == x),
        "spreadsheet day numbers": (x >= 2200) & (x < 150_000),
        "year and month": (x >= 150_000) & (x < 220_000),
        "year, month and day": (x >= 1e7) & (x < 3e7),
        "seconds since 1970": (x >= 1e8) & (x < 1e11),
        "milliseconds since 1970": (x >= 1e11) & (x < 1e14),
    }
    with np.errstate(invalid="ignore", over="ignore"):
        stamps = np.select(list(forms.values()), [x * 1e4 + 101, 0, x * 100 + 1, x, 0, 0], 0)
        serial = np.round((x - _SERIAL_OF_1970) * 86_400_000) * 1000
        counts = np.select(
            list(forms.values()), [np.nan, serial, np.nan, np.nan, x * 1e6, x * 1e3], np.nan
        )
    counted = pl.Series(numbers.name, counts.round(), nan_to_null=True).cast(pl.Int64).cast(_MOMENT)
    moments = counted.fill_null(
        parse_with(pl.Series(stamps.astype(np.int64)).cast(pl.String), "%Y%m%d")
    )
    return moments, max(forms, key=lambda form: int(forms[form].sum()))


def narrowed(moments: pl.Series) -> pl.Series:
    """Plain dates, if no moment has a time of day."""
    if moments.dtype == _MOMENT and not (moments.to_physical() % MICROSECONDS_PER_DAY != 0).any():
        return moments.cast(pl.Date)
    return moments


def days_since_1970(moments: pl.Series) -> Floats:
    counts: Floats = moments.to_physical().cast(pl.Float64).to_numpy()
    return counts if moments.dtype == pl.Date else counts / MICROSECONDS_PER_DAY
