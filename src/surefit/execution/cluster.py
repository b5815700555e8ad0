"""Runs trials on a Dask cluster, whose workers may come and go.

Any call to Dask may block for as long as the network likes. So each is made from a thread that can
be abandoned, and the caller's thread keeps the deadlines.
"""

import math
import threading
import time
import uuid
from collections.abc import Callable, Container
from contextlib import suppress
from queue import PriorityQueue
from typing import Any

from surefit.errors import SurefitError, warn
from surefit.execution import remote
from surefit.execution.dataset import Dataset
from surefit.execution.executor import Executor, Job, Runner
from surefit.execution.journal import Journal
from surefit.execution.limits import usable_cores
from surefit.execution.member import LEFT, DaskWorker
from surefit.execution.parcels import Parcel
from surefit.execution.scheduler import DASK_ERRORS, check_workers, connect, least_memory_per_slot
from surefit.execution.slot import Slot, WorkerLostError

# How long to wait for a first worker, and for another once all have gone.
PATIENCE = 10.0

_ROLL_CALL_SECONDS = 0.25
_CLOSING_SECONDS = 0.3
# The data passes through the scheduler, which must hold every copy that is in transit.
_TRANSFERS_AT_ONCE = 4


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
            _start(self._tell_all, remote.call_off, self._last_announced)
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
                member.supply(remote.RemoteData(self._name, *self._work))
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
        self._tell_all(remote.stop)
        for member in self._present():
            member.leave()
        if self._owns_client:
            with suppress(*DASK_ERRORS):
                self._client.close()


def _start(function: Callable[..., None], *arguments: Any) -> threading.Thread:
    thread = threading.Thread(target=function, args=arguments, name="surefit-cluster", daemon=True)
    thread.start()
    return thread
