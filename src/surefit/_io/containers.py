"""Opening a file: unpacking it, and telling its format from its first bytes."""

import bz2
import difflib
import gzip
import io
import lzma
import os
import sys
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import IO, Any, TypeVar

from surefit._io import limits
from surefit._parsing.words import listed
from surefit._utils.errors import SurefitError, did_you_mean, quoted

T = TypeVar("T")

_PACKERS: dict[bytes, Callable[[Any], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"\xfd7zXZ\0": lzma.open,
    **{b"BZh%d1AY&SY" % level: bz2.open for level in range(1, 10)},
}
_FORMATS = {
    b"PK\x03\x04": "zip",
    b"PK\x05\x06": "zip",
    b"\xd0\xcf\x11\xe0": "workbook",
    b"PAR1\x15": "parquet",
    b"ARROW1\0": "arrow",
    b"\xff\xff\xff\xff": "arrow stream",
}
_NOT_TABLES = {
    b"%PDF-": "a PDF document",
    b"\x89PNG": "an image",
    b"\xff\xd8\xff": "an image",
    b"\x28\xb5\x2f\xfd": "packed with Zstandard",
    b"7z\xbc\xaf": "a 7-Zip archive",
    b"Rar!\x1a": "a RAR archive",
    b"\x93NUMPY": "a NumPy file",
    b"\x80\x04\x95": "a Python pickle",
    b"\x80\x05\x95": "a Python pickle",
}
_WORKBOOK_PARTS = {"xl/workbook.xml", "xl/workbook.bin", "content.xml"}
_TABLE_SUFFIXES = listed(".csv .tsv .data .arff .xlsx .xls .ods .parquet .arrow .jsonl .gz")
_DAMAGE = (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile)
_MOST_LAYERS = 3
FORMATS_HINT = "Give a CSV, Excel, Parquet, Arrow, JSON Lines or ARFF file."


class Stream:
    """Bytes that can be looked at before they are read, from a file, a pipe or an unpacker."""

    def __init__(self, file: IO[Any], name: str, outermost: "Stream | None" = None) -> None:
        self.name = name
        self.size: int | None = None
        self._file, self._outermost, self._taken = file, outermost, 0
        self._held = self.start = self._take(512)

    def read(self, size: int) -> bytes:
        held, self._held = self._held[:size], self._held[size:]
        return held + self._take(size - len(held))

    def read_all(self) -> bytes:
        whole = io.BytesIO()
        while piece := self.read(2**24):
            whole.write(piece)
            check_fits(whole.tell(), self.name)
        return whole.getvalue()

    def _take(self, size: int) -> bytes:
        try:
            data = self._file.read(size)
        except (*_DAMAGE, UnicodeError) as error:
            raise damaged(self.name, error) from None
        piece: bytes = data.encode(errors="replace") if isinstance(data, str) else data
        self._taken += len(piece)
        if outer := self._outermost:
            limits.check_unpacked(self._taken, outer.size or outer._taken, self.name)
        return piece


@dataclass(frozen=True)
class OpenedFile:
    """Text comes as a `stream`; other formats as `whole`, a path or all the bytes."""

    format: str
    stream: Stream
    whole: Path | bytes = b""


def damaged(name: str, error: BaseException) -> SurefitError:
    cause = str(error).strip().partition("\n")[0][:200] or type(error).__name__
    return SurefitError(
        f"{name} is damaged or cut short, or needs a password ({cause}). Export it again."
    )


def check_fits(unpacked: int, name: str) -> None:
    if unpacked > limits.MOST_UNPACKED:
        raise SurefitError(
            f"{name} unpacks to more than {limits.MOST_UNPACKED // 2**30} GB, the limit for a "
            "format that is read whole. Give it as a CSV or Parquet file."
        )


@contextmanager
def open_file(source: Any, name: str, member: str | None) -> Iterator[OpenedFile]:
    """Open a path, "-" or an open file. `member` picks one of the files in a zip."""
    with ExitStack() as stack:
        file, path = _open(source, stack)
        stream = outermost = Stream(file, name)
        stream.size = path.stat().st_size if path else None
        for _ in range(_MOST_LAYERS):
            if unpack := _by_start(_PACKERS, stream.start):
                file = unpack(stream)
            elif (format := _format_of(stream)) == "text":
                yield OpenedFile(format, stream)
                return
            else:
                whole = path or stream.read_all()
                archive = stack.enter_context(open_zip(whole, name)) if format == "zip" else None
                if archive is None or _WORKBOOK_PARTS & set(archive.namelist()):
                    yield OpenedFile("workbook" if archive else format, stream, whole)
                    return
                file = _open_member(archive, member, name, outermost.size)
            stream, path = Stream(stack.enter_context(file), name, outermost), None
        raise SurefitError(f"{name} is packed several times over. Unpack it first.")


def _open(source: Any, stack: ExitStack) -> tuple[IO[Any], Path | None]:
    """The open file, and its path if it can be read twice."""
    if hasattr(source, "read"):
        return source, None
    given = os.fsdecode(source)
    if given == "-":
        return getattr(sys.stdin, "buffer", sys.stdin), None
    path = Path(os.path.expanduser(given))
    try:
        return stack.enter_context(path.open("rb")), path if path.is_file() else None
    except (OSError, ValueError) as error:
        raise SurefitError(_why_not_opened(given, path, error)) from None


def _why_not_opened(given: str, path: Path, error: Exception) -> str:
    if "\n" in given:
        return "Text was given where a path was expected. Wrap a table's text in io.StringIO."
    if not isinstance(error, FileNotFoundError):
        return f"{given} cannot be opened: {getattr(error, 'strerror', None) or error}."
    beside = os.listdir(path.parent) if os.access(path.parent, os.R_OK) else []
    near = difflib.get_close_matches(path.name, beside[:2000], n=1, cutoff=0.75)
    hint = f'Did you mean "{near[0]}"?' if near else "Check the path."
    return f"{given} does not exist. {hint}"


def _by_start(choices: dict[bytes, T], start: bytes) -> T | None:
    return next((choice for magic, choice in choices.items() if start.startswith(magic)), None)


def _format_of(stream: Stream) -> str:
    what = _by_start(_NOT_TABLES, stream.start)
    if stream.start[257:263] in (b"ustar\0", b"ustar "):
        what = "a tar archive"
    if stream.start.startswith(b"SQLite format 3\0") or stream.start[8:12] == b"DUCK":
        engine = "sqlite" if stream.start.startswith(b"SQLite") else "duckdb"
        raise SurefitError(
            f"{stream.name} is a database. Give it as {engine}:///PATH, with `table` or `query`."
        )
    if what:
        raise SurefitError(f"{stream.name} is {what}, which surefit does not read. {FORMATS_HINT}")
    return _by_start(_FORMATS, stream.start) or "text"


def open_zip(whole: Path | bytes, name: str) -> zipfile.ZipFile:
    try:
        return zipfile.ZipFile(whole if isinstance(whole, Path) else io.BytesIO(whole))
    except (*_DAMAGE, ValueError, NotImplementedError) as error:
        raise damaged(name, error) from None


def _open_member(
    archive: zipfile.ZipFile, member: str | None, name: str, packed: int | None
) -> IO[bytes]:
    files = [
        entry.filename
        for entry in archive.infolist()
        if not entry.filename.endswith("/")
        and not any(part.startswith((".", "__MACOSX")) for part in entry.filename.split("/"))
    ]
    tables = [file for file in files if PurePosixPath(file).suffix.lower() in _TABLE_SUFFIXES]
    choices = tables or files
    if member is not None and len(files) > 1:
        named = [f for f in files if member in (f, PurePosixPath(f).name, PurePosixPath(f).stem)]
        if not named:
            raise SurefitError(f'{name} holds no file "{member}". {did_you_mean(member, files)}')
        choices = named
    if not choices:
        raise SurefitError(f"{name} is an empty archive. {FORMATS_HINT}")
    if len(choices) > 1:
        raise SurefitError(f"{name} holds {quoted(choices)}. Name the one to read with `sheet`.")
    entry = archive.getinfo(choices[0])
    limits.check_unpacked(entry.file_size, packed or entry.compress_size, name)
    try:
        return archive.open(entry)
    except (*_DAMAGE, RuntimeError, ValueError) as error:
        raise damaged(name, error) from None
