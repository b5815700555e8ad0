"""Runs trials in worker processes on this machine. A thread here tends each worker."""

import threading
from queue import SimpleQueue

from surefit.execution.dataset import Dataset
from surefit.execution.executor import Executor, Job, Runner
from surefit.execution.journal import Journal
from surefit.execution.parcels import Parcel
from surefit.execution.slot import Slot
from surefit.tables.rows import Rows

_WORTH_SHARING = 1 << 22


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
