"""Large objects pass between local processes in files that have no name.

Such a file vanishes with its last user, however that process ends. Only its descriptor crosses the
pipe, so no sender waits for a slow receiver, and a killed one leaves no half message.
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


class Parcel:
    """A pickled object. If `shared`, every receiver maps the same copy of its large arrays."""

    def __init__(self, value: Any, *, shared: bool = False) -> None:
        self._file = _nameless_file()
        self._spans: list[tuple[int, int]] = []
        if shared:
            stream = pickle.dumps(value, protocol=5, buffer_callback=self._keep_in_stream)
            self._start = self._file.tell()
            self._file.write(stream)
        else:
            self._start = 0
            pickle.dump(value, self._file, protocol=5)
        self._file.flush()

    def _keep_in_stream(self, buffer: pickle.PickleBuffer) -> bool:
        raw = buffer.raw()
        if len(raw) < _LEAST_SHARED:
            return True
        self._spans.append((self._file.tell(), len(raw)))
        self._file.write(raw)
        self._file.write(bytes(-len(raw) % _ALIGNMENT))
        return False

    def send(self, connection: Connection) -> None:
        connection.send((self._start, self._spans))
        if sys.platform == "win32":
            with mmap.mmap(self._file.fileno(), 0, access=mmap.ACCESS_READ) as content:
                connection.send_bytes(content)
        else:
            reduction.send_handle(connection, self._file.fileno(), None)

    def close(self) -> None:
        self._file.close()


def receive_parcel(connection: Connection) -> Any:
    start, spans = connection.recv()
    if sys.platform == "win32":
        content = memoryview(bytearray(connection.recv_bytes()))
    else:
        descriptor = reduction.recv_handle(connection)
        try:
            # Copy on write: some compiled code refuses read-only arrays, though it writes nothing.
            content = memoryview(mmap.mmap(descriptor, 0, access=mmap.ACCESS_COPY))
        finally:
            os.close(descriptor)
    buffers = [content[offset : offset + size] for offset, size in spans]
    return pickle.loads(content[start:], buffers=buffers)


def _nameless_file() -> BinaryIO:
    if hasattr(os, "memfd_create"):
        # In memory: neither a full disk nor a container's small /dev/shm limits it.
        with suppress(OSError):
            return os.fdopen(os.memfd_create("surefit"), "w+b")
    return tempfile.TemporaryFile()
