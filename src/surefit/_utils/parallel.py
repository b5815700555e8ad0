"""Sharing NumPy's work among threads."""

import os
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")
MOST_THREADS = 8
_CORES = threading.Lock()


def map_on_all_cores(function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """While another call has the cores, this one keeps to its own thread."""
    from threadpoolctl import threadpool_limits

    if not _CORES.acquire(blocking=False):
        return [function(item) for item in items]
    try:
        # BLAS's own threads would undo the gain. The pool ends here, so a later fork is safe.
        with (
            threadpool_limits(1, user_api="blas"),
            ThreadPoolExecutor(min(os.cpu_count() or 1, MOST_THREADS)) as pool,
        ):
            pending = [pool.submit(copy_context().run, function, item) for item in items]
            return [each.result() for each in pending]
    finally:
        _CORES.release()
