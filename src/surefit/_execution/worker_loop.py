"""What runs inside a local worker. It imports nothing heavy until it has been made safe."""

import os
import pickle
import signal
import sys
import threading
import warnings
from contextlib import suppress
from importlib import import_module
from multiprocessing.connection import Connection
from pathlib import Path
from queue import SimpleQueue
from typing import Any

from surefit._execution.threads import limited_threads, thread_variables

# Orders to a worker. DATA carries a parcel, and RUN a pickled trial with its limits. The worker
# sends None whenever it is ready for DATA, and answers RUN with a result or with its own fault.
DATA, RUN, CALL_OFF, RELEASE = "data", "run", "call off", "release"
OUT_OF_MEMORY = "ran out of memory"

# Imported for as long as no trial is waiting. scikit-learn takes a second, and waits to be needed.
_LIKELY_NEEDED = ("surefit._execution.runner", "scipy.linalg", "scipy.special")
# LightGBM imports these if it finds them, for wrappers that no method uses: most of a second.
_UNUSED_BY_LIGHTGBM = ("dask", "matplotlib", "pandas", "polars", "pyarrow", "sklearn")


def serve(connection: Connection, lifeline: Connection, for_pytorch: bool) -> None:
    """Run the trials that come over `connection`, until its other end closes."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    warnings.simplefilter("ignore")
    for descriptor in (1, 2):
        os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)
    if sys.platform == "linux":
        _ask_kernel_for_help(lifeline)
    orders: SimpleQueue[Any] = SimpleQueue()
    threading.Thread(target=_listen, args=(connection, orders), daemon=True).start()
    connection.send(None)
    # Whatever fails here fails again in the trial that needs it, which reports it.
    with suppress(Exception):
        if not for_pytorch:
            _import_lightgbm()
        for name in _LIKELY_NEEDED:
            if orders.empty():
                import_module(name)
    try:
        _obey(connection, orders)
    except MemoryError:
        connection.send(OUT_OF_MEMORY)
    except Exception as error:
        connection.send(f"failed ({type(error).__name__}: {error})")


def _ask_kernel_for_help(lifeline: Connection) -> None:
    import fcntl

    # When the parent goes, SIGIO ends even a worker that is stuck in compiled code with the GIL.
    signal.signal(signal.SIGIO, signal.SIG_DFL)
    fcntl.fcntl(lifeline, fcntl.F_SETOWN, os.getpid())
    fcntl.fcntl(lifeline, fcntl.F_SETFL, os.O_ASYNC)
    with suppress(OSError):
        # When memory runs out, a worker is to be killed, not the process with the results.
        Path("/proc/self/oom_score_adj").write_text("800")


def _import_lightgbm() -> None:
    hidden = [name for name in _UNUSED_BY_LIGHTGBM if name not in sys.modules]
    sys.modules.update(dict.fromkeys(hidden))  # type: ignore[arg-type]
    try:
        import_module("lightgbm")
    finally:
        for name in hidden:
            del sys.modules[name]


def _listen(connection: Connection, orders: SimpleQueue[Any]) -> None:
    """In a thread of its own, so that a running trial can be called off, or end with the parent."""
    called_off = threading.Event()
    try:
        while True:
            kind, body = connection.recv()
            if kind == CALL_OFF:
                called_off.set()
            else:
                called_off = threading.Event()
                orders.put((kind, body, called_off))
    finally:
        os._exit(1)


def _obey(connection: Connection, orders: SimpleQueue[Any]) -> None:
    from surefit._models.base import Clock

    while True:
        kind, body, called_off = orders.get()
        if kind == DATA:
            dataset, run = body.open()
        elif kind == RELEASE:
            del dataset
            connection.send(None)
        else:
            trial, deadline, threads = pickle.loads(body)
            os.environ.update(thread_variables(threads))
            with limited_threads(threads):
                # The monotonic clock is the machine's, so the parent's deadline holds here.
                connection.send(run(dataset, trial, Clock(deadline, called_off.is_set), threads))
