"""Dates and times as people write them. A moment is a count of microseconds since 1970, in UTC."""

import datetime
import re
from collections.abc import Iterable
from typing import NamedTuple

import polars as pl

from surefit._parsing.words import naive_utc
from surefit._utils.arrays import Floats

MICROSECONDS_PER_DAY = 86_400_000_000
_EPOCH = datetime.datetime(1970, 1, 1)
_SERIAL_OF_1970 = 25_569
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_NAMED = (
    r"(?P<month>jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)(?:\.?,? |[-/]|)"
)
_YEAR, _DAY = r"(?P<year>\d{4}|\d\d)", r"(?P<day>\d\d?)(?:st|nd|rd|th)?"
# Where the group `mark` is present, the day and the month may be the other way round.
_DATE_SHAPES = (
    r"(?P<year>\d{4})(?P<a>[-/.])(?P<month>\d\d?)(?P=a)(?P<day>\d\d?)",
    rf"(?P<day>\d\d?)(?P<mark>[-/])(?P<month>\d\d?)(?P=mark){_YEAR}",
    r"(?P<day>\d\d?)(?P<mark>\. ?)(?P<month>\d\d?)(?P=mark)(?P<year>\d{4})",
    r"(?P<day>\d\d)(?P<mark>\.)(?P<month>\d\d)\.(?P<year>\d\d)",
    rf"{_DAY}(?:\.? |[-/]|){_NAMED}{_YEAR}",
    rf"{_NAMED}{_DAY}(?:,? |[-/]){_YEAR}",
    rf"(?P<year>\d{{4}})[-/ ]{_NAMED}{_DAY}",
    r"(?P<year>\d{4})年(?P<month>\d\d?)月(?P<day>\d\d?)日",
    r"(?P<year>(?:19|20)\d\d)[-/](?P<month>0[1-9]|1[0-2])",
    r"(?P<month>0?[1-9]|1[0-2])/(?P<year>(?:19|20)\d\d)",
    rf"{_NAMED}(?P<year>\d{{4}})",
)
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? )?"
_TIME = (
    r"(?:(?:T|,? |:| at )(?P<hour>[01]?\d|2[0-3]):(?P<minute>[0-5]\d)"
    r"(?::(?P<second>[0-5]\d|60)(?:\.(?P<fraction>\d+))?)? ?(?P<half>[ap]m)?"
    r" ?(?:z|(?P<zone>[-+]\d\d):?(?P<zone_minute>\d\d)?)?)?(?: ?(?:utc|gmt))?"
)
_SHAPES = [re.compile(_WEEKDAY + shape + _TIME, re.I | re.A) for shape in _DATE_SHAPES]
_CLOCK = re.compile(r"([01]?\d|2[0-3]):[0-5]\d(:[0-5]\d(\.\d+)?)?( ?[ap]m)?", re.I | re.A)
# Directives that `strptime` lacks.
_SHORTHANDS = {
    "%F": "%Y-%m-%d",
    "%D": "%m/%d/%y",
    "%T": "%H:%M:%S",
    "%R": "%H:%M",
    "%e": "%d",
    "%:z": "%z",
    "%#z": "%z",
    "%-": "%",
    **dict.fromkeys(("%.f", "%.3f", "%.6f"), ".%f"),
}


class WrittenDate(NamedTuple):
    """One cell taken apart. With a `mark` between them, `day` and `month` may be swapped.

    A `year` under 100 was written with two digits. `time` is in microseconds.
    """

    year: int
    month: int
    day: int
    time: int = 0
    mark: str = ""

    def moment(self, day_first: bool, past: bool = False) -> int | None:
        """None for a day that no calendar has. With `past`, two-digit years are never ahead."""
        year, month, day = self[:3]
        if self.mark and not day_first:
            month, day = day, month
        if year < 100 and past:
            year += 2000 if (2000 + year, month, day) <= datetime.date.today().timetuple() else 1900
        elif year < 100:
            year += 2000 if year < 70 else 1900
        try:
            return moment_of(datetime.datetime(year, month, day)) + self.time
        except ValueError:
            return None


def moment_of(value: datetime.date) -> int:
    if not isinstance(value, datetime.datetime):
        value = datetime.datetime.combine(value, datetime.time())
    return (naive_utc(value) - _EPOCH) // datetime.timedelta(microseconds=1)


