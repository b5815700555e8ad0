"""Reading Weka's ARFF format, dense or sparse.

SciPy's reader takes neither text nor sparse rows, and liac-arff takes no dates.
"""

import datetime
import re
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import polars as pl

from surefit._io import limits
from surefit._io.chunks import Chunks, text_frame
from surefit._io.column_names import unique_names
from surefit._io.decoding import numbered_lines
from surefit._io.read_log import ReadLog, excerpt
from surefit._parsing.words import text_of
from surefit._utils.errors import SurefitError

_START = re.compile(rb"(?:\s*+%[^\n]*+)*+\s*+@(relation|attribute)\s", re.IGNORECASE)
_QUOTED = r"""'(?:[^'\\]++|\\.)*+'|"(?:[^"\\]++|\\.)*+\""""
_ATTRIBUTE = re.compile(rf"@attribute\s++({_QUOTED}|[^\s{{]++)\s*+(\S.*)", re.IGNORECASE)
_TYPE = re.compile(r"(numeric|real|integer)|string|date\b\s*([^%]*)|\{(.*)", re.IGNORECASE)
_VALUE = re.compile(
    rf"(?:^|,)\s*+((?:\d++\s++)?(?:{_QUOTED})|[^,]*?)\s*+(?:(?=,|$)|(?<=[\s'\"])%.*)"
)
_WEIGHT = re.compile(r",\s*+\{\s*+[0-9.eE+-]++\s*+\}$")
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r"}
# Java's letters for the parts of a date, and Python's.
_DATE_PARTS = {"yy": "%y", "MMM": "%b", "MMMM": "%B", "EEEE": "%A", "y": "%Y", "M": "%m", "d": "%d"}
_DATE_PARTS |= {"H": "%H", "h": "%I", "m": "%M", "s": "%S", "S": "%f", "a": "%p", "E": "%a"}
_DATE_PARTS |= {"D": "%j", "Z": "%z", "X": "%z", "z": "%Z"}
_CHUNK_CELLS = 1_000_000

Lines = Iterator[tuple[int, str]]


class _Attribute(NamedTuple):
    """`absent` is the value that a sparse row leaves out."""

    name: str | None
    is_nominal: bool
    absent: str | None
    date_pattern: str | None


def is_arff(start: bytes) -> bool:
    return _START.match(start) is not None


def read_arff(blocks: Iterator[bytes], read_log: ReadLog) -> Chunks:
    lines = numbered_lines(blocks, "%")
    declared = _attributes(lines, read_log.name)
    names = unique_names((attribute.name for attribute in declared), read_log)
    attributes = dict(zip(names, declared, strict=True))
    nominal = frozenset(name for name in names if attributes[name].is_nominal)
    return Chunks(_frames(lines, attributes, read_log), ",", categories=nominal)


def _fault(name: str, number: int, line: str, what: str) -> SurefitError:
    return SurefitError(f'{name}, line {number:,}: {what}: "{excerpt(line, 70)}". Correct it.')


def _attributes(lines: Lines, name: str) -> list[_Attribute]:
    attributes: list[_Attribute] = []
    for number, line in lines:
        if line.lower().startswith("@data") and attributes:
            return attributes
        if found := _ATTRIBUTE.match(line):
            if not (declared := _TYPE.match(found[2])):
                raise _fault(name, number, line, "the type is not numeric, nominal, string or date")
            numeric, pattern, levels = declared.groups("")
            absent = _unquote(_VALUE.findall(levels.rpartition("}")[0])[0]) if levels else None
            attributes.append(
                _Attribute(
                    _unquote(found[1]), bool(levels), "0" if numeric else absent, _unquote(pattern)
                )
            )
            limits.check_width(len(attributes), name)
        elif not line.lower().startswith("@relation"):
            raise _fault(name, number, line, "an @attribute with a name and a type was expected")
    raise SurefitError(f"{name} is an ARFF file with no @data line. It may have been cut short.")


def _frames(
    lines: Lines, attributes: dict[str, _Attribute], read_log: ReadLog
) -> Iterator[pl.DataFrame]:
    absent = [attribute.absent for attribute in attributes.values()]
    count = size = _CHUNK_CELLS // len(absent)
    while count == size:
        rows = [_row(*numbered, absent, read_log) for numbered in islice(lines, size)]
        frame, count = text_frame(rows, list(attributes)), len(rows)
        yield pl.DataFrame([_dated(s, attributes[s.name].date_pattern, read_log) for s in frame])


def _row(number: int, line: str, absent: list[str | None], read_log: ReadLog) -> list[str | None]:
    if (text := _WEIGHT.sub("", line)) != line:
        read_log.remark("the weights in braces after the rows are not used. Make them a column.")
    fault = f"the row does not fit {len(absent)} attributes"
    if text.startswith("{"):
        row, (inner, brace, _) = absent.copy(), text[1:].rpartition("}")
        for entry in filter(None, _VALUE.findall(inner) if brace else ["?"]):
            found = re.fullmatch(r"([0-9]{1,9})\s+(.*)", entry)
            if not found or int(found[1]) >= len(row):
                raise _fault(read_log.name, number, line, fault)
            row[int(found[1])] = _unquote(found[2])
        return row
    values = _VALUE.findall(text) if re.search("['\"%]", text) else text.split(",")
    if len(values) == 1 < len(absent):
        values = re.findall(rf"{_QUOTED}|\S++", text)
    if len(values) < len(absent) or any(values[len(absent) :]):
        raise _fault(read_log.name, number, line, fault)
    return [_unquote(value) for value in values[: len(absent)]]


def _unquote(value: str) -> str | None:
    value = value.strip()
    if len(value) > 1 and value[0] == value[-1] and value[0] in "'\"":
        return re.sub(r"\\(.)", lambda escape: _ESCAPES.get(escape[1], escape[1]), value[1:-1])
    return None if value == "?" else value


def _dated(text: pl.Series, pattern: str | None, read_log: ReadLog) -> pl.Series:
    """Dates in their declared pattern, written again in the ISO form."""
    # Without a year, the cells are times of day or labels.
    if not pattern or "y" not in pattern:
        return text

    def part(found: re.Match[str]) -> str:
        return found[1] or _DATE_PARTS.get(found[0]) or _DATE_PARTS.get(found[2], found[0])

    format = re.sub(r"'([^']+)'|([A-Za-z])\2*", part, pattern)
    written: dict[str, str] = {}
    for cell in text.drop_nulls().unique(maintain_order=True):
        try:
            moment = datetime.datetime.strptime(cell, format)
        except (ValueError, re.error):
            raise SurefitError(
                f'{read_log.name}: "{excerpt(cell)}" in "{text.name}" does not have the declared '
                f'date format "{pattern}". Correct one of them.'
            ) from None
        # As in Java, a year of two digits is at most twenty years ahead.
        if "%y" in format and moment.year > datetime.date.today().year + 20:
            moment = moment.replace(year=moment.year - 100)
        written[cell] = text_of(moment)
    return text.replace(written)
