"""Reading CSV and its relatives as chunks of text cells."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from itertools import chain, islice

import numpy as np
import polars as pl

from surefit._io import limits
from surefit._io.chunks import Chunks, text_frame
from surefit._io.dialect import NO_DELIMITER, find_dialect
from surefit._io.layout import HEAD_ROWS, find_layout
from surefit._io.read_log import ReadLog, excerpt
from surefit._io.shielding import unshielded
from surefit._io.splitting import Dialect
from surefit._io.top_rows import Row, is_comment
from surefit._io.trimming import FOOTNOTE, trim
from surefit._options.groups import ReadOptions, RowForRow
from surefit._utils.errors import SurefitError

_SEP_LINE = re.compile(rb'"?sep=([^\w"\n\x80-\xff])"?[,;\t]*\n', re.IGNORECASE)
_HEAD_BYTES = 2**18
_FEWEST_HEAD_LINES = 8
_NEWLINE = ord("\n")
_SHIELD = re.compile(rb"'\s*[-=+@]|'\t")


def read_delimited(
    blocks: Iterator[bytes], reading: ReadOptions, expected: Collection[str], read_log: ReadLog
) -> Chunks:
    first, line, delimiter = next(blocks, b""), 1, reading.delimiter
    if declared := _SEP_LINE.match(first):
        first, line, delimiter = first[declared.end() :], 2, delimiter or declared[1].decode()
    first = _skip_lines(first, blocks, reading.skip_rows or 0)
    head = _head(first)
    dialect = find_dialect(head, delimiter, expected)
    rows = list(islice(dialect.split(head), HEAD_ROWS))
    layout = find_layout([cells for cells, _ in rows], reading, expected, read_log)
    above = head[: rows[layout.start - 1][1]].encode() if layout.start else b""
    line += (reading.skip_rows or 0) + above.count(b"\n")
    # A blank line after every row is a line ending, as Python's csv module can write on Windows.
    is_blank = [not any(cells) and len(cells) <= 1 for cells, _ in rows[layout.start :]]
    is_spaced = len(is_blank) > 3 and (all(is_blank[::2]) or all(is_blank[1::2]))
    is_spaced &= layout.header is None or is_blank[:1] == [True]
    names = unshielded(pl.Series(layout.names)).to_list()
    layout = replace(layout, names=names if len(set(names)) == len(names) else layout.names)
    body = _Body(layout.names, dialect, line, read_log, is_spaced, isinstance(reading, RowForRow))
    frames = trim(body.read(chain([first[len(above) :]], blocks)), layout, reading, read_log)
    return Chunks(frames, dialect.delimiter, named=layout.header is not None)


def _skip_lines(block: bytes, blocks: Iterator[bytes], count: int) -> bytes:
    while block and (lines := block.count(b"\n") if count else 1) <= count:
        block, count = next(blocks, b""), count - lines
    return block.split(b"\n", count)[-1] if count else block


def _head(block: bytes) -> str:
    end = 0
    for line in range(4 * HEAD_ROWS):
        if end >= len(block) or (end > _HEAD_BYTES and line >= _FEWEST_HEAD_LINES):
            break
        end = block.find(b"\n", end) + 1 or len(block)
    return block[:end].decode()


@dataclass
class _Body:
    """The rows below the header, from `line` on. With `every_row`, comments are rows too."""

    names: list[str]
    dialect: Dialect
    line: int
    read_log: ReadLog
    is_spaced: bool
    every_row: bool

    def read(self, blocks: Iterator[bytes]) -> Iterator[pl.DataFrame]:
        # Each chunk costs time for each column, so a wide table comes in larger ones.
        count = min(1 + len(self.names) // 1000, 16)
        rest, taken = b"", list(islice(blocks, count))
        while taken:
            block, taken = b"".join([rest, *taken]), list(islice(blocks, count))
            final = not taken
            if final:
                block = block.rstrip(b"\n") + b"\n" if block.endswith(b"\n\n") else block
            frame, end = self._parsed(block, final) or self._mended(block, final)
            self.line += int(np.count_nonzero(np.frombuffer(block, np.uint8, end) == _NEWLINE))
            if b"'" in block and _SHIELD.search(block):
                frame = pl.DataFrame([unshielded(series) for series in frame])
            rest = block[end:]
            yield frame

    def _parsed(self, block: bytes, final: bool) -> tuple[pl.DataFrame, int] | None:
        """The whole rows of a block and where they end, if it keeps the rules of CSV."""
        delimiter, quote = self.dialect.delimiter, self.dialect.quote
        end = _end_of_proper_rows(block, self.dialect)
        if not end or (final and end < len(block)):
            return None
        block, width = block[:end], len(self.names)
        # Given a header, polars takes neither the width nor a compression from the first bytes.
        header = delimiter.join(f"c{j}" for j in range(width)).encode() + b"\n"
        try:
            frame = pl.read_csv(
                header + block, separator=delimiter, quote_char=quote, infer_schema=False
            )
        except pl.exceptions.PolarsError:
            return None
        # polars fills short rows in silence. They show as too few delimiters.
        if frame.to_series(width - 1).has_nulls():
            found = np.count_nonzero(np.frombuffer(block, np.uint8) == ord(delimiter))
            if quote.encode() in block:
                found -= sum(
                    frame.select(pl.all().str.count_matches(delimiter, literal=True).sum()).row(0)
                )
            if found != frame.height * (width - 1):
                return None
        frame.columns = self.names
        return frame, end

    def _mended(self, block: bytes, final: bool) -> tuple[pl.DataFrame, int]:
        text, width = block.decode(), len(self.names)
        rows, start, line = [], 0, self.line
        # The first lines may have held no quoted cell, or no empty one, to judge by.
        others = [replace(self.dialect, quote="'")]
        if self.dialect.delimiter == " ":
            others.append(replace(self.dialect, aligned=not self.dialect.aligned))
        for cells, end in self.dialect.split(text, final):
            if len(cells) != width and not is_comment(cells):
                tries = (next(other.split(text[start:end]))[0] for other in others)
                cells = next((row for row in tries if len(row) == width), cells)
            if len(cells) == width or self._mend(cells, line):
                rows.append(cells)
            line += text.count("\n", start, end)
            start = end
        return text_frame(rows, self.names), len(text[:start].encode())

    def _mend(self, cells: Row, line: int) -> bool:
        """Bring a row to the table's width, or say that it is to be left out."""
        width = len(self.names)
        if self.every_row and self.is_spaced and not any(cells) and len(cells) <= 1:
            return False
        is_remark = not self.every_row and is_comment(cells) and not cells[0].startswith("```")
        if is_remark and len(cells) <= width / 2:
            self.read_log.rows("comment", 1, excerpt(" ".join(cells)))
            return False
        if any(cell.strip() for cell in cells[width:]):
            raise self._too_long(cells, line)
        is_data = any(map(str.strip, cells)) and not FOOTNOTE.match(cells[0])
        if is_data and len(cells) < width:
            self.read_log.rows("short", 1, f"{line:,}")
        cells[:] = cells[:width] + [""] * (width - len(cells))
        return True

    def _too_long(self, cells: Row, line: int) -> SurefitError:
        limits.check_width(len(cells), self.read_log.name)
        delimiter = self.dialect.delimiter
        shown = {"\t": "tab", " ": "space", NO_DELIMITER: "delimiter"}.get(delimiter)
        return SurefitError(
            f"{self.read_log.name}, line {line:,}: there are {len(cells):,} cells, but the table "
            f'has {len(self.names):,} columns: "{excerpt(delimiter.join(cells), 70)}". Put quotes '
            f"around a cell that contains a {shown or repr(delimiter)}, or set `delimiter` or "
            "`skip_rows`."
        )


def _end_of_proper_rows(block: bytes, dialect: Dialect) -> int:
    """Where the last whole row ends, or 0 if any quote or space is out of place."""
    if dialect.aligned or (dialect.quote == "'" and b'"' in block):
        return 0
    if dialect.quote.encode() not in block:
        return len(block)
    data = np.frombuffer(block, np.uint8)
    quotes = np.flatnonzero(data == ord(dialect.quote))
    is_edge = np.zeros(256, dtype=bool)
    is_edge[[ord(dialect.quote), _NEWLINE, ord(dialect.delimiter)]] = True
    # A block ends in a line feed, which also stands in for the byte before its first.
    if not (is_edge[data[quotes[::2] - 1]].all() and is_edge[data[quotes[1::2] + 1]].all()):
        return 0
    if len(quotes) % 2 == 0:
        return len(block)
    line_ends = np.flatnonzero(data == _NEWLINE)
    row_ends = line_ends[np.searchsorted(quotes, line_ends) % 2 == 0]
    return int(row_ends[-1]) + 1 if len(row_ends) else 0
