"""Large objects pass between local processes in files that have no name.

Such a file vanishes with its last user, however that process ends. Only its descriptor crosses the
pipe, so no sender waits for a slow receiver. Where there can be no such file (on Windows, or with
no room left) the object itself crosses the pipe.
"""

import mmap
import os
import pickle
import sys
import tempfile
from contextlib import suppress
from multiprocessing import reduction
from multiprocessing.connection import Connection
from typing import Any, BinaryIO

_ALIGNMENT = 64
# A smaller array is not worth a place of its own in the map.
_LEAST_SHARED = 1 << 16

# Where the pickle starts in the file, and the offset and size of each array that it leaves out.
Layout = tuple[int, list[tuple[int, int]]]


class Parcel:
    """A pickled object. If `shared`, every receiver maps the same copy of its large arrays."""

    def __init__(self, value: Any, *, shared: bool = False) -> None:
        self._file: BinaryIO | None = None
        self._message: Layout | bytes
        try:
            self._file = _nameless_file()
            self._message = _write(value, self._file, shared)
        except OSError:
            self.close()
            self._message = pickle.dumps(value, protocol=5)

    def send(self, connection: Connection) -> None:
        connection.send(self._message)
        if self._file:
            reduction.send_handle(connection, self._file.fileno(), None)
            _restore_blocking(connection)

    def mapped(self) -> Any:
        """The object as its receivers have it, or None if they get copies of their own."""
        if self._file is None or isinstance(self._message, bytes):
            return None
        return _read(self._file.fileno(), self._message)

    def close(self) -> None:
        file, self._file = self._file, None
        if file:
            with suppress(OSError):
                file.close()


def receive_parcel(connection: Connection) -> Any:
    message = connection.recv()
    if isinstance(message, bytes):
        return pickle.loads(message)
    descriptor = reduction.recv_handle(connection)
    _restore_blocking(connection)
    try:
        return _read(descriptor, message)
    finally:
        os.close(descriptor)


def _read(descriptor: int, layout: Layout) -> Any:
    start, spans = layout
    # Copy on write: some compiled code refuses read-only arrays, though it writes nothing.
    content = memoryview(mmap.mmap(descriptor, 0, access=mmap.ACCESS_COPY))
    buffers = [content[offset : offset + size] for offset, size in spans]
    return pickle.loads(content[start:], buffers=buffers)


def _restore_blocking(connection: Connection) -> None:
    """Passing a descriptor undoes it in a program that has called `socket.setdefaulttimeout`."""
    os.set_blocking(connection.fileno(), True)


def _write(value: Any, file: BinaryIO, shared: bool) -> Layout:
    spans: list[tuple[int, int]] = []

    def keep_in_pickle(buffer: pickle.PickleBuffer) -> bool:
        raw = buffer.raw()
        if len(raw) < _LEAST_SHARED:
            return True
        spans.append((file.tell(), len(raw)))
        file.write(raw)
        file.write(bytes(-len(raw) % _ALIGNMENT))
        return False

    start = 0
    if shared:
        stream = pickle.dumps(value, protocol=5, buffer_callback=keep_in_pickle)
        start = file.tell()
        file.write(stream)
    else:
        pickle.dump(value, file, protocol=5)
    file.flush()
    return start, spans


def _nameless_file() -> BinaryIO:
    if sys.platform == "win32":
        raise OSError("a pipe cannot carry a file descriptor here")
    if hasattr(os, "memfd_create"):
        # In memory: neither a full disk nor a container's small /dev/shm limits it.
        with suppress(OSError):
            return os.fdopen(os.memfd_create("surefit"), "w+b")
    return tempfile.TemporaryFile()
