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
from importlib import metadata
from operator import methodcaller
from queue import PriorityQueue
from typing import Any

from surefit._execution import dask_worker
from surefit._execution.dask_worker import RemoteData
from surefit._execution.executor import Executor, Job, Runner
from surefit._execution.journal import Journal
from surefit._execution.limits import usable_cores, usable_memory
from surefit._execution.local import Slot, WorkerLostError
from surefit._execution.parcels import Parcel
from surefit._execution.trial import Dataset, TrialResult
from surefit._utils.errors import SurefitError, install_hint, warn

CONNECT_SECONDS = 4.0
# All that a call to Dask may raise. Closing a client cancels the calls that are under way.
DASK_ERRORS = (Exception, asyncio.CancelledError)
LEFT = "left the cluster"
# How long to wait for a first worker, and for another once all have gone.
PATIENCE = 10.0
_ROLL_CALL_SECONDS = 0.25
_CLOSING_SECONDS = 0.3
# The data passes through the scheduler, which must hold every copy that is in transit.
_TRANSFERS_AT_ONCE = 4


# Reaching a Dask scheduler, and telling whether its workers can be used.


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
    """Raise if one has other versions than this machine. One that does not answer passes."""
    here = dask_worker.versions()
    # A function of the standard library comes first, since a worker may have no surefit at all.
    answers = client.run(metadata.version, "surefit", workers=addresses, on_error="return")
    for address, answer in answers.items():
        if isinstance(answer, metadata.PackageNotFoundError):
            raise _mismatch(address, here, {**here, "surefit": "absent"})
    answers = client.run(dask_worker.versions, workers=addresses, on_error="return")
    for address, answer in answers.items():
        if isinstance(answer, dict) and answer != here:
            raise _mismatch(address, here, answer)
        if isinstance(answer, Exception) and not isinstance(answer, OSError):
            raise _mismatch(address, here, {**here, "surefit": f"unusable ({answer})"})


def least_memory_per_slot(client: Any, roll: dict[str, int]) -> float | None:
    """`roll` gives each worker's threads. Workers on one host share its memory."""
    slots: Counter[str] = Counter()
    for address, threads in roll.items():
        slots[_host(address)] += threads
    free = client.run(usable_memory, workers=list(roll), on_error="ignore")
    return min((free[address] / slots[_host(address)] for address in free), default=None)


def _host(address: str) -> str:
    return address.rpartition(":")[0]


def _mismatch(address: str, here: dict[str, str], there: dict[str, str]) -> SurefitError:
    differences = [
        f"{name} is {there.get(name, 'absent')} there and {here.get(name, 'absent')} here"
        for name in {**here, **there}
        if here.get(name) != there.get(name)
    ]
    return SurefitError(
        f"The Dask worker at {address} has other versions than this machine: "
        f"{'; '.join(differences)}. Install the same versions on every machine."
    )


# One Dask worker, as the coordinating process sees it.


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


