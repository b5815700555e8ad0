"""One trial at a time in a local worker, which is watched, killed and replaced as need be."""

import pickle
import signal
import threading
import time
from contextlib import suppress
from typing import Any

from surefit._execution.executor import Job
from surefit._execution.parcels import Parcel
from surefit._execution.trial import TrialResult
from surefit._execution.worker_loop import CALL_OFF, DATA, RELEASE, RUN
from surefit._execution.workers import Worker, give_back, take_worker
from surefit._models.registry import METHOD_NAMES, get_method

# A trial that has used no processor time for this long is taken to hang.
STALL_SECONDS = 30.0
_LOOKS = 20
# Less of a core than this is only the stirring of idle threads.
_LEAST_SHARE = 0.001
# How often a slot looks up from its worker, to see whether the trial is called off or overdue.
_TICK = 0.02


class WorkerLostError(Exception):
    """An attempt at a trial took its worker with it. The message follows "its worker"."""


class _OverdueError(Exception):
    """The trial must be killed."""


class Slot:
    """`data` holds the dataset and the runner. Setting `closing` kills the trial.

    PyTorch gets a worker of its own: on macOS its OpenMP library crashes beside LightGBM's.
    """

    def __init__(self, data: Parcel, closing: threading.Event) -> None:
        self._data, self._closing = data, closing
        self._workers: dict[bool, Worker] = {}

    def run(self, job: Job) -> TrialResult:
        with suppress(_OverdueError):
            while job.start() and not self._closing.is_set():
                try:
                    return self._attempt(job)
                except WorkerLostError as lost:
                    if result := job.note_fault(str(lost)):
                        return result
        return job.timed_out()

    def vacate(self) -> None:
        for worker in self._workers.values():
            with suppress(OSError):
                worker.connection.send((RELEASE, None))
                give_back(worker)

    def _attempt(self, job: Job) -> TrialResult:
        """The worker stays only if it gives a result."""
        for_pytorch = _needs_pytorch(job.trial.candidate.method)
        kept = self._workers.pop(for_pytorch, None)
        worker = kept if kept and kept.is_alive() else take_worker(for_pytorch)
        try:
            if worker is not kept:
                # Sending to a worker that does not listen yet could block beyond the deadline.
                self._receive(worker, job)
                worker.connection.send((DATA, self._data))
            worker.connection.send((RUN, pickle.dumps((job.trial, job.deadline, job.threads))))
            result: TrialResult = self._receive(worker, job)
            self._workers[for_pytorch] = worker
        except (EOFError, OSError):
            raise WorkerLostError(_cause_of_death(worker.bury())) from None
        finally:
            if for_pytorch not in self._workers:
                worker.kill()
                # Freeing a large process takes a while, which the deadline cannot spare.
                threading.Thread(target=worker.bury, daemon=True).start()
        return result

    def _receive(self, worker: Worker, job: Job) -> Any:
        watchdog, is_told = _Watchdog(worker), False
        while not worker.connection.poll(_TICK):
            if self._closing.is_set() or time.monotonic() >= job.kill_at:
                raise _OverdueError
            if job.called_off and not is_told:
                worker.connection.send((CALL_OFF, None))
                is_told = True
            if watchdog.has_stalled():
                raise WorkerLostError(f"hung (no progress for {STALL_SECONDS:g} s)")
        answer = worker.connection.recv()
        if isinstance(answer, str):
            raise WorkerLostError(answer)
        return answer


class _Watchdog:
    """Tells a worker that hangs from one that is merely slow: the slow one uses the processor.

    It counts looks, not seconds, so that a laptop's sleep or Ctrl-Z is not taken for a hang.
    """

    def __init__(self, worker: Worker) -> None:
        self._worker, self._looked_at = worker, time.monotonic()
        self._used, self._idle_looks = -1.0, 0

    def has_stalled(self) -> bool:
        if time.monotonic() - self._looked_at >= STALL_SECONDS / _LOOKS:
            self._looked_at = time.monotonic()
            used = self._worker.processor_seconds()
            if used - self._used > _LEAST_SHARE * STALL_SECONDS:
                self._used, self._idle_looks = used, 0
            else:
                self._idle_looks += 1
        return self._idle_looks >= _LOOKS


def _needs_pytorch(method: str) -> bool:
    return method in METHOD_NAMES and "torch" in (get_method(method).extra or ())


def _cause_of_death(code: int | None) -> str:
    if code is None or code >= 0:
        return f"crashed (exit status {code})"
    if -code == getattr(signal, "SIGKILL", None):
        return "was killed, most likely for lack of memory"
    # macOS adds a colon and the signal's number.
    return f"crashed ({str(signal.strsignal(-code)).partition(':')[0]})"
