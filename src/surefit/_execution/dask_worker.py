"""What runs on a Dask worker.

Each trial goes on to a local worker process, as it would on one machine. Dask cannot stop a task
that has started, but a process can be killed, and its crash does not take the Dask worker along.
"""

import pickle
import sys
import threading
import time
import weakref
from importlib import metadata
from typing import Any

from surefit import __version__
from surefit._execution.executor import Job, Runner
from surefit._execution.parcels import Parcel
from surefit._execution.slot import Slot
from surefit._execution.trial import Dataset
from surefit._execution.workers import start_workers

# These decide what a trial gives, or how it travels.
_LIBRARIES = ("distributed", "lightgbm", "numpy", "scikit-learn", "scipy")
_EXTRAS = ("catboost", "timm", "torch", "xgboost", "xgboost-cpu")

_runs: weakref.WeakValueDictionary[str, "RemoteData"] = weakref.WeakValueDictionary()


def versions() -> dict[str, str]:
    found = {"Python": f"{sys.version_info.major}.{sys.version_info.minor}", "surefit": __version__}
    for name in _LIBRARIES + _EXTRAS:
        for distribution in metadata.distributions(name=name):
            # Builds for the CPU and the GPU count as the same.
            found.setdefault(name.removesuffix("-cpu"), distribution.version.partition("+")[0])
    return found


class RemoteData:
    """The data and slots of one run on one Dask worker. When Dask lets it go, all is freed."""

    def __init__(self, name: str, dataset: Dataset, run: Runner) -> None:
        self._name, self._work = name, (dataset, run)
        self._lock, self.closing = threading.Lock(), threading.Event()
        self._data: Parcel | None = None
        self._free: list[Slot] = []
        self._running: set[Job] = set()
        self._last_called_off = -1

    def __reduce__(self) -> tuple[Any, ...]:
        return RemoteData, (self._name, *self._work)

    def unpack(self, slots: int) -> None:
        start_workers(slots)
        self._free.append(self._take_slot())

    def run(self, order: bytes) -> bytes:
        """Orders and answers travel as bytes, so that the scheduler needs no surefit."""
        number, trial, seconds, kill_after, threads = pickle.loads(order)
        now = time.monotonic()
        job = Job(number, trial, now + seconds, now + kill_after, threads)
        slot = self._take_slot()
        self._running.add(job)
        self.call_off(self._last_called_off)
        try:
            return pickle.dumps((slot.run(job), job.faults), protocol=5)
        finally:
            self._running.remove(job)
            self._free.append(slot)

    def call_off(self, last_number: int) -> None:
        self._last_called_off = max(self._last_called_off, last_number)
        for job in list(self._running):
            if job.number <= last_number:
                job.called_off = True

    def _take_slot(self) -> Slot:
        with self._lock:
            # Not on arrival, since the scheduler and Dask's spilling may make copies too.
            if self._data is None:
                self._data, _runs[self._name] = Parcel(self._work), self
                weakref.finalize(self, _clear, self._free, self._data)
            return self._free.pop() if self._free else Slot(self._data, self.closing)


def call_off(name: str, last_number: int) -> None:
    """Expire the clocks of the trials up to this number, even of one that is still on its way."""
    if run := _runs.get(name):
        run.call_off(last_number)


def stop(name: str) -> None:
    if run := _runs.get(name):
        run.closing.set()


def _clear(slots: list[Slot], data: Parcel) -> None:
    for slot in slots:
        slot.vacate()
    data.close()
