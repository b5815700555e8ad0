"""One Dask worker, as the coordinating process sees it."""

import pickle
import threading
import time
import uuid
from contextlib import suppress
from operator import methodcaller
from typing import Any

from surefit.execution.executor import Job
from surefit.execution.remote import RemoteData
from surefit.execution.scheduler import DASK_ERRORS
from surefit.execution.slot import WorkerLostError
from surefit.execution.trial import TrialResult

LEFT = "left the cluster"


class DaskWorker:
    """Every task is pinned to this worker, beside its one copy of the data."""

    def __init__(self, client: Any, address: str, slots: int) -> None:
        self.address, self.slots = address, slots
        self.is_ready = self.is_gone = False
        self._client = client
        self._data: Any = None
        self._futures: set[Any] = set()
        self._lock = threading.Lock()

    def supply(self, shipment: RemoteData) -> None:
        self._data = self._client.scatter(shipment, workers=[self.address], hash=False)
        self._call("unpack", self.slots)
        self.is_ready = True

    def run(self, number: int, job: Job) -> TrialResult:
        # Machines share no clock, so times travel as durations.
        limits = job.seconds_left(), job.kill_at - time.monotonic()
        order = pickle.dumps((number, job.trial, *limits, job.threads))
        answer: tuple[TrialResult, tuple[str, ...]] = pickle.loads(self._call("run", order))
        result, faults = answer
        job.faults += faults
        return result

    def leave(self) -> None:
        """Make every call on this worker fail, now or later, and let Dask free the data."""
        with self._lock:
            self.is_gone = True
            futures, self._data = [*self._futures, self._data], None
        with suppress(*DASK_ERRORS):
            self._client.cancel([future for future in futures if future is not None])

    def _call(self, method: str, argument: Any) -> Any:
        with self._lock:
            if self.is_gone:
                raise WorkerLostError(LEFT)
            future = self._client.submit(
                methodcaller(method, argument),
                self._data,
                key=f"surefit-{method}-{uuid.uuid4().hex}",
                workers=[self.address],
            )
            self._futures.add(future)
        try:
            return future.result()
        except DASK_ERRORS as error:
            # Dask cancels a task whose data has gone with its worker.
            has_failed = future.status == "error" and type(error).__name__ != "KilledWorker"
            raise WorkerLostError(f"failed ({error})" if has_failed else LEFT) from error
        finally:
            with self._lock:
                self._futures.discard(future)
