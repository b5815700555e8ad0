"""Reading JSON Lines, and JSON that holds a list of objects or an object of lists."""

import json
import re
from collections.abc import Iterator
from itertools import chain, islice
from typing import Any

import polars as pl

from surefit._io import limits
from surefit._io.chunks import Chunks
from surefit._io.containers import check_fits
from surefit._io.decoding import numbered_lines
from surefit._io.frames import from_records, read_frame
from surefit._io.read_log import ReadLog, excerpt
from surefit._utils.errors import SurefitError

_REMARKS = rb"(?:\s*+(?://|```)[^\n]*+)*+"
_START = re.compile(_REMARKS + rb'\s*+(\[\s*+(\{|\]\s*+\Z)|\{\s*+("[^\n]*?"\s*+:|\}))')
_CHUNK_ROWS = 50_000


def is_json(start: bytes) -> bool:
    return _START.match(start[:100_000]) is not None


def read_json(blocks: Iterator[bytes], read_log: ReadLog) -> Chunks:
    lines = numbered_lines(blocks, "//", "```")
    start = list(islice(lines, 2))
    if len(start) == 2 and start[0][1].startswith("{") and start[0][1].endswith(("}", "},")):
        return Chunks(_by_line(chain(start, lines), read_log.name))
    document = _parse(_joined(chain(start, lines), read_log.name), 1, read_log.name)
    return read_frame(_table_in(document), read_log)


def _joined(lines: Iterator[tuple[int, str]], name: str) -> str:
    """The document again, with each line at its own number."""
    parts, size, last = [], 0, 1
    for number, line in lines:
        parts.append("\n" * (number - last) + line)
        size, last = size + len(line), number
        check_fits(size, name)
    return "".join(parts)


def _parse(text: str, line: int, name: str) -> Any:
    try:
        return json.loads(text.removesuffix(","), strict=False)
    except json.JSONDecodeError as error:
        near = excerpt(text[max(0, error.pos - 25) : error.pos + 15])
        raise SurefitError(
            f"{name}, line {line + error.lineno - 1:,}: this is not valid JSON ({error.msg}) "
            f"near '{near}'. Correct it."
        ) from None
    except (RecursionError, ValueError):
        raise SurefitError(
            f"{name}, line {line:,}: the JSON is nested too deeply, or has too long a number."
        ) from None


def _by_line(lines: Iterator[tuple[int, str]], name: str) -> Iterator[pl.DataFrame]:
    records, size = list[dict[str, Any]](), 0
    for number, line in lines:
        record = _parse(line, number, name)
        if not isinstance(record, dict):
            raise SurefitError(
                f'{name}, line {number:,}: each line must be an object, such as {{"age": 41}}.'
            )
        if len(records) == _CHUNK_ROWS or size > limits.LONGEST_LINE:
            yield from_records(records, name)
            records, size = [], 0
        records.append(record)
        size += len(line)
    yield from_records(records, name)


def _table_in(document: Any) -> Any:
    """The rows of a document, also where they are wrapped as {"data": [...]}."""
    if isinstance(document, dict):
        values = list(document.values())
        if {"columns", "data"} <= document.keys() and isinstance(document["columns"], list):
            rows = document["data"]
            if isinstance(rows, list) and all(isinstance(row, list) for row in rows):
                return [dict(zip(map(str, document["columns"]), r, strict=False)) for r in rows]
        lists = [value for value in values if isinstance(value, list) and value]
        if len(lists) == 1 and isinstance(lists[0][0], dict):
            return lists[0]
        if values and all(isinstance(value, dict) for value in values):
            # pandas writes {column: {row: value}} unless told otherwise.
            labels = dict.fromkeys(label for value in values for label in value)
            return {key: [value.get(label) for label in labels] for key, value in document.items()}
    return document
