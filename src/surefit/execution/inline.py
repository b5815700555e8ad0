"""Runs trials in the calling process, for jobs too small to repay the start of a worker."""

from surefit.execution.dataset import Dataset
from surefit.execution.executor import OUT_OF_MEMORY, Executor, Job, Runner
from surefit.execution.journal import Journal
from surefit.execution.threads import limited_threads
from surefit.execution.trial import TrialResult
from surefit.methods.training import Clock


class InlineExecutor(Executor):
    """Each `wait` runs one trial to its end, however long that takes: nothing can be killed."""

    def __init__(self, dataset: Dataset, run: Runner, journal: Journal | None = None) -> None:
        super().__init__(journal)
        self._dataset, self._run = dataset, run

    @property
    def slots(self) -> int:
        return 1

    def close(self) -> None:
        self._open = []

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