class ClusterExecutor(Executor):
    def __init__(
        self, dataset: Dataset, run: Runner, cluster: Any, journal: Journal | None = None
    ) -> None:
        super().__init__(journal)
        self._name = uuid.uuid4().hex
        self._work = dataset, run
        # By number, so that a trial whose worker was lost goes back to the front.
        self._queue: PriorityQueue[tuple[float, Job | None]] = PriorityQueue()
        self._last_number = self._last_called_off = self._last_announced = -1
        self._members: dict[str, DaskWorker] = {}
        self._refused: set[str] = set()
        self._notices: list[str] = []
        self._local_slots = 0
        self._memory: float | None = None
        self._manned_at = time.monotonic()
        self._closing = threading.Event()
        self._transfers = threading.Semaphore(_TRANSFERS_AT_ONCE)
        self._client = connect(cluster)
        self._owns_client = self._client is not cluster
        try:
            self._admit_first_workers()
        except BaseException:
            self.close()
            raise
        _start(self._keep_roll)

    @property
    def slots(self) -> int:
        return max(1, self._local_slots + sum(member.slots for member in self._present()))

    def memory_per_slot(self) -> float:
        return super().memory_per_slot() if self._memory is None else self._memory

    def call_off(self) -> None:
        super().call_off()
        self._last_called_off = self._last_number

    def withdraw(self, keys: Container[str]) -> None:
        """They run on: stopping one would cost a message to every worker."""

    def close(self) -> None:
        if not self._closing.is_set():
            self._closing.set()
            self._queue.put((-math.inf, None))
            self._open = []
            _start(self._part).join(_CLOSING_SECONDS)

    def _enqueue(self, job: Job) -> None:
        self._last_number += 1
        self._queue.put((self._last_number, job))

    def _advance(self, seconds: float) -> None:
        now = time.monotonic()
        unfinished = [job for job in self._open if job.outcome is None]
        for job in unfinished:
            if now >= job.kill_at:
                self._finish(job, job.timed_out())
        if self._last_announced < self._last_called_off:
            self._last_announced = self._last_called_off
            _start(self._tell_all, dask_worker.call_off, self._last_announced)
        if self._present() or self._local_slots:
            self._manned_at = now
        elif now - self._manned_at > PATIENCE or any(job.called_off for job in unfinished):
            self._fall_back()
        while self._notices:
            warn(self._notices.pop(0))
        next_kill = min((job.kill_at for job in unfinished), default=math.inf)
        super()._advance(max(0.0, min(seconds, next_kill - now)))

    def _present(self) -> list[DaskWorker]:
        return [member for member in list(self._members.values()) if not member.is_gone]

    def _admit_first_workers(self) -> None:
        where = self._client.scheduler.address
        try:
            while not (roll := self._client.nthreads()):
                if time.monotonic() - self._manned_at > PATIENCE:
                    raise SurefitError(
                        f'The Dask scheduler at "{where}" has no workers. Start some with '
                        f'"dask worker {where}".'
                    )
                time.sleep(_ROLL_CALL_SECONDS)
            check_workers(self._client, list(roll))
            self._memory = least_memory_per_slot(self._client, roll)
        except OSError as error:
            raise SurefitError(
                f'Lost the Dask scheduler at "{where}" ({error}). Check that it is still running.'
            ) from None
        self._update_roll(roll, is_checked=True)

    def _keep_roll(self) -> None:
        while not self._closing.wait(_ROLL_CALL_SECONDS):
            try:
                roll = self._client.nthreads() if self._client.status == "running" else {}
            except DASK_ERRORS:
                roll = {}
            self._update_roll(roll, is_checked=False)

    def _update_roll(self, roll: dict[str, int], *, is_checked: bool) -> None:
        for member in self._present():
            if member.address not in roll:
                _start(member.leave)
        known = self._refused | {member.address for member in self._present()}
        for address in roll.keys() - known:
            self._members[address] = DaskWorker(self._client, address, roll[address])
            _start(self._admit, self._members[address], is_checked)

    def _admit(self, member: DaskWorker, is_checked: bool) -> None:
        try:
            if not is_checked:
                check_workers(self._client, [member.address])
            with self._transfers:
                member.supply(dask_worker.RemoteData(self._name, *self._work))
        except DASK_ERRORS as error:
            if not member.is_gone:
                self._refused.add(member.address)
                self._notices.append(f"The run goes on without {member.address}. {error}")
            member.leave()
        else:
            for _ in range(member.slots):
                _start(self._tend, member)

    def _next_job(self) -> tuple[int, Job] | None:
        """The next trial that is worth starting; None once the executor is closed."""
        while True:
            number, job = self._queue.get()
            if job is None:
                self._queue.put((number, job))
                return None
            if job.outcome is None and not job.start():
                self._finish(job, job.timed_out())
            elif job.outcome is None:
                return int(number), job

    def _tend(self, member: DaskWorker) -> None:
        while queued := self._next_job():
            if member.is_gone or self._client.status != "running":
                self._queue.put(queued)
                member.leave()
                return
            self._run_on(member, *queued)
            del queued

    def _run_on(self, member: DaskWorker, number: int, job: Job) -> None:
        try:
            self._finish(job, member.run(number, job))
        except DASK_ERRORS as error:
            member.is_gone = True
            _start(member.leave)
            if result := job.note_fault(str(error) if isinstance(error, WorkerLostError) else LEFT):
                self._finish(job, result)
            else:
                # Workers often go together: the one retry must not be spent on another of them.
                time.sleep(3 * _ROLL_CALL_SECONDS)
                self._queue.put((number, job))

    def _fall_back(self) -> None:
        """A trial gives the same result anywhere, so the run need not end with the cluster."""
        self._notices.append("The cluster has no workers left. The run goes on on this machine.")
        self._local_slots = usable_cores()
        data = Parcel(self._work, shared=True)
        for _ in range(self._local_slots):
            _start(self._tend_locally, Slot(data, self._closing))

    def _tend_locally(self, slot: Slot) -> None:
        while queued := self._next_job():
            _, job = queued
            try:
                self._finish(job, slot.run(job))
            except Exception as error:
                self._finish(job, error)
        slot.vacate()

    def _tell_all(self, function: Callable[..., None], *arguments: Any) -> None:
        addresses = [member.address for member in self._present() if member.is_ready]
        if addresses:
            with suppress(*DASK_ERRORS):
                self._client.run(
                    function, self._name, *arguments, workers=addresses, on_error="ignore"
                )

    def _part(self) -> None:
        self._tell_all(dask_worker.stop)
        for member in self._present():
            member.leave()
        if self._owns_client:
            with suppress(*DASK_ERRORS):
                self._client.close()


def _start(function: Callable[..., None], *arguments: Any) -> threading.Thread:
    thread = threading.Thread(target=function, args=arguments, name="surefit-cluster", daemon=True)
    thread.start()
    return thread
