"""One trial at a time in one local worker, which is watched, killed and replaced as need be."""

import signal
import threading
import time
from contextlib import suppress

from surefit.errors import SurefitError
from surefit.execution import serving
from surefit.execution.executor import OUT_OF_MEMORY, Job
from surefit.execution.parcels import Parcel, receive_parcel
from surefit.execution.trial import TrialResult
from surefit.execution.watchdog import Watchdog
from surefit.execution.workers import Worker, give_back, take_worker

# How often a slot looks up from its worker, to see whether the trial is called off or overdue.
_TICK = 0.02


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
                self._worker.connection.send((serving.RELEASE, None))
                give_back(self._worker)

    def _attempt(self, job: Job) -> TrialResult | None:
        """None if the trial had to be killed. The worker stays only if it gave a result."""
        is_new = not (self._worker and self._worker.is_alive())
        worker = _new_worker() if is_new or self._worker is None else self._worker
        self._worker = None
        try:
            if is_new:
                worker.connection.send((serving.DATA, None))
                self._data.send(worker.connection)
            worker.connection.send((serving.RUN, (job.trial, job.deadline, job.threads)))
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
                worker.connection.send((serving.CALL_OFF, None))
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
    if kind == serving.NO_MEMORY:
        raise WorkerLostError(OUT_OF_MEMORY)
    if kind == serving.BROKEN:
        raise WorkerLostError(f"failed ({body})")
    result: TrialResult = receive_parcel(worker.connection)
    return result


def _cause_of_death(code: int | None) -> str:
    if code is None or code >= 0:
        return f"crashed (exit status {code})"
    if -code == getattr(signal, "SIGKILL", None):
        return "was killed, most likely for lack of memory"
    return f"crashed ({signal.strsignal(-code)})"
