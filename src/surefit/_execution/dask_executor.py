"""Runs trials on a Dask cluster, whose workers may come and go.

Any call to Dask may block for as long as the network likes. So each is made from a thread that can
be abandoned, and the caller's thread keeps the deadlines.
"""

import asyncio
import math
import pickle
import threading
import time
import uuid
import warnings
from collections import Counter
from collections.abc import Callable, Container
from contextlib import suppress
from functools import partial
from importlib import metadata
from operator import methodcaller
from typing import Any

from surefit._execution import dask_worker
from surefit._execution.executor import Job, Runner
from surefit._execution.journal import Journal
from surefit._execution.limits import usable_cores, usable_memory
from surefit._execution.local import LocalExecutor, start_thread
from surefit._execution.slot import WorkerLostError
from surefit._execution.trial import Dataset, TrialResult
from surefit._utils.errors import SurefitError, install_hint, warn

CONNECT_SECONDS = 4.0
# All that a call to Dask may raise. Closing a client cancels the calls that are under way.
DASK_ERRORS = (Exception, asyncio.CancelledError)
LEFT = "left the cluster"
# How long to wait for a first worker, and for another once all have gone.
PATIENCE = 10.0
_POLL_SECONDS = 0.25
_CLOSING_SECONDS = 0.3
# The data passes through the scheduler, which must hold every copy that is in transit.
_TRANSFERS_AT_ONCE = 4


def connect(cluster: Any) -> Any:
    """The given Dask client, or a new one for an address or a cluster object."""
    try:
        from distributed import Client
    except ImportError:
        raise SurefitError(f"cluster needs dask.distributed. {install_hint('cluster')}") from None
    if isinstance(cluster, Client):
        if cluster.asynchronous or cluster.status != "running":
            state = "asynchronous" if cluster.asynchronous else cluster.status
            raise SurefitError(f"The Dask client is {state}. Give an open, synchronous client.")
        return cluster
    address = getattr(cluster, "scheduler_address", cluster)
    if not isinstance(address, str) or ":" not in address:
        raise SurefitError(
            f"cluster cannot be {address!r}. Give a Dask client, or a scheduler's address with its "
            'port, such as "tcp://127.0.0.1:8786".'
        )
    try:
        with warnings.catch_warnings():
            # Dask warns of any difference in versions; `check_workers` names those that matter.
            warnings.simplefilter("ignore")
            return Client(cluster, timeout=CONNECT_SECONDS, set_as_default=False)
    except Exception as error:
        reason = str(error.__cause__ or error).rpartition(">: ")[2] or "no answer"
        raise SurefitError(
            f'Cannot reach a Dask scheduler at "{address}" ({reason}). Check the address, and that '
            '"dask scheduler" is running there.'
        ) from None


def check_workers(client: Any, addresses: list[str]) -> None:
    """Raise if one lacks a library of this machine or its version. One that is silent passes."""
    here = dask_worker.versions()
    # A function of the standard library comes first, since a worker may have no surefit at all.
    for question in (partial(metadata.version, "surefit"), dask_worker.versions):
        for address, answer in client.run(question, workers=addresses, on_error="return").items():
            if isinstance(answer, Exception) and not isinstance(answer, OSError):
                answer = {**here, "surefit": f"unusable ({answer})"}
            there = answer if isinstance(answer, dict) else here
            if differences := [
                f"{name} is {there.get(name, 'absent')} there and {version} here"
                for name, version in here.items()
                if there.get(name) != version
            ]:
                raise SurefitError(
                    f"The Dask worker at {address} has other versions than this machine: "
                    f"{'; '.join(differences)}. Install the same versions on every machine."
                )


def least_memory_per_slot(client: Any, threads: dict[str, int]) -> float | None:
    """`threads` is by the worker's address. Workers on one host share its memory."""
    hosts = {address: address.rpartition(":")[0] for address in threads}
    slots = Counter(hosts[address] for address in Counter(threads).elements())
    free = client.run(usable_memory, workers=list(threads), on_error="ignore")
    return min((free[address] / slots[hosts[address]] for address in free), default=None)


class DaskWorker:
    """One Dask worker, as seen from here. Every task is pinned to it, beside its data."""

    def __init__(self, client: Any, address: str, slots: int) -> None:
        self.address, self.slots = address, slots
        self.is_ready = self.is_gone = False
        self._client = client
        self._data: Any = None
        self._futures: set[Any] = set()
        self._lock = threading.Lock()

    def supply(self, data: dask_worker.RemoteData) -> None:
        self._data = self._client.scatter(data, workers=[self.address], hash=False)
        self._call("unpack", self.slots)
        self.is_ready = True

    def run(self, job: Job) -> TrialResult:
        # Machines share no clock, so times travel as durations.
        limits = job.seconds_left(), job.kill_at - time.monotonic()
        order = pickle.dumps((job.number, job.trial, *limits, job.threads))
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


