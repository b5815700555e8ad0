"""An object packed for the local workers, which all map one copy of each of its large arrays."""

import mmap
import pickle
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from loky.backend import resource_tracker

LEAST_SHARED = 4 << 20


class Parcel:
    """A pickle whose large arrays lie in temporary files. It is itself sent by pickling.

    An array stays in the pickle where there is no room for a file, and on Windows, which cannot
    remove a file that is mapped.
    """

    def __init__(self, value: Any) -> None:
        self.files: list[str] = []
        self._pickle = pickle.dumps(value, protocol=5, buffer_callback=self._stays_in_pickle)

    def open(self) -> Any:
        return pickle.loads(self._pickle, buffers=map(_mapped, self.files))

    def close(self) -> None:
        """Remove the files. What has been opened stays usable."""
        while self.files:
            _remove(self.files.pop())

    def _stays_in_pickle(self, buffer: pickle.PickleBuffer) -> bool:
        if buffer.raw().nbytes < LEAST_SHARED or sys.platform == "win32":
            return True
        try:
            with ExitStack() as undo:
                with tempfile.NamedTemporaryFile(prefix="surefit-", delete=False) as file:
                    undo.callback(_remove, file.name)
                    # loky's helper process removes the file if this process is killed.
                    resource_tracker.register(file.name, "file")
                    file.write(buffer.raw())
                undo.pop_all()
        # The helper refuses a path that is not ASCII.
        except (OSError, ValueError):
            return True
        self.files.append(file.name)
        return False


def _mapped(path: str) -> mmap.mmap:
    with open(path, "rb") as file:
        # Copy on write: some compiled code refuses read-only arrays, though it writes nothing.
        return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY)


def _remove(path: str) -> None:
    Path(path).unlink(missing_ok=True)
    resource_tracker.unregister(path, "file")
