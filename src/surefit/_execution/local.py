"""Runs trials in worker processes on this machine. A thread here tends each worker."""

import signal
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from queue import SimpleQueue

from surefit._execution import worker_loop
from surefit._execution.executor import OUT_OF_MEMORY, Executor, Job, Runner
from surefit._execution.journal import Journal
from surefit._execution.parcels import Parcel, receive_parcel
from surefit._execution.trial import Dataset, TrialResult
from surefit._execution.workers import Worker, give_back, take_worker
from surefit._schema.columns import Rows
from surefit._utils.errors import SurefitError

# A trial that has used no processor time for this long is taken to hang.
STALL_SECONDS = 30.0
_LOOKS = 20
# Less of a core than this is only the stirring of idle threads.
_LEAST_SHARE = 0.001
# How often a slot looks up from its worker, to see whether the trial is called off or overdue.
_TICK = 0.02
_WORTH_SHARING = 1 << 22


# Tells a trial that hangs from one that is merely slow: the slow one uses the processor.


class Watchdog:
    """Counts looks, not seconds, so that a laptop's sleep or Ctrl-Z is not taken for a hang."""

    def __init__(self, processor_seconds: Callable[[], float]) -> None:
        self.complaint = f"hung (no progress for {STALL_SECONDS:g} s)"
        self._processor_seconds = processor_seconds
        self._looked_at = time.monotonic()
        self._used = -1.0
        self._idle_looks = 0

    def has_stalled(self) -> bool:
        if time.monotonic() - self._looked_at >= STALL_SECONDS / _LOOKS:
            self._looked_at = time.monotonic()
            used = self._processor_seconds()
            if used - self._used > _LEAST_SHARE * STALL_SECONDS:
                self._used, self._idle_looks = used, 0
            else:
                self._idle_looks += 1
        return self._idle_looks >= _LOOKS


# One trial at a time in one local worker, which is watched, killed and replaced as need be.


class WorkerLostError(Exception):
    """An attempt at a trial took its worker with it. The message follows "its worker"."""


class Slot:
    """`data` holds the dataset and the runner. Setting `closing` kills the trial."""

    def __init__(self, data: Parcel, closing: threading.Event) -> None:
        self._data, self._closing = data, closing
        self._worker: Worker | None = None

    def run(self, job: Job) -> TrialResult:
        while job.start() and not self._closing.is_set():
            try:
                return self._attempt(job) or job.timed_out()
            except WorkerLostError as lost:
                if result := job.note_fault(str(lost)):
                    return result
        return job.timed_out()

    def vacate(self) -> None:
        if self._worker:
            with suppress(OSError):
                self._worker.connection.send((worker_loop.RELEASE, None))
                give_back(self._worker)

    def _attempt(self, job: Job) -> TrialResult | None:
        """None if the trial had to be killed. The worker stays only if it gave a result."""
        is_new = not (self._worker and self._worker.is_alive())
        worker = _new_worker() if is_new or self._worker is None else self._worker
        self._worker = None
        try:
            if is_new:
                worker.connection.send((worker_loop.DATA, None))
                self._data.send(worker.connection)
            worker.connection.send((worker_loop.RUN, (job.trial, job.deadline, job.threads)))
            if not self._watch(worker, job):
                return None
            result = _receive(worker)
            self._worker = worker
        except (EOFError, OSError):
            raise WorkerLostError(_cause_of_death(worker.bury())) from None
        finally:
            if self._worker is None:
                worker.kill()
                # Freeing a large process takes a while, which the deadline cannot spare.
                threading.Thread(target=worker.bury, daemon=True).start()
        return result

    def _watch(self, worker: Worker, job: Job) -> bool:
        """Whether the worker has something to say before it must be killed."""
        watchdog = Watchdog(worker.processor_seconds)
        is_told = False
        while not worker.connection.poll(_TICK):
            if self._closing.is_set() or time.monotonic() >= job.kill_at:
                return False
            if job.called_off and not is_told:
                worker.connection.send((worker_loop.CALL_OFF, None))
                is_told = True
            if watchdog.has_stalled():
                raise WorkerLostError(watchdog.complaint)
        return True


def _new_worker() -> Worker:
    try:
        return take_worker()
    except OSError as error:
        raise SurefitError(
            f"Cannot start a worker process: {error.strerror}. Give a smaller number of jobs."
        ) from error


def _receive(worker: Worker) -> TrialResult:
    kind, body = worker.connection.recv()
    if kind == worker_loop.NO_MEMORY:
        raise WorkerLostError(OUT_OF_MEMORY)
    if kind == worker_loop.BROKEN:
        raise WorkerLostError(f"failed ({body})")
    result: TrialResult = receive_parcel(worker.connection)
    return result


def _cause_of_death(code: int | None) -> str:
    if code is None or code >= 0:
        return f"crashed (exit status {code})"
    if -code == getattr(signal, "SIGKILL", None):
        return "was killed, most likely for lack of memory"
    return f"crashed ({signal.strsignal(-code)})"


class LocalExecutor(Executor):
    def __init__(
        self, dataset: Dataset, run: Runner, slots: int, journal: Journal | None = None
    ) -> None:
        super().__init__(journal)
        self._data = Parcel((dataset, run), shared=True)
        self._queue: SimpleQueue[Job | None] = SimpleQueue()
        self._closing = threading.Event()
        self._threads = [
            threading.Thread(target=self._tend, name="surefit-slot", daemon=True)
            for _ in range(slots)
        ]
        for thread in self._threads:
            thread.start()

    @property
    def slots(self) -> int:
        return len(self._threads)

    def share(self, rows: Rows) -> None:
        """Put the workers' map of the dataset's `rows` in place of this process's own copy."""
        if rows.values.nbytes >= _WORTH_SHARING and (mapped := self._data.mapped()):
            # The values are equal, so no holder of these frozen rows can tell.
            object.__setattr__(rows, "values", mapped[0].rows.values)

    def close(self) -> None:
        self._closing.set()
        for _ in self._threads:
            self._queue.put(None)
        for thread in self._threads:
            thread.join()
        self._data.close()
        self._open = []

    def _enqueue(self, job: Job) -> None:
        self._queue.put(job)

    def _tend(self) -> None:
        slot = Slot(self._data, self._closing)
        while (job := self._queue.get()) and not self._closing.is_set():
            try:
                self._finish(job, slot.run(job))
            except Exception as error:
                self._finish(job, error)
            # A waiting thread must not keep a large result alive.
            del job
        slot.vacate()