class ClusterExecutor(LocalExecutor):
    """It opens local slots only if the cluster is lost."""

    def __init__(
        self, dataset: Dataset, run: Runner, cluster: Any, journal: Journal | None = None
    ) -> None:
        super().__init__(dataset, run, 0, journal)
        self._name = uuid.uuid4().hex
        self._last_called_off = -1
        self._workers: dict[str, DaskWorker] = {}
        self._refused: set[str] = set()
        self._notices: list[str] = []
        self._memory: float | None = None
        self._had_workers_at = time.monotonic()
        self._transfers = threading.Semaphore(_TRANSFERS_AT_ONCE)
        self._client = connect(cluster)
        self._owns_client = self._client is not cluster
        try:
            self._admit_first_workers()
        except BaseException:
            self.close()
            raise
        start_thread(self._follow_workers)

    @property
    def slots(self) -> int:
        return max(1, super().slots + sum(worker.slots for worker in self._present()))

    def memory_per_slot(self) -> float:
        return super().memory_per_slot() if self._memory is None else self._memory

    def withdraw(self, keys: Container[str]) -> None:
        """They run on: stopping one would cost a message to every worker."""

    def close(self) -> None:
        if not self._closing.is_set():
            super().close()
            start_thread(self._disconnect).join(_CLOSING_SECONDS)

    def _advance(self, seconds: float) -> None:
        now = time.monotonic()
        unfinished = [job for job in self._open if job.outcome is None]
        for job in unfinished:
            if now >= job.kill_at:
                self._finish(job, job.timed_out())
        last_called_off = max((job.number for job in unfinished if job.called_off), default=-1)
        if last_called_off > self._last_called_off:
            self._last_called_off = last_called_off
            start_thread(self._tell_all, dask_worker.call_off, last_called_off)
        if self._present() or self._threads:
            self._had_workers_at = now
        elif now - self._had_workers_at > PATIENCE or last_called_off >= 0:
            # A trial gives the same result anywhere, so the run need not end with the cluster.
            self._open_slots(usable_cores())
            self._notices.append(
                "The cluster has no workers left. The run goes on on this machine."
            )
        while self._notices:
            warn(self._notices.pop(0))
        next_kill = min((job.kill_at for job in unfinished), default=math.inf)
        super()._advance(max(0.0, min(seconds, next_kill - now)))

    def _present(self) -> list[DaskWorker]:
        return [worker for worker in list(self._workers.values()) if not worker.is_gone]

    def _admit_first_workers(self) -> None:
        where = self._client.scheduler.address
        try:
            while not (threads := self._client.nthreads()):
                if time.monotonic() - self._had_workers_at > PATIENCE:
                    raise SurefitError(
                        f'The Dask scheduler at "{where}" has no workers. Start some with '
                        f'"dask worker {where}".'
                    )
                time.sleep(_POLL_SECONDS)
            check_workers(self._client, list(threads))
            self._memory = least_memory_per_slot(self._client, threads)
        except OSError as error:
            raise SurefitError(
                f'Lost the Dask scheduler at "{where}" ({error}). Check that it is still running.'
            ) from None
        self._update_workers(threads, is_checked=True)

    def _follow_workers(self) -> None:
        while not self._closing.wait(_POLL_SECONDS):
            threads: dict[str, int] = {}
            with suppress(*DASK_ERRORS):
                threads = self._client.nthreads() if self._client.status == "running" else {}
            self._update_workers(threads, is_checked=False)

    def _update_workers(self, threads: dict[str, int], *, is_checked: bool) -> None:
        for worker in self._present():
            if worker.address not in threads:
                start_thread(worker.leave)
        known = self._refused | {worker.address for worker in self._present()}
        for address in threads.keys() - known:
            self._workers[address] = DaskWorker(self._client, address, threads[address])
            start_thread(self._admit, self._workers[address], is_checked)

    def _admit(self, worker: DaskWorker, is_checked: bool) -> None:
        try:
            if not is_checked:
                check_workers(self._client, [worker.address])
            with self._transfers:
                worker.supply(dask_worker.RemoteData(self._name, self._dataset, self._run))
        except DASK_ERRORS as error:
            if not worker.is_gone:
                self._refused.add(worker.address)
                self._notices.append(f"The run goes on without {worker.address}. {error}")
            worker.leave()
        else:
            for _ in range(worker.slots):
                start_thread(self._tend_remote, worker)

    def _tend_remote(self, worker: DaskWorker) -> None:
        for job in self._jobs():
            if worker.is_gone or self._client.status != "running":
                self._enqueue(job)
                worker.leave()
                return
            self._run_on(worker, job)
            del job

    def _run_on(self, worker: DaskWorker, job: Job) -> None:
        try:
            self._finish(job, worker.run(job))
        except DASK_ERRORS as error:
            worker.is_gone = True
            start_thread(worker.leave)
            if result := job.note_fault(str(error) if isinstance(error, WorkerLostError) else LEFT):
                self._finish(job, result)
            else:
                # Workers often go together: the one retry must not be spent on another of them.
                time.sleep(3 * _POLL_SECONDS)
                self._enqueue(job)

    def _tell_all(self, function: Callable[..., None], *arguments: Any) -> None:
        if addresses := [worker.address for worker in self._present() if worker.is_ready]:
            with suppress(*DASK_ERRORS):
                self._client.run(
                    function, self._name, *arguments, workers=addresses, on_error="ignore"
                )

    def _disconnect(self) -> None:
        self._tell_all(dask_worker.stop)
        for worker in self._present():
            worker.leave()
        if self._owns_client:
            with suppress(*DASK_ERRORS):
                self._client.close()
