"""From bytes in any encoding to blocks of whole UTF-8 lines that end in a line feed."""

import codecs
import re
from collections.abc import Iterator

import polars as pl

from surefit._io import limits
from surefit._io.containers import FORMATS_HINT, Stream
from surefit._io.read_log import ReadLog
from surefit._utils.errors import SurefitError

BLOCK_BYTES = 8 * 2**20

_BOMS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF8: "utf-8",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
_CONTROL = re.compile(rb"[\x00\x02-\x08\x0e-\x19]")
_HIGH_BYTE = re.compile(rb"[\x80-\xff]")
# What Western text in cp1252 does not show: runs of accents, rare signs, signs inside words.
_NOT_WESTERN = re.compile(r"[À-ÿ]{4}|[ƒ‚„†‡ˆ‹›˜¤¦¨¬¯¸¹\ufffd]|(?<=[a-z])[³¿±¶£¥¼¾](?=[a-z])")
# The code pages that spreadsheets save in. Given every choice, the detector picks rare ones.
_USUAL = [f"cp{page}" for page in (*range(1250, 1257), 932, 949, 950)] + ["gb18030"]


def text_blocks(stream: Stream, encoding: str | None, read_log: ReadLog) -> Iterator[bytes]:
    decoder = _Decoder(encoding or _evident_encoding(stream), read_log)
    rest, is_first, data = b"", True, stream.read(BLOCK_BYTES)
    while data:
        following = stream.read(BLOCK_BYTES)
        text = decoder.to_utf8(data, final=not following)
        # A carriage return at the very end may be the first half of a line end.
        end = (text.rfind(b"\n") + 1 or text.rfind(b"\r", 0, -1) + 1) if following else len(text)
        if end or not following:
            block, rest = b"".join([rest, memoryview(text)[:end]]), text[end:]
            block = _plain_lines(block.removeprefix(codecs.BOM_UTF8) if is_first else block)
            if not following and not block.endswith(b"\n"):
                block = block.rstrip(b"\x1a").removesuffix(b"\n") + b"\n"
            is_first = False
            yield decoder.checked(block)
        else:
            rest += text
        if len(rest) > limits.LONGEST_LINE:
            raise SurefitError(
                f"{stream.name} has a line of more than {limits.LONGEST_LINE // 2**20} MB, which "
                "is the limit. Put each row on a line of its own."
            )
        data = following


def _plain_lines(block: bytes) -> bytes:
    if b"\r" in block:
        block = block.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    return block.replace(b"\0", b"") if b"\0" in block else block


def _evident_encoding(stream: Stream) -> str | None:
    """The encoding that the first bytes prove, if any."""
    start = stream.start
    for mark, encoding in _BOMS.items():
        if start.startswith(mark):
            return encoding
    even, odd = start[::2].count(0), start[1::2].count(0)
    if max(even, odd) > len(start) / 8 and min(even, odd) <= max(even, odd) / 8:
        return "utf-16-be" if even > odd else "utf-16-le"
    if len(_CONTROL.findall(start)) > max(2, len(start) / 25):
        raise SurefitError(f"{stream.name} is not text or a known kind of table. {FORMATS_HINT}")
    return None


class _Decoder:
    """Leaves the encoding open for as long as the text is ASCII."""

    def __init__(self, encoding: str | None, read_log: ReadLog) -> None:
        self._tally = read_log
        self._encoding = encoding and codecs.lookup(encoding).name
        self._decoder: codecs.IncrementalDecoder | None = None
        self._undecided = b""

    def to_utf8(self, data: bytes, final: bool) -> bytes:
        """UTF-8 passes untouched, to be `checked` once it is cut into whole lines."""
        if self._encoding is None:
            data, self._undecided = self._undecided + data, b""
            if data.isascii():
                return data
            if not final and data[:-4].isascii():
                # Too little to judge by: this may be half of a character.
                self._undecided = data[-4:]
                return data[:-4]
            self._encoding = _guess_encoding(data, final, self._tally)
        if self._encoding == "utf-8":
            return data
        self._decoder = self._decoder or codecs.getincrementaldecoder(self._encoding)()
        try:
            return self._decoder.decode(data, final).encode()
        except UnicodeError as error:
            raise self._fault(error) from None

    def checked(self, block: bytes) -> bytes:
        if self._encoding == "utf-8":
            try:
                # Several times quicker than Python's decoder, which is asked only for the place.
                pl.Series([block], dtype=pl.Binary).cast(pl.String)
            except pl.exceptions.PolarsError:
                try:
                    block.decode()
                except UnicodeError as error:
                    raise self._fault(error) from None
        return block

    def _fault(self, error: UnicodeError) -> SurefitError:
        start = getattr(error, "start", 0)
        near = getattr(error, "object", b"")[max(0, start - 20) : start + 10]
        return SurefitError(
            f"{self._tally.name} is not all {self._encoding} text: see {near!r}. Correct that, or "
            "set `encoding`."
        )


def _guess_encoding(data: bytes, final: bool, read_log: ReadLog) -> str:
    found = _HIGH_BYTE.search(data)
    start = max(0, found.start() - 40) if found else 0
    sample = data[start : start + 2**18]
    as_utf8 = codecs.getincrementaldecoder("utf-8")("replace").decode(
        sample, final and len(sample) < 2**18
    )
    faults = as_utf8.count("\ufffd") - sample.count("\ufffd".encode())
    # Mostly valid UTF-8 is damaged UTF-8, which another encoding would garble in silence.
    if faults <= (len(as_utf8) - len(as_utf8.encode("ascii", "ignore"))) / 4:
        return "utf-8"
    telling = b"\n".join(line for line in sample.splitlines() if not line.isascii())[: 2**16]
    western = telling.decode("cp1252", "replace")
    odd = len(_NOT_WESTERN.findall(western))
    if "\ufffd" not in western and odd <= len(_HIGH_BYTE.findall(telling)) / 50:
        return "cp1252"
    encoding = _detect(telling)
    if encoding is None:
        raise SurefitError(f"The encoding of {read_log.name} could not be found. Set `encoding`.")
    read_log.remark(
        f"the encoding seems to be {encoding}. If the text looks wrong, set `encoding`."
    )
    return encoding


def _detect(sample: bytes) -> str | None:
    from charset_normalizer import from_bytes

    # ASCII cells say nothing, and would drown the words that do.
    words = b" ".join(word for word in re.split(rb"[,;\t\n]", sample) if not word.isascii())
    best = from_bytes(words, cp_isolation=_USUAL).best() or from_bytes(sample).best()
    return best.encoding if best else None
