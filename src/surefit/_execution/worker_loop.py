"""What runs inside a local worker. It imports nothing heavy until it has been made safe."""

import os
import signal
import sys
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib import import_module
from multiprocessing.connection import Connection
from pathlib import Path
from queue import SimpleQueue
from typing import Any

from surefit._execution.parcels import Parcel, receive_parcel
from surefit._execution.threads import limited_threads, thread_variables

# Messages to a worker. DATA is followed by a parcel, and RUN carries the trial.
DATA, RUN, CALL_OFF, RELEASE = "data", "run", "call off", "release"
# Messages from a worker. DONE is followed by a parcel, and BROKEN carries the error.
DONE, NO_MEMORY, BROKEN = "done", "no memory", "broken"

# Imported for as long as no trial is waiting. scikit-learn takes a second, and waits to be needed.
_LIKELY_NEEDED = ("surefit._execution.runner", "scipy.linalg", "scipy.special")
# LightGBM imports these if it finds them, for wrappers that no method uses: most of a second.
_UNUSED_BY_LIGHTGBM = ("dask", "matplotlib", "pandas", "polars", "pyarrow", "sklearn")


def serve(connection: Connection, lifeline: Connection) -> None:
    """Run the trials that come over `connection`, until the other end of `lifeline` closes."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    _fall_silent()
    _end_with_parent(lifeline)
    with suppress(OSError):
        # When memory runs out, Linux is to kill a worker, not the process with the results.
        Path("/proc/self/oom_score_adj").write_text("800")
    _import_early(connection)
    try:
        _Server(connection).serve()
    except MemoryError:
        connection.send((NO_MEMORY, None))
    except Exception as error:
        connection.send((BROKEN, f"{type(error).__name__}: {error}"))


def _fall_silent() -> None:
    warnings.simplefilter("ignore")
    nowhere = os.open(os.devnull, os.O_WRONLY)
    os.dup2(nowhere, 1)
    os.dup2(nowhere, 2)


def _end_with_parent(lifeline: Connection) -> None:
    if sys.platform == "linux":
        import fcntl

        # The kernel's SIGIO ends even a worker that is stuck in compiled code with the GIL.
        signal.signal(signal.SIGIO, signal.SIG_DFL)
        fcntl.fcntl(lifeline, fcntl.F_SETOWN, os.getpid())
        fcntl.fcntl(lifeline, fcntl.F_SETFL, os.O_ASYNC)

    def watch() -> None:
        with suppress(OSError):
            lifeline.poll(None)
        os._exit(0)

    threading.Thread(target=watch, daemon=True).start()


def _import_early(connection: Connection) -> None:
    # Whatever fails here fails again in the trial that needs it, which reports it.
    with suppress(Exception), _hidden(_UNUSED_BY_LIGHTGBM):
        import_module("lightgbm")
    for name in _LIKELY_NEEDED:
        if not connection.poll():
            with suppress(Exception):
                import_module(name)


@contextmanager
def _hidden(names: tuple[str, ...]) -> Iterator[None]:
    absent = [name for name in names if name not in sys.modules]
    sys.modules.update(dict.fromkeys(absent))  # type: ignore[arg-type]
    try:
        yield
    finally:
        for name in absent:
            del sys.modules[name]


class _Server:
    """One thread listens, so that a trial can be called off while the main thread runs it."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._orders: SimpleQueue[Any] = SimpleQueue()
        self._data: Any = None

    def serve(self) -> None:
        threading.Thread(target=self._listen, daemon=True).start()
        while True:
            order = self._orders.get()
            if isinstance(order, Exception):
                raise order
            self._run(*order)

    def _listen(self) -> None:
        called_off = threading.Event()
        try:
            while True:
                kind, body = self._connection.recv()
                if kind == RUN:
                    called_off = threading.Event()
                    self._orders.put((*body, called_off))
                elif kind == CALL_OFF:
                    called_off.set()
                else:
                    self._data = receive_parcel(self._connection) if kind == DATA else None
        except Exception as error:
            self._orders.put(error)

    def _run(self, trial: Any, deadline: float, threads: int, called_off: threading.Event) -> None:
        from surefit._models.base import Clock

        dataset, run = self._data
        os.environ.update(thread_variables(threads))
        with limited_threads(threads):
            # The monotonic clock is the machine's, so the parent's deadline holds here.
            result = run(dataset, trial, Clock(deadline, called_off.is_set), threads)
        parcel = Parcel(result)
        self._connection.send((DONE, None))
        parcel.send(self._connection)
        parcel.close()
