"""What surrounds one call: the clock, the workers, the progress display and Ctrl-C."""

import math
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace

from surefit._execution.backends import open_executor, warm_up
from surefit._execution.executor import Executor
from surefit._execution.journal import Journal, open_journal
from surefit._execution.threads import limited_threads
from surefit._execution.trial import Dataset
from surefit._models.devices import resolve_device
from surefit._pipeline.config import RunConfig
from surefit._pipeline.progress import Progress, open_progress
from surefit._pipeline.read import Problem

# Work this small ends sooner in this process than a worker could start.
BRIEF_BUDGET = 3.0
BRIEF_TRIALS = 6
SMALL_ROWS = 2_000
SMALL_CELLS = 60_000


@dataclass(eq=False)
class Session:
    config: RunConfig
    started: float
    progress: Progress
    resources: ExitStack
    journal: Journal | None = None
    # The sessions of several targets share these.
    _interrupt: threading.Event = field(default_factory=threading.Event)
    _executors: list[Executor] = field(default_factory=list)

    @property
    def interrupted(self) -> bool:
        return self._interrupt.is_set()

    def is_interrupted(self) -> bool:
        return self.interrupted

    def for_target(self, problem: Problem, data_fingerprint: str) -> "Session":
        """With that target's options and checkpoint."""
        config, journal = problem.config, None
        if folder := config.compute.checkpoint:
            identity = {"data": data_fingerprint, "target": problem.target.name}
            budget = math.inf if config.search.trials else config.search.budget
            opened = open_journal(folder, identity | config.identity(), budget)
            journal = self.resources.enter_context(opened)
        return replace(self, config=config, journal=journal)

    @contextmanager
    def executor(self, dataset: Dataset, journalled: bool = True) -> Iterator[Executor]:
        is_small = len(dataset.rows) <= SMALL_ROWS and dataset.rows.values.size <= SMALL_CELLS
        with open_executor(
            dataset,
            self.config.compute,
            journal=self.journal if journalled else None,
            in_process=_is_brief(self.config) and is_small,
        ) as executor:
            self._executors.append(executor)
            try:
                yield executor
            finally:
                self._executors.remove(executor)

    def catch_interrupts(self) -> None:
        """From now on, a first Ctrl-C ends the search and keeps its work. A second quits."""
        if threading.current_thread() is not threading.main_thread():
            return
        previous = signal.getsignal(signal.SIGINT)
        if previous in (None, signal.SIG_IGN):
            return

        def finish_early(*_: object) -> None:
            if self.interrupted:
                raise KeyboardInterrupt
            self._interrupt.set()
            for executor in self._executors:
                executor.call_off()

        signal.signal(signal.SIGINT, finish_early)
        self.resources.callback(signal.signal, signal.SIGINT, previous)


@contextmanager
def open_session(config: RunConfig, started: float | None = None) -> Iterator[Session]:
    started = time.monotonic() if started is None else started
    resolve_device(config.compute.device)
    if not _is_brief(config):
        warm_up(config.compute)
    with ExitStack() as resources:
        progress = resources.enter_context(open_progress(config.compute.progress))
        # The workers have the cores. One thread also keeps sums in one order, whatever `jobs` is.
        resources.enter_context(limited_threads(1))
        yield Session(config, started, progress, resources)


def _is_brief(config: RunConfig) -> bool:
    search = config.search
    if config.compute.jobs not in (None, 1):
        return False
    return search.trials <= BRIEF_TRIALS if search.trials else search.budget <= BRIEF_BUDGET
