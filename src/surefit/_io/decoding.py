"""From bytes in any encoding to blocks of whole UTF-8 lines that end in a line feed."""

import codecs
import re
from collections.abc import Iterator

import numpy as np

from surefit._io import limits
from surefit._io.containers import FORMATS_HINT, Stream
from surefit._io.read_log import ReadLog
from surefit._utils.errors import SurefitError

BLOCK_BYTES = 8 * 2**20

# A byte-order mark, or two letters of ASCII with the zeros that UTF-16 gives them.
_WIDE = {
    rb"\xff\xfe\0\0|\0\0\xfe\xff": "utf-32",
    rb"\xff\xfe|\xfe\xff": "utf-16",
    rb"([^\0]\0){2}": "utf-16-le",
    rb"(\0[^\0]){2}": "utf-16-be",
}
# The detector uses the web's names, by which these mean Windows' larger code pages.
_CODE_PAGES = {"Shift_JIS": "cp932", "EUC-KR": "cp949", "GBK": "gb18030", "windows-874": "cp874"}
_CONTROL = re.compile(rb"[\x00\x02-\x08\x0e-\x19]")
_SIGN_IN_WORD = re.compile(rb"[a-z][\x9d\x9f\xb3\xb9\xbe\xbf][a-z]")
_SAMPLE_BYTES = 2**18


def text_blocks(stream: Stream, encoding: str | None, read_log: ReadLog) -> Iterator[bytes]:
    pieces = _as_utf8(stream, encoding, read_log)
    rest, is_first, text = b"", True, next(pieces, None)
    while text is not None:
        following = next(pieces, None)
        if following is None:
            block, rest = (rest + text).rstrip(b"\x1a"), b""
            block += b"" if block.endswith((b"\n", b"\r")) else b"\n"
        # A carriage return at the very end may be the first half of a line end.
        elif end := text.rfind(b"\n") + 1 or text.rfind(b"\r", 0, -1) + 1:
            block, rest = b"".join([rest, memoryview(text)[:end]]), text[end:]
        else:
            block, rest = b"", rest + text
        if len(rest) > limits.LONGEST_LINE:
            raise SurefitError(
                f"{stream.name} has a line of more than {limits.LONGEST_LINE // 2**20} MB, which "
                "is the limit. Put each row on a line of its own."
            )
        if block:
            yield _plain_lines(block.removeprefix(codecs.BOM_UTF8) if is_first else block)
            is_first = False
        text = following


def numbered_lines(blocks: Iterator[bytes], *comments: str) -> Iterator[tuple[int, str]]:
    """The lines that are neither blank nor start with one of `comments`, and their numbers."""
    every = (line.strip() for block in blocks for line in block.decode().split("\n")[:-1])
    return ((n, line) for n, line in enumerate(every, 1) if line and not line.startswith(comments))


def _plain_lines(block: bytes) -> bytes:
    if b"\r" in block:
        block = block.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    return block.replace(b"\0", b"") if b"\0" in block else block


def _as_utf8(stream: Stream, encoding: str | None, read_log: ReadLog) -> Iterator[bytes]:
    """The encoding stays open for as long as the text is ASCII."""
    start = stream.start
    encoding = encoding or next((_WIDE[sign] for sign in _WIDE if re.match(sign, start)), None)
    if not encoding and len(_CONTROL.findall(start)) > max(2, len(start) / 25):
        raise SurefitError(f"{stream.name} is not text or a known kind of table. {FORMATS_HINT}")
    data = stream.read(BLOCK_BYTES)
    while data and data.isascii() and not encoding:
        yield data
        data = stream.read(BLOCK_BYTES)
    if not data:
        return
    if encoding is None:
        # The first letter beyond ASCII may stand at the very end, or be cut in two.
        data += stream.read(_SAMPLE_BYTES)
        encoding = _detect(data, read_log)
    decoder = codecs.getincrementaldecoder(encoding)()
    try:
        while data:
            text = decoder.decode(data)
            yield data if encoding == "utf-8" else text.encode()
            data = stream.read(BLOCK_BYTES)
        decoder.decode(b"", final=True)
    except UnicodeError as error:
        at = getattr(error, "start", 0)
        near = getattr(error, "object", b"")[max(0, at - 20) : at + 10]
        raise SurefitError(
            f"{stream.name} is not all {encoding} text: see {near!r}. Correct that, or set "
            "`encoding`."
        ) from None


def _detect(data: bytes, read_log: ReadLog) -> str:
    # Whole lines, from the first that is not ASCII.
    first = data.rfind(b"\n", 0, int(np.argmax(np.frombuffer(data, np.uint8) > 127))) + 1
    sample = data[first : data.find(b"\n", first + _SAMPLE_BYTES) + 1 or None]
    text = sample.decode(errors="replace")
    faults = text.count("\ufffd") - sample.count("\ufffd".encode())
    # Mostly valid UTF-8 is damaged UTF-8, which another encoding would garble.
    if faults <= (len(text) - len(text.encode("ascii", "ignore"))) / 4:
        return "utf-8"
    try:
        from chardetng_py import detect  # type: ignore[import-untyped]
    except ImportError:  # It has no wheels for some platforms.
        encoding = "windows-1252"
    else:
        # Without the hint of a Western site, "£" is taken for "Ł".
        encoding = detect(sample, tld=None if _SIGN_IN_WORD.search(sample) else b"uk")
    encoding = _CODE_PAGES.get(encoding, encoding)
    read_log.remark(f"read the text as {encoding}. If it looks wrong, set `encoding`.")
    return encoding