def parse_date(cell: str, format: str | None = None) -> WrittenDate | None:
    """The parts of a tidy cell, by `format` if it fits and else by its shape.

    >>> parse_date("Jan 31st, 2024")[:3]
    (2024, 1, 31)
    """
    if format and (date := parse_with(cell, format)):
        return date
    text = " ".join(cell[:80].split())
    found = next(filter(None, (shape.fullmatch(text) for shape in _SHAPES)), None)
    if found is None or (len(found["year"]) == 4 and found["year"] < "0100"):
        return None
    parts = found.groupdict("")
    month = parts["month"]
    number = int(month) if month.isdigit() else _MONTHS.index(month[:3].lower()) + 1
    time = _time(parts) if parts["hour"] else 0
    return WrittenDate(
        int(parts["year"]), number, int(parts.get("day", 1)), time, parts.get("mark", "")
    )


def _time(parts: dict[str, str]) -> int:
    hour, minute = int(parts["hour"]), int(parts["minute"])
    if parts["half"]:
        hour = hour % 12 + 12 * (parts["half"].lower() == "pm")
    if zone := parts["zone"]:
        hour, minute = hour - int(zone), minute - int(zone[0] + (parts["zone_minute"] or "0"))
    seconds = (hour * 60 + minute) * 60 + int(parts["second"] or 0)
    return seconds * 10**6 + int(parts["fraction"][:6].ljust(6, "0"))


def parse_with(cell: str, format: str) -> WrittenDate | None:
    for short, long in _SHORTHANDS.items():
        format = format.replace(short, long)
    try:
        found = datetime.datetime.strptime(cell, format)
        time = moment_of(found) - moment_of(found.date())
    except (ValueError, OverflowError, re.error):
        return None
    if found.year < 100:
        return None
    return WrittenDate(
        found.year % 100 if "%y" in format else found.year, found.month, found.day, time
    )


def looks_like_date(cell: str) -> bool:
    return 4 <= len(cell) <= 60 and (looks_like_clock(cell) or parse_date(cell) is not None)


def looks_like_clock(cell: str) -> bool:
    return _CLOCK.fullmatch(cell) is not None


def proven_order(dates: Iterable[WrittenDate]) -> bool | None:
    """Whether the day comes first, if more of the dates make sense one way than the other."""
    excess = sum((date.day > 12) - (date.month > 12) for date in dates if date.mark)
    return excess > 0 if excess else None


def implied_order(dates: list[WrittenDate]) -> bool | None:
    """The order that dates imply, though each could be read both ways."""
    if all(date.mark.startswith(".") for date in dates):
        return True
    # Monthly figures are dated on the first of each month.
    if len({date.year for date in dates}) > 1 and len({date[1:3] for date in dates}) > 2:
        for day_first in (True, False):
            if all((date.day if day_first else date.month) == 1 for date in dates):
                return day_first
    return None


def date_from_number(number: float) -> tuple[int | None, str]:
    """A number that is known to be a date, read by its size, and the name of its form."""
    if 2200 <= number < 150_000:
        return round((number - _SERIAL_OF_1970) * 86_400_000) * 1000, "spreadsheet day numbers"
    if 1e8 <= number < 1e11:
        return round(number * 1e6), "seconds since 1970"
    if 1e11 <= number < 1e14:
        return round(number * 1e3), "milliseconds since 1970"
    if 1000 <= number < 2200 and number % 1 == 0:
        stamp, form = number * 10_000 + 101, "years"
    elif 150_000 <= number < 220_000:
        stamp, form = number * 100 + 1, "year and month"
    elif 1e7 <= number < 3e7:
        stamp, form = number, ""
    else:
        return None, ""
    year, rest = divmod(int(stamp), 10_000)
    return WrittenDate(year, *divmod(rest, 100)).moment(True), form


def narrowed(moments: pl.Series) -> pl.Series:
    """Plain dates, if no moment has a time of day."""
    if (
        moments.dtype == pl.Datetime
        and not (moments.to_physical() % MICROSECONDS_PER_DAY != 0).any()
    ):
        return moments.cast(pl.Date)
    return moments


def days_since_1970(moments: pl.Series) -> Floats:
    counts: Floats = moments.to_physical().cast(pl.Float64).to_numpy()
    return counts if moments.dtype == pl.Date else counts / MICROSECONDS_PER_DAY
