"""What the search sees of every way to run trials, and the rules that they all share."""

import itertools
import math
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Container
from contextlib import suppress
from dataclasses import dataclass
from queue import Empty, SimpleQueue
from typing import Self

from surefit._execution.journal import Journal
from surefit._execution.limits import usable_memory
from surefit._execution.threads import limited_threads
from surefit._execution.trial import Dataset, Trial, TrialResult
from surefit._execution.worker_loop import OUT_OF_MEMORY
from surefit._models.base import Clock

Runner = Callable[[Dataset, Trial, Clock, int], TrialResult]
_ATTEMPTS = 2
# Waits are cut into pieces, between which Python can act on a signal on any system.
_LONGEST_WAIT = 0.25


@dataclass(eq=False)
class Job:
    """A submitted trial. Times are on `time.monotonic`."""

    number: int
    trial: Trial
    deadline: float
    kill_at: float
    threads: int
    started: float | None = None
    called_off: bool = False
    # What became of the worker at each failed attempt.
    faults: tuple[str, ...] = ()
    outcome: TrialResult | Exception | None = None

    def seconds_left(self) -> float:
        return 0.0 if self.called_off else self.deadline - time.monotonic()

    def start(self) -> bool:
        """Whether there is time for an attempt, which then counts as begun."""
        has_time = self.seconds_left() > 0
        if has_time and self.started is None:
            self.started = time.monotonic()
        return has_time

    def timed_out(self) -> TrialResult:
        return self._failed("time ran out", timed_out=True)

    def note_fault(self, fault: str) -> TrialResult | None:
        """The result that explains the faults, or None if the trial gets another attempt."""
        self.faults += (fault,)
        if len(self.faults) < _ATTEMPTS and self.seconds_left() > 0:
            return None
        story = ", and then ".join(dict.fromkeys(self.faults))
        twice = ", twice" if self.faults.count(fault) > 1 else ""
        return self._failed(f"its worker {story}{twice}", timed_out=False)

    def _failed(self, failure: str, *, timed_out: bool) -> TrialResult:
        seconds = 0.0 if self.started is None else time.monotonic() - self.started
        return TrialResult(self.trial, failure=failure, timed_out=timed_out, seconds=seconds)


class Executor(ABC):
    """Runs trials in the order submitted, as many at once as it has slots.

    Only one thread calls these methods. `call_off` may also be called from a signal handler.
    """

    def __init__(self, dataset: Dataset, run: Runner, journal: Journal | None = None) -> None:
        self._dataset, self._run, self._journal = dataset, run, journal
        self._numbers = itertools.count()
        self._open: list[Job] = []
        # Unlike a condition variable, this queue holds no lock that Ctrl-C could leave taken.
        self._bell: SimpleQueue[None] = SimpleQueue()

    @property
    @abstractmethod
    def slots(self) -> int:
        """How many trials can run at once. On a cluster it changes as workers come and go."""

    def memory_per_slot(self) -> float:
        """Bytes that are free for each trial, where the trials run."""
        return usable_memory() / self.slots

    @property
    def running(self) -> int:
        """Trials submitted and not yet returned by `wait`."""
        return len(self._open)

    def submit(
        self,
        trial: Trial,
        *,
        seconds: float = math.inf,
        kill_after: float = math.inf,
        threads: int = 1,
    ) -> None:
        """Queue a trial. Its clock expires `seconds` from now, and at `kill_after` it is killed."""
        now = time.monotonic()
        job = Job(
            next(self._numbers), trial, now + min(seconds, kill_after), now + kill_after, threads
        )
        if self._journal:
            job.outcome = self._journal.recall(trial)
        if job.outcome is None:
            self._enqueue(job)
        self._open.append(job)

    def wait(self, timeout: float | None = None) -> list[TrialResult]:
        """The results that are ready, once there is one or `timeout` seconds have passed."""
        end = time.monotonic() + (math.inf if timeout is None else timeout)
        while self._open and all(job.outcome is None for job in self._open):
            self._advance(min(max(0.0, end - time.monotonic()), _LONGEST_WAIT))
            if time.monotonic() >= end:
                break
        if self._journal:
            self._journal.warn_of_trouble()
        return self._collect()

    def call_off(self) -> None:
        """Make the clock of every trial submitted so far expire now."""
        for job in self._open:
            job.called_off = True

    def kill_within(self, seconds: float) -> None:
        """Trials submitted so far that are still running by then are killed."""
        for job in self._open:
            job.kill_at = min(job.kill_at, time.monotonic() + seconds)

    def withdraw(self, keys: Container[str]) -> None:
        """These trials are no longer wanted. `wait` still returns them, perhaps sooner."""
        for job in self._open:
            if job.trial.key in keys:
                job.called_off = True

    def close(self) -> None:
        """Stop whatever still runs, at once."""
        self._open = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @abstractmethod
    def _enqueue(self, job: Job) -> None:
        """See that `_finish` is called for the job, from any thread."""

    def _advance(self, seconds: float) -> None:
        """Let trials make progress, returning early when one finishes."""
        with suppress(Empty):
            self._bell.get(timeout=seconds)

    def _finish(self, job: Job, outcome: TrialResult | Exception) -> None:
        """Hand over a result, or an error that `wait` is to raise."""
        if self._journal and isinstance(outcome, TrialResult):
            # Neither a lost worker nor an interruption says anything lasting about the trial.
            is_mishap = outcome.failure is not None and bool(job.faults)
            if not is_mishap:
                self._journal.record(outcome, interrupted=job.called_off)
        job.outcome = job.outcome or outcome
        self._bell.put(None)

    def _collect(self) -> list[TrialResult]:
        results, still_open = [], []
        for job in self._open:
            if isinstance(job.outcome, Exception):
                self._open.remove(job)
                raise job.outcome
            if job.outcome is None:
                still_open.append(job)
            else:
                results.append(job.outcome)
        self._open = still_open
        return results


class InlineExecutor(Executor):
    """Runs trials in this process, for jobs too small to repay the start of a worker.

    Each `wait` runs one trial to its end, however long that takes: nothing can be killed.
    """

    @property
    def slots(self) -> int:
        return 1

    def _enqueue(self, job: Job) -> None:
        """The open jobs are the queue, so one that Ctrl-C interrupts keeps its place."""

    def _advance(self, seconds: float) -> None:
        job = next(job for job in self._open if job.outcome is None)
        if result := self._attempt(job):
            self._finish(job, result)

    def _attempt(self, job: Job) -> TrialResult | None:
        if not job.start():
            return job.timed_out()
        clock = Clock(job.deadline, lambda: job.called_off)
        try:
            with limited_threads(job.threads):
                return self._run(self._dataset, job.trial, clock, job.threads)
        except MemoryError:
            return job.note_fault(OUT_OF_MEMORY)
