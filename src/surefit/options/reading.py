"""Options that override what is guessed about a file."""

import codecs
from dataclasses import dataclass
from typing import Any

from surefit.options.fields import one_of, option, switch, text, whole

_DELIMITER_NAMES = {
    "tab": "\t",
    "\\t": "\t",
    "comma": ",",
    "semicolon": ";",
    "pipe": "|",
    "space": " ",
}


def _encoding(value: Any) -> str:
    try:
        b"".decode(codecs.lookup(str(value)).name)
        "".encode(str(value))
    except LookupError:
        raise ValueError("Give a text encoding, such as utf-8, cp1252 or shift_jis.") from None
    return str(value)


def _delimiter(value: Any) -> str:
    delimiter = _DELIMITER_NAMES.get(str(value).lower(), str(value))
    if len(delimiter) != 1 or not delimiter.isascii() or delimiter in '"\r\n':
        raise ValueError('Give one character, such as ";", or "tab" or "space".')
    return delimiter


def _spellings(value: Any) -> tuple[str, ...]:
    parts = value.split(",") if isinstance(value, str) else value
    if not isinstance(parts, list | tuple | set | frozenset):
        parts = [parts]
    return tuple(str(part).strip() for part in parts)


def _date_format(value: Any) -> str:
    if "%" not in str(value):
        raise ValueError('Give a strptime format, such as "%d/%m/%Y".')
    return str(value)


@dataclass(frozen=True)
class ReadOptions:
    """How to read a file. Whatever is left at None is guessed."""

    sheet: str | None = option(None, text, "NAME", "The sheet of a workbook, or a file in a zip.")
    encoding: str | None = option(None, _encoding, "NAME", "The text encoding, such as cp1252.")
    delimiter: str | None = option(
        None, _delimiter, "CHAR", 'What separates the cells: a character, "tab" or "space".'
    )
    header: bool | None = option(None, switch, None, "Whether the first row names the columns.")
    skip_rows: int | None = option(None, whole(0), "N", "Rows above the table, such as titles.")
    skip_footer: int | None = option(None, whole(0), "N", "Rows below the table, such as totals.")
    decimal: str | None = option(None, one_of(".", ","), "MARK", 'The decimal mark: "." or ",".')
    day_first: bool | None = option(None, switch, None, "Whether 01/02/2024 is 1 February.")
    date_format: str | None = option(
        None, _date_format, "FORMAT", 'How dates are written, such as "%Y%m%d".'
    )
    missing: tuple[str, ...] | None = option(
        None, _spellings, "TEXTS", "The spellings of a missing value, in place of the usual ones."
    )


class RowForRow(ReadOptions):
    """The same for rows that each get an answer, so that none may be left out as not being data."""
