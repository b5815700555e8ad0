"""Local worker processes, as their parent sees them: started early, and kept between calls.

loky launches them, because it alone needs no `__main__` guard. Its pool is not used: that cannot
survive the killing of a worker, which deadlines call for.
"""

import atexit
import multiprocessing
import os
import signal
import sys
import threading
import time
import weakref
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from surefit._execution.threads import thread_variables
from surefit._execution.worker_loop import serve
from surefit._utils.errors import SurefitError

# A notebook may stay open for days: it gets back the memory of workers that idle this long.
IDLE_SECONDS = 600.0

_REAPER = "surefit-reaper"
_lock = threading.RLock()
_idle: list["Worker"] = []
_all: weakref.WeakSet["Worker"] = weakref.WeakSet()


class Worker:
    """A process that starts at once, and takes orders on `connection` whenever it is ready."""

    def __init__(self, for_pytorch: bool) -> None:
        from loky.backend.process import LokyProcess

        with _lock:
            self.connection, far_end = multiprocessing.Pipe()
            far_lifeline, self._lifeline = multiprocessing.Pipe(duplex=False)
            self._process = LokyProcess(
                target=serve,
                args=(far_end, far_lifeline, for_pytorch),
                name="surefit-worker",
                # A "random.py" in the current folder must not stand in for the real one.
                env={**thread_variables(1), "PYTHONSAFEPATH": "1"},
            )
            with far_end, far_lifeline, _interrupts_blocked(), _children_allowed():
                self._process.start()
            # Else any forked copy of this process would kill the worker as it exits.
            multiprocessing.process._children.discard(self._process)  # type: ignore[attr-defined]
            self.for_pytorch, self.idle_since = for_pytorch, time.monotonic()
            self.pid: int = self._process.pid
            _all.add(self)

    def is_alive(self) -> bool:
        with _lock:
            return bool(self._process.is_alive())

    def kill(self) -> None:
        """Returns without waiting for the process to go."""
        with _lock, suppress(OSError):
            if self._process.exitcode is None:
                os.kill(self.pid, getattr(signal, "SIGKILL", signal.SIGTERM))

    def bury(self) -> int | None:
        """End the process and free what it held. Gives its exit code, or minus its signal."""
        self.kill()
        self._process.join(timeout=5)
        self.disconnect()
        code: int | None = self._process.exitcode
        return code

    def disconnect(self) -> None:
        self.connection.close()
        self._lifeline.close()

    def processor_seconds(self) -> float:
        import psutil

        try:
            times = psutil.Process(self.pid).cpu_times()
        except psutil.Error:
            return 0.0
        return times.user + times.system


def can_start_workers() -> bool:
    """Not in a frozen program, which has no interpreter, nor in a Unix one with no output."""
    has_output = sys.platform == "win32" or None not in (sys.stdout, sys.stderr)
    return has_output and not getattr(sys, "frozen", False)


def start_workers(count: int, for_pytorch: bool = False) -> list[Worker]:
    """The workers of this kind that are idle or on their way, once there are at least `count`."""
    with _lock:
        _idle[:] = [worker for worker in _idle if worker.is_alive()]
        while len(found := [w for w in _idle if w.for_pytorch == for_pytorch]) < count:
            give_back(Worker(for_pytorch))
        return found


def take_worker(for_pytorch: bool) -> Worker:
    with _lock:
        try:
            worker = start_workers(1, for_pytorch)[0]
        except OSError as error:
            raise SurefitError(
                f"Cannot start a worker process: {error.strerror}. Give a smaller number of jobs."
            ) from error
        _idle.remove(worker)
        return worker


def give_back(worker: Worker) -> None:
    with _lock:
        worker.idle_since = time.monotonic()
        _idle.append(worker)
        if not any(thread.name == _REAPER for thread in threading.enumerate()):
            threading.Thread(target=_reap, name=_REAPER, daemon=True).start()


def _reap() -> None:
    while True:
        time.sleep(IDLE_SECONDS / 10)
        stop_idle_workers(IDLE_SECONDS)


def stop_idle_workers(seconds: float = 0.0) -> None:
    """End the workers that have been idle for at least this long."""
    with _lock:
        for worker in list(_idle):
            if time.monotonic() - worker.idle_since >= seconds:
                _idle.remove(worker)
                worker.bury()


@contextmanager
def _interrupts_blocked() -> Iterator[None]:
    """A child inherits the mask, so Ctrl-C cannot reach it even while Python starts."""
    if sys.platform == "win32":
        yield
        return
    from multiprocessing import resource_tracker

    # loky starts this helper otherwise, and starting it lifts the mask.
    resource_tracker.ensure_running()
    before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


@contextmanager
def _children_allowed() -> Iterator[None]:
    """A daemon, such as a Dask worker, is denied children lest it orphan them. Ours end with it."""
    process = multiprocessing.current_process()
    was_daemon, process.daemon = process.daemon, False
    try:
        yield
    finally:
        process.daemon = was_daemon


@atexit.register
def _kill_all() -> None:
    for worker in list(_all):
        worker.kill()


def _disown_all() -> None:
    """A forked copy of this process must neither use its workers nor keep them alive."""
    global _lock
    _lock = threading.RLock()
    for worker in list(_all):
        worker.disconnect()
    _all.clear()
    _idle.clear()


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_disown_all)
