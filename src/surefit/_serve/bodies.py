"""From the bytes of a request to a table of just the model's columns.

surefit's reader opens paths, unpacks archives and fills out ragged tables, so it never gets what a
client sent: only a table that is built here, of plain cells and bounded size.
"""

import csv
import gzip
import io
import json
import sys
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

from surefit._io.column_names import match_names, unique_names
from surefit._io.limits import check_width
from surefit._serve.errors import RequestError
from surefit._utils.errors import quoted
from surefit._utils.formatting import counted

MOST_BYTES = 10 * 2**20
MOST_ROWS = 10_000
MOST_EXPLAINED_ROWS = 100

_FORMS = 'Send {"rows": [{"column": value, ...}]}, or CSV with a header.'
_DELIMITERS = ",;\t|"
_HEADER_CHARACTERS = 2**16

Record = dict[str, Any]


@dataclass(frozen=True)
class RequestRows:
    """`records` have the model's column names. `delimiter` is set if they came as CSV."""

    records: list[Record]
    delimiter: str | None = None

    @property
    def reading(self) -> dict[str, Any]:
        return {"delimiter": self.delimiter, "header": True} if self.delimiter else {}

    def table(self) -> Any:
        """What the reader takes. CSV stays CSV, since its delimiter helps to settle 1,234."""
        if not self.delimiter:
            return self.records
        # A first column of row numbers keeps any row from being empty, and so left out.
        names = list(self.records[0])
        text = io.StringIO()
        writer = csv.writer(text, delimiter=self.delimiter)
        writer.writerow([unique_names([*names, "row"])[-1], *names])
        writer.writerows([row, *record.values()] for row, record in enumerate(self.records))
        text.seek(0)
        return text


def check_size(size: int) -> None:
    if size > MOST_BYTES:
        raise RequestError(
            f"The body is larger than {MOST_BYTES // 2**20} MiB, which is the limit, packed or "
            "unpacked. Send fewer rows at a time.",
            413,
        )


def parse_body(body: bytes, content_type: str, names: Sequence[str], most: int) -> RequestRows:
    """JSON or CSV: as the content type says or, if it names neither, as the body starts."""
    text, content_type = _decoded(body), content_type.lower()
    if "json" in content_type or ("csv" not in content_type and text.lstrip()[:1] in ("{", "[")):
        return _from_json(text, names, most)
    return _from_csv(text, names, most)


def _decoded(body: bytes) -> str:
    if body.startswith(b"\x1f\x8b"):
        try:
            body = gzip.GzipFile(fileobj=io.BytesIO(body)).read(MOST_BYTES + 1)
        except (OSError, EOFError, zlib.error):
            raise RequestError("The body is damaged gzip. Send it again.", 400) from None
        check_size(len(body))
    try:
        if b"\0" not in body:
            return body.decode("utf-8-sig")
    except UnicodeDecodeError:
        pass
    raise RequestError(
        "The body is not UTF-8 text. Send JSON or CSV in UTF-8, plain or packed with gzip; other "
        "archives and formats are not opened.",
        415,
    )


def _from_json(text: str, names: Sequence[str], most: int) -> RequestRows:
    try:
        document = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise RequestError(f"The body is not valid JSON ({error}). {_FORMS}") from None
    if not isinstance(document, dict) or not isinstance(document.get("rows"), list):
        raise RequestError(f'The body has no list called "rows". {_FORMS}')
    if others := [key for key in document if key != "rows"]:
        raise RequestError(f'The body may hold only "rows". Leave out {quoted(others)}.')
    _check_count(len(document["rows"]), most)
    records = [_record(cells, row, names) for row, cells in enumerate(document["rows"], 1)]
    return RequestRows(records)


def _record(cells: Any, row: int, names: Sequence[str]) -> Record:
    if not isinstance(cells, dict):
        raise RequestError(f"Row {row:,} is not an object. {_FORMS}", row=row)
    check_width(len(cells), f"Row {row:,}")
    found = match_names(names, cells)
    if absent := [name for name in names if name not in found]:
        raise RequestError(
            f"Row {row:,} lacks {quoted(absent)}. Give every column, with null where a value is "
            "unknown.",
            row=row,
            column=absent[0],
        )
    record = {name: cells[found[name]] for name in names}
    for name, cell in record.items():
        if isinstance(cell, list | dict):
            raise RequestError(
                f'Row {row:,}: "{name}" holds a list or an object. Give a single value.',
                row=row,
                column=name,
            )
        if isinstance(cell, int) and abs(cell) > sys.float_info.max:
            # No float holds it, but as text it reads as infinite.
            record[name] = str(cell)
    return record


def _from_csv(text: str, names: Sequence[str], most: int) -> RequestRows:
    text = text.strip("\r\n")
    delimiter = max(_DELIMITERS, key=lambda each: _names_in_header(text, each, names))
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, strict=True)
    try:
        header = next(reader, [])
        # A blank line is a row only in a table of one column.
        rows = (cells or [""] for cells in reader if cells or len(header) == 1)
        lines = list(islice(rows, most + 1))
    except csv.Error as error:
        raise RequestError(f"Line {reader.line_num:,} is not valid CSV ({error}).") from None
    _check_count(len(lines), most)
    check_width(len(header), "The body")
    position = {name: j for j, name in enumerate(unique_names(header))}
    found = match_names(names, position)
    if absent := [name for name in names if name not in found]:
        raise RequestError(f"The header lacks {quoted(absent)}. {_FORMS}", column=absent[0])
    for row, cells in enumerate(lines, 1):
        if len(cells) != len(header):
            raise RequestError(
                f"Row {row:,} has {counted(len(cells), 'cell')}, but the header has "
                f"{len(header):,}. Put quotes around a cell that contains {delimiter!r}.",
                row=row,
            )
    records = [{name: cells[position[found[name]]] for name in names} for cells in lines]
    return RequestRows(records, delimiter)


def _names_in_header(text: str, delimiter: str, names: Sequence[str]) -> int:
    start = io.StringIO(text[:_HEADER_CHARACTERS], newline="")
    return len(match_names(names, next(csv.reader(start, delimiter=delimiter), [])))


def _check_count(rows: int, most: int) -> None:
    if rows > most:
        raise RequestError(
            f"There are more than {most:,} rows, which is the limit. Send fewer at a time.", 413
        )
