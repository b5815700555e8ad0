"""Reading Weka's ARFF format, dense or sparse."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

import polars as pl

from surefit._io import limits
from surefit._io.chunks import Chunks, text_frame
from surefit._io.column_names import unique_names
from surefit._io.read_log import ReadLog, excerpt
from surefit._utils.errors import SurefitError

_START = re.compile(rb"(?:\s*+%[^\n]*+)*+\s*+@(relation|attribute)\s", re.IGNORECASE)
_QUOTED = r"""'(?:[^'\\]++|\\.)*+'|"(?:[^"\\]++|\\.)*+\""""
_ATTRIBUTE = re.compile(rf"@attribute\s++({_QUOTED}|[^\s{{]++)\s*+(\S.*)", re.IGNORECASE)
_VALUE = re.compile(rf"\s*+(?:({_QUOTED})\s*+|([^,]*+))(,|$|%.*)")
_WORD = re.compile(rf"{_QUOTED}|\S++")
_SPARSE_ENTRY = re.compile(rf"\s*+([0-9]{{1,9}})\s++({_QUOTED}|[^,]*+)\s*+(?:,|$)")
_WEIGHT = re.compile(r"\{\s*+[0-9.eE+-]++\s*+\}")
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r"}
_NUMBER_TYPES = ("numeric", "real", "integer")
_CHUNK_CELLS = 1_000_000

Lines = Iterator[tuple[int, str]]


@dataclass(frozen=True)
class _Attribute:
    """`absent` is the value that a sparse row leaves out."""

    name: str
    is_nominal: bool
    absent: str | None


def is_arff(start: bytes) -> bool:
    return _START.match(start) is not None


def read_arff(blocks: Iterator[bytes], read_log: ReadLog) -> Chunks:
    lines = _lines(blocks)
    attributes = _attributes(lines, read_log.name)
    names = unique_names((attribute.name for attribute in attributes), read_log)
    nominal = frozenset(n for n, a in zip(names, attributes, strict=True) if a.is_nominal)
    return Chunks(_frames(lines, attributes, names, read_log), ",", categories=nominal)


def _lines(blocks: Iterator[bytes]) -> Lines:
    every = (line.strip() for block in blocks for line in block.decode().split("\n")[:-1])
    return ((number, line) for number, line in enumerate(every, 1) if line and line[0] != "%")


def _fault(name: str, number: int, line: str, what: str) -> SurefitError:
    return SurefitError(f'{name}, line {number:,}: {what}: "{excerpt(line, 70)}". Correct it.')


def _attributes(lines: Lines, name: str) -> list[_Attribute]:
    attributes: list[_Attribute] = []
    for number, line in lines:
        keyword = line.split(None, 1)[0].lower()
        if keyword == "@data" and attributes:
            return attributes
        if found := _ATTRIBUTE.match(line):
            attribute = _attribute(_unquote(found[1]) or "", found[2])
            if attribute is None:
                raise _fault(name, number, line, "the type is not numeric, nominal, string or date")
            attributes.append(attribute)
            limits.check_width(len(attributes), name)
        elif keyword != "@relation":
            raise _fault(name, number, line, "an @attribute with a name and a type was expected")
    raise SurefitError(f"{name} is an ARFF file with no @data line. It may have been cut short.")


def _attribute(name: str, declared: str) -> _Attribute | None:
    if declared.startswith("{"):
        levels = _values(declared[1:].rpartition("}")[0] or declared[1:])
        return _Attribute(name, True, levels[0])
    if declared.lower().startswith(_NUMBER_TYPES):
        return _Attribute(name, False, "0")
    if declared.lower().startswith(("string", "date")):
        return _Attribute(name, False, None)
    return None


def _frames(
    lines: Lines, attributes: list[_Attribute], names: list[str], read_log: ReadLog
) -> Iterator[pl.DataFrame]:
    rows: list[list[str | None]] = []
    absent = [attribute.absent for attribute in attributes]
    for number, line in lines:
        values, comma, weight = line.rpartition(",")
        if comma and _WEIGHT.fullmatch(weight.strip()):
            read_log.remark(
                "the weights in braces after the rows are not used. Make them a column."
            )
            line = values.rstrip()
        row = _sparse_row(line, absent) if line.startswith("{") else _dense_row(line, len(names))
        if row is None:
            raise _fault(
                read_log.name, number, line, f"the row does not fit {len(names)} attributes"
            )
        rows.append(row)
        if len(rows) * len(names) >= _CHUNK_CELLS:
            yield text_frame(rows, names)
            rows = []
    yield text_frame(rows, names)


def _dense_row(line: str, width: int) -> list[str | None] | None:
    row = _values(line)
    if len(row) == width + 1 and not row[-1]:
        row.pop()
    if row and row[-1] and not line.endswith(("'", '"')):
        row[-1] = row[-1].partition(" %")[0].partition("\t%")[0].strip()
        row[-1] = None if row[-1] == "?" else row[-1]
    if len(row) == 1 < width:
        row = [_unquote(word) for word in _WORD.findall(line)]
    return row if len(row) == width else None


def _sparse_row(line: str, absent: list[str | None]) -> list[str | None] | None:
    inner, brace, _ = line[1:].rpartition("}")
    row, inner, position = absent.copy(), inner.strip(), 0
    while position < len(inner):
        entry = _SPARSE_ENTRY.match(inner, position)
        if entry is None or int(entry[1]) >= len(row):
            return None
        row[int(entry[1])], position = _unquote(entry[2]), entry.end()
    return row if brace else None


def _values(text: str) -> list[str | None]:
    if "'" not in text and '"' not in text:
        return [_unquote(value) for value in text.split(",")]
    values, position = [], 0
    while found := _VALUE.match(text, position):
        values.append(_unquote(found[1] or found[2]))
        if found[3] != "," or len(values) > limits.MOST_COLUMNS:
            break
        position = found.end()
    return values


def _unquote(value: str) -> str | None:
    value = value.strip()
    if len(value) > 1 and value[0] == value[-1] and value[0] in "'\"":
        return re.sub(r"\\(.)", lambda escape: _ESCAPES.get(escape[1], escape[1]), value[1:-1])
    return None if value == "?" else value
