"""polars' threads do not survive a fork, and work that is given to them then waits for ever."""

import os
import sys
from contextlib import suppress
from pathlib import Path

from surefit._utils.errors import SurefitError

_had_threads = _lost_threads = False


def require_polars() -> None:
    """Raise, where polars would hang."""
    if _lost_threads:
        raise SurefitError(
            "This process was forked from one that had used polars, whose threads do not survive "
            "a fork. Here surefit can only predict from dicts, arrays and pandas frames. For the "
            'rest, start the process with multiprocessing\'s "spawn" method, or fit and read '
            "tables only after the fork (gunicorn without --preload)."
        )


def _look_for_threads() -> None:
    global _had_threads
    # Importing polars does not start its pool, but only Linux tells the names of threads.
    _had_threads = "polars" in sys.modules and (sys.platform != "linux" or _has_polars_pool())


def _has_polars_pool() -> bool:
    for name in Path("/proc/self/task").glob("*/comm"):
        with suppress(OSError):
            if name.read_bytes() == b"polars-0\n":
                return True
    return False


def _note_lost_threads() -> None:
    global _lost_threads
    _lost_threads = _lost_threads or _had_threads


if sys.platform != "win32":
    os.register_at_fork(before=_look_for_threads, after_in_child=_note_lost_threads)
