"""Values as a reader would write them."""

import datetime
import math

_EPOCH = datetime.date(1970, 1, 1)


def number(value: float, digits: int = 4) -> str:
    """A few significant digits, with no exponent at everyday sizes."""
    if math.isnan(value):
        return ""
    if 10**digits <= abs(value) < 1e12:
        return f"{value:,.0f}"
    return (
        f"{float(f'{value:.{digits}g}') + 0.0:.12g}" if abs(value) < 1e12 else f"{value:.{digits}g}"
    )


def date(days: float) -> str:
    try:
        return (_EPOCH + datetime.timedelta(days=math.floor(days))).isoformat()
    except (OverflowError, ValueError):
        return ""


def value_of(kind: str, value: float) -> str:
    return date(value) if kind == "date" else number(value)


def percent(share: float) -> str:
    """Never rounds a few rows down to none, or nearly all up to all."""
    if math.isnan(share):
        return ""
    if 0 < share < 0.001:
        return "<0.1%"
    if 0.999 < share < 1:
        return ">99.9%"
    return f"{share:.0%}" if share in (0, 1) else f"{share:.1%}"


def shortened(text: object, most: int) -> str:
    """On one line, and cut in the middle, since long names often differ only at their ends."""
    line = " ".join(str(text).splitlines())
    tail = (most - 1) // 3
    return line if len(line) <= most else f"{line[: most - 1 - tail]}…{line[len(line) - tail :]}"
