"""What runs on a Dask worker.

Each trial goes on to a local worker process, as it would on one machine. Dask cannot stop a task
that has started, but a process can be killed, and its crash does not take the Dask worker along.
"""

import pickle
import platform
import threading
import time
import weakref
from collections import deque
from importlib import metadata
from typing import Any

from surefit import __version__
from surefit._execution.executor import Job, Runner
from surefit._execution.local import Slot
from surefit._execution.parcels import Parcel
from surefit._execution.trial import Dataset, TrialResult
from surefit._execution.workers import start_workers

# These decide what a trial gives, or how it travels.
_LIBRARIES = ("distributed", "lightgbm", "numpy", "scikit-learn", "scipy", "xgboost", "xgboost-cpu")

_sites: weakref.WeakValueDictionary[str, "_Site"] = weakref.WeakValueDictionary()
_lock = threading.Lock()


def versions() -> dict[str, str]:
    found = {"Python": ".".join(platform.python_version_tuple()[:2]), "surefit": __version__}
    for name in _LIBRARIES:
        for distribution in metadata.distributions(name=name):
            found.setdefault(name.removesuffix("-cpu"), distribution.version)
    return found


class RemoteData:
    """The data of one run, as one Dask worker holds it. When Dask lets it go, all is freed."""

    def __init__(self, name: str, dataset: Dataset, run: Runner) -> None:
        self._name, self._dataset, self._run = name, dataset, run
        self._site: _Site | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return RemoteData, (self._name, self._dataset, self._run)

    def unpack(self, slots: int) -> None:
        start_workers(slots)
        self._open_site()

    def run(self, order: bytes) -> bytes:
        """Orders and answers travel as bytes, so that the scheduler needs no surefit."""
        number, trial, seconds, kill_after, threads = pickle.loads(order)
        now = time.monotonic()
        job = Job(trial, now + seconds, now + kill_after, threads)
        result = self._open_site().run(number, job)
        return pickle.dumps((result, job.faults), protocol=5)

    def _open_site(self) -> "_Site":
        with _lock:
            if self._site is None:
                self._site = _sites.get(self._name) or _Site(self._dataset, self._run)
                _sites[self._name] = self._site
            return self._site


def call_off(name: str, last_number: int) -> None:
    """Expire the clocks of the trials up to this number, even of one that is still on its way."""
    if site := _sites.get(name):
        site.call_off(last_number)


def stop(name: str) -> None:
    if site := _sites.get(name):
        site.closing.set()


class _Site:
    """The slots of one run in this process."""

    def __init__(self, dataset: Dataset, run: Runner) -> None:
        self.closing = threading.Event()
        self._data = Parcel((dataset, run), shared=True)
        self._free: deque[Slot] = deque()
        self._jobs: dict[int, Job] = {}
        self._last_called_off = -1
        weakref.finalize(self, _clear, self._free, self._data)

    def run(self, number: int, job: Job) -> TrialResult:
        try:
            slot = self._free.popleft()
        except IndexError:
            slot = Slot(self._data, self.closing)
        self._jobs[number] = job
        self.call_off(self._last_called_off)
        try:
            return slot.run(job)
        finally:
            del self._jobs[number]
            self._free.append(slot)

    def call_off(self, last_number: int) -> None:
        self._last_called_off = max(self._last_called_off, last_number)
        for number, job in list(self._jobs.items()):
            if number <= last_number:
                job.called_off = True


def _clear(slots: deque[Slot], data: Parcel) -> None:
    for slot in slots:
        slot.vacate()
    data.close()
