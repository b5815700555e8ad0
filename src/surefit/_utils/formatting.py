"""Counts, numbers, dates and tables as plain text."""

import datetime
import math
from collections.abc import Sequence
from typing import Any

_EPOCH = datetime.date(1970, 1, 1)


# Counts and tables as plain text.


def counted(count: int, noun: str, plural: str = "") -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def text_table(rows: Sequence[Sequence[str]], left: int | None = None, widest: int = 200) -> str:
    """Aligned columns: the first `left` to the left, or all of them. Cells appear as typed.

    A cell beyond `widest` overflows its own line, and leaves the other lines as they are.
    """
    cells = [[" ".join(cell.splitlines()) for cell in row] for row in rows]
    widths = [min(widest, max(map(len, column))) for column in zip(*cells, strict=True)]
    return "\n".join(
        "  ".join(
            cell.ljust(width) if left is None or position < left else cell.rjust(width)
            for position, (cell, width) in enumerate(zip(row, widths, strict=True))
        ).rstrip()
        for row in cells
    )


# Values as a reader would write them.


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


def finite_or_none(value: Any) -> Any:
    return None if isinstance(value, float) and not math.isfinite(value) else value


def format_figure(value: float, is_share: bool = False, width: float = math.inf) -> str:
    """A number as text, with enough digits to tell apart the ends of an interval this wide."""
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
