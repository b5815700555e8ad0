"""Plain data in a zip: the container of model files and of checkpoint records.

docs/model-file.md describes the members. Reading trusts none of them.
"""

import hashlib
import json
import math
import zipfile
import zlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, BinaryIO

import numpy as np

from surefit._storage.codec import Blob, DamagedError, encode, require

MANIFEST = "manifest.json"
ARRAYS = "arrays.bin"
CHECKSUMS = "SHA256SUMS"

_DTYPES = {
    name: np.dtype(name).newbyteorder("<")
    for name in (
        "bool",
        *(f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)),
        *(f"float{bits}" for bits in (16, 32, 64)),
    )
}
_NAMES = {(dtype.kind, dtype.itemsize): name for name, dtype in _DTYPES.items()}
_ALIGNMENT = 16
_CHUNK = 1 << 22
# Compressing takes about a second for this many bytes, which is as long as a save should wait.
_MOST_TO_COMPRESS = 32 << 20
# No honest deflate stream expands by more.
_MOST_EXPANSION = 1040

Piece = bytes | memoryview


def write_archive(file: BinaryIO, header: Mapping[str, Any], value: Any, *, compress: bool) -> None:
    """Store `value`, with `header` at the head of the manifest. Equal values give equal bytes."""
    tree, blobs = encode(value)
    table, members = _lay_out(blobs)
    manifest = {**header, "blobs": table, "content": tree}
    text = json.dumps(manifest, separators=(",", ":"), allow_nan=False)
    members = {MANIFEST: [text.encode()], **members}
    allowance = _MOST_TO_COMPRESS if compress else 0
    with zipfile.ZipFile(file, "w", compresslevel=1) as archive:
        lines = []
        for name, pieces in members.items():
            size = sum(map(len, pieces))
            fits = size < allowance
            allowance -= size * fits
            archive.compression = zipfile.ZIP_DEFLATED if fits else zipfile.ZIP_STORED
            lines.append(f"{_write_member(archive, name, pieces, size)}  {name}\n")
        archive.writestr(zipfile.ZipInfo(CHECKSUMS), "".join(lines))


def _lay_out(blobs: list[Blob]) -> tuple[list[dict[str, Any]], dict[str, list[Piece]]]:
    """Where each blob goes. Arrays share a member, since a zip is slow with thousands of them."""
    table: list[dict[str, Any]] = []
    members: dict[str, list[Piece]] = {ARRAYS: []}
    offset = 0
    for position, blob in enumerate(blobs):
        if isinstance(blob, bytes):
            table.append({"member": f"bytes/{position}"})
            members[f"bytes/{position}"] = [blob]
            continue
        name = _NAMES.get((blob.dtype.kind, blob.dtype.itemsize))
        if name is None:
            raise TypeError(f"an array of {blob.dtype} is not plain data")
        # The order is kept because BLAS rounds differently for each.
        is_fortran = blob.flags.f_contiguous and not blob.flags.c_contiguous
        flat = np.ascontiguousarray(blob.T if is_fortran else blob, _DTYPES[name]).reshape(-1)
        entry = {"dtype": name, "shape": blob.shape, "offset": offset}
        table.append({**entry, "order": "F"} if is_fortran else entry)
        padding = -flat.nbytes % _ALIGNMENT
        members[ARRAYS] += [flat.view(np.uint8).data, bytes(padding)]
        offset += flat.nbytes + padding
    return table, members


def _write_member(archive: zipfile.ZipFile, name: str, pieces: Iterable[Piece], size: int) -> str:
    digest = hashlib.sha256()
    with archive.open(name, "w", force_zip64=size > zipfile.ZIP64_LIMIT // 2) as member:
        for piece in pieces:
            digest.update(piece)
            member.write(piece)
    return digest.hexdigest()


class Archive:
    """A zip open for reading. Whatever is wrong with it, the error is a `DamagedError`."""

    def __init__(self, file: BinaryIO) -> None:
        self._size = file.seek(0, 2)
        self._digests: dict[str, str] = {}
        with _damage("the end of the file is missing or unreadable"):
            self._zip = zipfile.ZipFile(file)
        declared = sum(member.file_size for member in self._zip.infolist())
        require(declared <= _MOST_EXPANSION * self._size, "it declares impossible sizes")

    def __contains__(self, name: str) -> bool:
        return name in self._zip.NameToInfo

    def manifest(self) -> dict[str, Any]:
        """Not yet verified, so that the format's version can be read before anything is assumed."""
        text = self._read(MANIFEST).tobytes()
        with _damage(f"{MANIFEST} is not valid JSON"):
            manifest: dict[str, Any] = json.loads(text)
        require(isinstance(manifest, dict), f"{MANIFEST} is not a JSON object")
        return manifest

    def blobs(self, manifest: Mapping[str, Any]) -> list[Blob]:
        """The arrays and bytes that the manifest lists, once every checksum has been verified."""
        lines = set(self._read(CHECKSUMS).tobytes().decode(errors="replace").splitlines())

        def verify(name: str) -> None:
            require(f"{self._digests[name]}  {name}" in lines, f"{name} fails its checksum")

        verify(MANIFEST)
        arrays = self._read(ARRAYS)
        verify(ARRAYS)
        require(isinstance(manifest.get("blobs"), list), "the list of arrays is missing")
        blobs: list[Blob] = []
        for entry in manifest["blobs"]:
            match entry:
                case {"member": str(name)} if name not in self._digests:
                    blobs.append(self._read(name).tobytes())
                    verify(name)
                case _:
                    blobs.append(_array(entry, arrays))
        return blobs

    def _read(self, name: str) -> np.ndarray[Any, Any]:
        require(name in self, f"{name[:60]} is missing")
        info = self._zip.getinfo(name)
        require(
            info.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED),
            f"{name} is compressed in an unknown way",
        )
        content = np.empty(info.file_size, np.uint8)
        with _damage(f"{name} is cut short or fails its checksum"), self._zip.open(info) as member:
            for start in range(0, len(content), _CHUNK):
                content.data[start : start + _CHUNK] = member.read(_CHUNK)
        self._digests[name] = hashlib.sha256(content.data).hexdigest()
        return content


def _array(entry: Any, arrays: np.ndarray[Any, Any]) -> np.ndarray[Any, Any]:
    match entry:
        case {"dtype": str(name), "shape": list(shape), "offset": int(start)} if name in _DTYPES:
            dtype = _DTYPES[name]
        case _:
            raise DamagedError("an array is described wrongly")
    require(
        len(shape) <= 8 and all(type(side) is int and 0 <= side < 1 << 31 for side in shape),
        "an array has an impossible shape",
    )
    end = start + math.prod(shape) * dtype.itemsize
    is_inside = 0 <= start <= end <= len(arrays) and start % _ALIGNMENT == 0
    require(is_inside, f"an array lies outside {ARRAYS}")
    with _damage("an array has an impossible shape"):
        flat = arrays[start:end].view(dtype)
        return flat.reshape(shape, order="F" if entry.get("order") == "F" else "C")


@contextmanager
def _damage(what: str) -> Iterator[None]:
    """Translates the many errors of the zip and JSON parsers."""
    try:
        yield
    except (
        zipfile.BadZipFile,
        zlib.error,
        ArithmeticError,
        EOFError,
        OSError,
        RuntimeError,
        ValueError,
    ) as error:
        raise DamagedError(what) from error
