"""Runs trials in worker processes on this machine. A thread here tends each slot."""

import math
import threading
from collections.abc import Callable, Iterator
from queue import PriorityQueue
from typing import Any

from surefit._execution.executor import Executor, Job, Runner
from surefit._execution.journal import Journal
from surefit._execution.parcels import Parcel
from surefit._execution.slot import Slot
from surefit._execution.trial import Dataset
from surefit._schema.columns import Rows


class LocalExecutor(Executor):
    def __init__(
        self, dataset: Dataset, run: Runner, slots: int, journal: Journal | None = None
    ) -> None:
        super().__init__(dataset, run, journal)
        # By number, so that a trial that is put back goes to the front.
        self._queue: PriorityQueue[tuple[float, Job | None]] = PriorityQueue()
        self._closing = threading.Event()
        self._threads: list[threading.Thread] = []
        self._data: Parcel | None = None
        if slots:
            self._open_slots(slots)

    @property
    def slots(self) -> int:
        return len(self._threads)

    def share(self, rows: Rows) -> None:
        """Put the workers' map of the dataset's `rows` in place of this process's own copy."""
        if self._data and self._data.files:
            # The values are equal, so no holder of these frozen rows can tell.
            object.__setattr__(rows, "values", self._data.open()[0].rows.values)

    def close(self) -> None:
        super().close()
        if not self._closing.is_set():
            self._closing.set()
            self._queue.put((-math.inf, None))
        for thread in self._threads:
            thread.join()
        if self._data:
            self._data.close()

    def _open_slots(self, count: int) -> None:
        self._data = Parcel((self._dataset, self._run))
        slots = [Slot(self._data, self._closing) for _ in range(count)]
        self._threads = [start_thread(self._tend, slot) for slot in slots]

    def _enqueue(self, job: Job) -> None:
        self._queue.put((job.number, job))

    def _jobs(self) -> Iterator[Job]:
        """The trials that are worth starting, as they come, until the executor is closed."""
        while job := self._queue.get()[1]:
            if job.start() and job.outcome is None:
                yield job
            else:
                self._finish(job, job.timed_out())
            # A waiting thread must not keep a large result alive.
            del job
        self._queue.put((-math.inf, None))

    def _tend(self, slot: Slot) -> None:
        for job in self._jobs():
            try:
                self._finish(job, slot.run(job))
            except Exception as error:
                self._finish(job, error)
            del job
        slot.vacate()


def start_thread(function: Callable[..., None], *arguments: Any) -> threading.Thread:
    thread = threading.Thread(target=function, args=arguments, name="surefit", daemon=True)
    thread.start()
    return thread
