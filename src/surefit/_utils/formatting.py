"""Counts, numbers, dates and tables as plain text."""

import datetime
import math
import re
from collections.abc import Container, Sequence
from typing import Any

_EPOCH = datetime.date(1970, 1, 1)
# All but the line feed; and the marks that reorder the text around them, or break its line.
_CONTROLS = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


def visible(text: str) -> str:
    r"""With control characters written out, so that no table's text can steer a terminal.

    >>> print(visible("\x1b[2Jgood\r"))
    \x1b[2Jgood\r
    """
    return _CONTROLS.sub(lambda found: ascii(found[0])[1:-1], text)


def counted(count: int, noun: str, plural: str = "") -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def text_table(rows: Sequence[Sequence[str]], right: Container[int] = (), widest: int = 200) -> str:
    """Aligned columns, those at the positions `right` to the right. Cells appear as typed.

    A cell beyond `widest` overflows its own line, and leaves the other lines as they are.
    """
    cells = [[_one_line(cell) for cell in row] for row in rows]
    widths = [min(widest, max(map(len, column))) for column in zip(*cells, strict=True)]
    return "\n".join(
        "  ".join(
            cell.rjust(width) if position in right else cell.ljust(width)
            for position, (cell, width) in enumerate(zip(row, widths, strict=True))
        ).rstrip()
        for row in cells
    )


def number(value: float, digits: int = 4) -> str:
    """A value of a column or a setting: whole digits stay, and trailing zeros go."""
    if math.isnan(value):
        return ""
    return f"{value:,.0f}" if 10**digits - 0.5 <= abs(value) < 1e12 else f"{value + 0.0:.{digits}g}"


def date(days: float) -> str:
    try:
        return (_EPOCH + datetime.timedelta(days=math.floor(days))).isoformat()
    except (OverflowError, ValueError):
        return ""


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
    line = _one_line(str(text))
    tail = (most - 1) // 3
    return line if len(line) <= most else f"{line[: most - 1 - tail]}…{line[len(line) - tail :]}"


def _one_line(text: str) -> str:
    return visible(re.sub(r"\r?\n", " ", text))


def finite_or_none(value: Any) -> Any:
    return None if isinstance(value, float) and not math.isfinite(value) else value


def format_figure(value: float, is_share: bool = False, width: float = math.inf) -> str:
    """An estimate, with enough digits to tell apart the ends of an interval this wide."""
    if not math.isfinite(value):
        return "undefined" if math.isnan(value) else "infinity" if value > 0 else "-infinity"
    if is_share:
        value, width = 100 * value, 100 * width
    decimals = 1 if is_share else 2 - math.floor(math.log10(abs(value) or 1))
    if 0 < width < math.inf:
        needed = 1 - math.floor(math.log10(width))
        decimals = min(max(decimals, needed), decimals + 3) if value else decimals
        if not is_share:
            # A third digit that the interval dwarfs is noise, but a small value keeps its second.
            decimals = min(decimals, max(needed + 1, min(decimals - 1, needed + 2)))
    if decimals > 7 or abs(value) >= 1e15:
        return f"{value:.3g}"
    return f"{value:,.{max(decimals, 0)}f}{'%' if is_share else ''}"


def format_estimate(estimate: float, low: float, high: float, is_share: bool) -> tuple[str, str]:
    """An estimate and its interval, to the digits that the interval warrants.

    >>> format_estimate(0.1234, 0.1, 0.15, is_share=True)
    ('12.3%', '10.0% to 15.0%')
    """
    middle, *ends = (format_figure(each, is_share, high - low) for each in (estimate, low, high))
    return middle, " to ".join(ends)
