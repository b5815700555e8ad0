"""Choosing the reader for a source."""

import dataclasses
import os
import re
from collections.abc import Collection, Iterator
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

from surefit._io.arff import is_arff, read_arff
from surefit._io.arrow import read_columnar
from surefit._io.chunks import Chunks, read_ahead
from surefit._io.containers import FORMATS_HINT, Stream, open_file
from surefit._io.database import URL_HINT, database_file, is_url, open_database
from surefit._io.decoding import BLOCK_BYTES, text_blocks
from surefit._io.delimited import read_delimited
from surefit._io.excel import read_workbook
from surefit._io.frames import read_frame
from surefit._io.json_records import is_json, read_json
from surefit._io.parts import open_parts, parts_root
from surefit._io.read_log import ReadLog
from surefit._options.groups import ReadOptions
from surefit._utils.errors import SurefitError
from surefit._utils.fork import require_polars

_MARKUP = re.compile(rb"\s*+<(!doctype|html|\?xml|table)\b", re.IGNORECASE)
# A mistyped URL, which a message must not repeat.
_LOGIN = re.compile(r"(?i)\A[^\n]*(:[^\n]*@|password ?=|pwd=)[^\n]*\Z")
_LFS_POINTER = b"version https://git-lfs."


def is_file(source: Any) -> bool:
    # A pandas frame offers its columns as attributes, so "read" alone is no proof.
    return isinstance(source, str | os.PathLike) or callable(getattr(source, "read", None))


def name_of(source: Any) -> str:
    """What messages call the source."""
    if not is_file(source):
        return "the table"
    if is_url(source):
        return os.path.basename(database_file(source) or "the database")
    path = source if isinstance(source, str | os.PathLike) else getattr(source, "name", None)
    if not isinstance(path, str | os.PathLike):
        return "the file"
    name = (Path(os.fsdecode(path)).name or os.fsdecode(path)).encode(errors="replace").decode()
    return "standard input" if name in ("-", "<stdin>") else name


def folder_of(source: Any) -> Path | None:
    """Where relative image paths in the source start from."""
    if not isinstance(source, str | os.PathLike) or source == "-" or is_url(source):
        return None
    return Path(os.path.abspath(parts_root(source) or Path(os.path.expanduser(source)).parent))


def is_rereadable(source: str | os.PathLike[str]) -> bool:
    """Whether a source is no pipe."""
    return is_url(source) or bool(parts_root(source)) or os.path.isfile(os.path.expanduser(source))


def open_source(
    source: Any, reading: ReadOptions, read_log: ReadLog, expected: Collection[str] = ()
) -> AbstractContextManager[Chunks]:
    """The chunks of any table. The `expected` column names, if known, save guessing."""
    require_polars()
    if not is_file(source):
        return nullcontext(read_frame(source, read_log, expected))
    if is_url(source):
        return open_database(source, reading, read_log)
    if isinstance(source, str) and _LOGIN.search(source) and not os.path.exists(source):
        raise SurefitError(f"This is neither a file nor a database's URL. {URL_HINT}")
    if root := parts_root(source):
        opener = partial(_open_one, reading=reading, read_log=read_log)
        return open_parts(source, root, expected, opener)
    return _open_one(source, expected, reading, read_log)


@contextmanager
def _open_one(
    source: Any, expected: Collection[str], reading: ReadOptions, read_log: ReadLog
) -> Iterator[Chunks]:
    with open_file(source, read_log.name, reading.sheet) as opened:
        if opened.format == "text":
            chunks = _read_text(opened.stream, reading, expected, read_log)
            if (opened.stream.size or 0) <= BLOCK_BYTES:
                # Also any pipe: a thread that waits on one could not be interrupted.
                yield chunks
                return
            with closing(read_ahead(chunks.frames)) as frames:
                yield dataclasses.replace(chunks, frames=frames)
        elif opened.format == "workbook":
            yield read_workbook(opened.whole, reading, expected, read_log)
        else:
            yield read_columnar(opened.format, opened.whole, read_log.name)


def _read_text(
    stream: Stream, reading: ReadOptions, expected: Collection[str], read_log: ReadLog
) -> Chunks:
    rest = text_blocks(stream, reading.encoding, read_log)
    first = next(rest, b"")
    blocks = chain([first], rest)
    if reading.delimiter is None:
        if is_arff(first):
            return read_arff(blocks, read_log)
        if is_json(first):
            return read_json(blocks, read_log)
        if _MARKUP.match(first):
            raise SurefitError(f"{read_log.name} is a web page or XML, not a table. {FORMATS_HINT}")
        if first.startswith(_LFS_POINTER):
            raise SurefitError(f"{read_log.name} is only a Git LFS pointer. Run `git lfs pull`.")
    return read_delimited(blocks, reading, expected, read_log)
