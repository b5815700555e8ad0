"""Reading CSV and its relatives as chunks of text cells."""

import re
from collections.abc import Collection, Iterator
from itertools import chain, islice

import numpy as np
import polars as pl

from surefit._io import limits
from surefit._io.chunks import Chunks, text_frame
from surefit._io.dialect import NO_DELIMITER, find_delimiter, split_rows
from surefit._io.layout import HEAD_ROWS, Layout, find_layout, is_comment
from surefit._io.read_log import ReadLog, excerpt
from surefit._io.trimming import FOOTNOTE, trim
from surefit._options.groups import ReadOptions, RowForRow
from surefit._utils.errors import SurefitError

_SEP_LINE = re.compile(rb'"?sep=([^\w"\n\x80-\xff])"?[,;\t]*\n', re.IGNORECASE)
_HEAD_BYTES = 2**18
_FEWEST_HEAD_LINES = 8
_QUOTE, _NEWLINE = b'"\n'


def read_delimited(
    blocks: Iterator[bytes], reading: ReadOptions, expected: Collection[str], read_log: ReadLog
) -> Chunks:
    first, line, delimiter = next(blocks, b""), 1, reading.delimiter
    if declared := _SEP_LINE.match(first):
        first, line, delimiter = first[declared.end() :], 2, delimiter or declared[1].decode()
    first = _skip_lines(first, blocks, reading.skip_rows or 0)
    head = _head(first)
    delimiter = delimiter or find_delimiter(head, expected)
    rows = list(islice(split_rows(head, delimiter), HEAD_ROWS))
    layout = find_layout([cells for cells, _ in rows], reading, expected, read_log)
    above = head[: rows[layout.start - 1][1]].encode() if layout.start else b""
    line += (reading.skip_rows or 0) + above.count(b"\n")
    # A blank line after every row is a line ending, as Python's csv module can write on Windows.
    is_blank = [not any(cells) and len(cells) <= 1 for cells, _ in rows[layout.start :]]
    is_spaced = len(is_blank) > 3 and (all(is_blank[::2]) or all(is_blank[1::2]))
    is_spaced &= layout.header is None or is_blank[:1] == [True]
    splitter = _Body(
        layout,
        delimiter,
        line,
        read_log,
        is_spaced,
        has_comments=not isinstance(reading, RowForRow),
    )
    body = splitter.read(chain([first[len(above) :]], blocks))
    return Chunks(trim(body, layout, reading, read_log), delimiter, named=layout.header is not None)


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


class _Body:
    """Gives each block to polars if it keeps the rules of CSV, and else splits it slowly."""

    def __init__(
        self,
        layout: Layout,
        delimiter: str,
        line: int,
        read_log: ReadLog,
        is_spaced: bool,
        has_comments: bool,
    ) -> None:
        self._has_comments = has_comments
        self._is_spaced = is_spaced and not has_comments
        self._names = layout.names
        self._delimiter = delimiter
        self._line = line
        self._tally = read_log
        # Given a header, polars takes neither the width nor a compression from the first bytes.
        self._header = delimiter.join(f"c{j}" for j in range(len(layout.names))).encode() + b"\n"

    def read(self, blocks: Iterator[bytes]) -> Iterator[pl.DataFrame]:
        rest, block = b"", next(blocks, None)
        while block is not None:
            following = next(blocks, None)
            block, final = rest + block, following is None
            if final:
                block = block.rstrip(b"\n") + b"\n" if block.endswith(b"\n\n") else block
            frame, end = self._quickly(block, final) or self._slowly(block, final)
            self._line += int(np.count_nonzero(np.frombuffer(block, np.uint8, end) == _NEWLINE))
            rest, block = block[end:], following
            yield frame

    def _quickly(self, block: bytes, final: bool) -> tuple[pl.DataFrame, int] | None:
        end = _end_of_proper_rows(block, self._delimiter)
        if self._delimiter == " " or not end or (final and end < len(block)):
            return None
        block, width = block[:end], len(self._names)
        try:
            frame = pl.read_csv(self._header + block, separator=self._delimiter, infer_schema=False)
        except pl.exceptions.PolarsError:
            return None
        # polars fills short rows in silence. They show as too few delimiters.
        if frame.to_series(width - 1).has_nulls() and not self._is_full(frame, block):
            return None
        frame.columns = self._names
        return frame, end

    def _is_full(self, frame: pl.DataFrame, block: bytes) -> bool:
        found = np.count_nonzero(np.frombuffer(block, np.uint8) == ord(self._delimiter))
        if b'"' in block:
            inside = pl.all().str.count_matches(self._delimiter, literal=True).sum()
            found -= sum(frame.select(inside).row(0))
        return bool(found == frame.height * (frame.width - 1))

    def _slowly(self, block: bytes, final: bool) -> tuple[pl.DataFrame, int]:
        text, width = block.decode(), len(self._names)
        rows, start, line = [], 0, self._line
        for cells, end in split_rows(text, self._delimiter, final):
            if len(cells) == width or self._mend(cells, line):
                rows.append(cells)
            line += text.count("\n", start, end)
            start = end
        return text_frame(rows, self._names), len(text[:start].encode())

    def _mend(self, cells: list[str], line: int) -> bool:
        """Bring a row to the table's width, or say that it is to be left out."""
        width = len(self._names)
        if self._is_spaced and not any(cells) and len(cells) <= 1:
            return False
        is_remark = self._has_comments and is_comment(cells) and not cells[0].startswith("```")
        if is_remark and len(cells) <= width / 2:
            self._tally.rows("comment", 1, excerpt(" ".join(cells)))
            return False
        if any(cell.strip() for cell in cells[width:]):
            raise self._too_long(cells, line)
        is_data = any(map(str.strip, cells)) and not FOOTNOTE.match(cells[0])
        if is_data and len(cells) < width:
            self._tally.rows("short", 1, f"{line:,}")
        cells[:] = cells[:width] + [""] * (width - len(cells))
        return True

    def _too_long(self, cells: list[str], line: int) -> SurefitError:
        limits.check_width(len(cells), self._tally.name)
        shown = {"\t": "tab", " ": "space", NO_DELIMITER: "delimiter"}.get(self._delimiter)
        return SurefitError(
            f"{self._tally.name}, line {line:,}: there are {len(cells):,} cells, but the table has "
            f'{len(self._names):,} columns: "{excerpt(self._delimiter.join(cells), 70)}". Put '
            f"quotes around a cell that contains a {shown or repr(self._delimiter)}, or set "
            "`delimiter` or `skip_rows`."
        )


def _end_of_proper_rows(block: bytes, delimiter: str) -> int:
    """Where the last whole row ends, or 0 if any quote is out of place."""
    if b'"' not in block:
        return len(block)
    data = np.frombuffer(block, np.uint8)
    quotes = np.flatnonzero(data == _QUOTE)
    is_edge = np.zeros(256, dtype=bool)
    is_edge[[_QUOTE, _NEWLINE, ord(delimiter)]] = True
    # A block ends in a line feed, which also stands in for the byte before its first.
    if not (is_edge[data[quotes[::2] - 1]].all() and is_edge[data[quotes[1::2] + 1]].all()):
        return 0
    if len(quotes) % 2 == 0:
        return len(block)
    line_ends = np.flatnonzero(data == _NEWLINE)
    row_ends = line_ends[np.searchsorted(quotes, line_ends) % 2 == 0]
    return int(row_ends[-1]) + 1 if len(row_ends) else 0
