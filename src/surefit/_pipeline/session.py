"""What surrounds one call: the clock, the workers, the progress display and Ctrl-C."""

import html
import math
import signal
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from typing import Any

from surefit._execution.backends import open_executor, warm_up
from surefit._execution.executor import Executor
from surefit._execution.journal import Journal, open_journal
from surefit._execution.threads import limited_threads
from surefit._execution.trial import Dataset
from surefit._models.devices import resolve_device
from surefit._pipeline.config import RunConfig
from surefit._utils.formatting import format_figure
from surefit.stats._metrics import METRICS

# Work this small ends sooner in this process than a worker could start.
BRIEF_BUDGET = 3.0
BRIEF_TRIALS = 6
SMALL_ROWS = 2_000
SMALL_CELLS = 60_000


# Showing how a search is going: live in a terminal or notebook, and as plain lines elsewhere.


@dataclass(frozen=True)
class Status:
    seconds: float
    # Infinite under `trials`.
    budget: float
    tried: int
    trials: int | None
    metric: str
    best: float
    leader: str
    interrupted: bool = False

    @property
    def share_done(self) -> float:
        return min(1.0, self.tried / self.trials if self.trials else self.seconds / self.budget)

    def __str__(self) -> str:
        if self.interrupted:
            return "Finishing with what has been tried. Press Ctrl-C again to quit."
        if self.trials:
            place = f"{self.tried} of {self.trials} tried"
        else:
            place = f"{math.ceil(max(0, self.budget - self.seconds))} s left, {self.tried} tried"
        best = format_figure(self.best, self.metric in METRICS and METRICS[self.metric].is_share)
        return (
            f"{place}; best so far {self.metric} {best} in cross-validation ({self.leader} leads)"
        )


class Progress:
    """Shows nothing. Its subclasses draw at most once in every `interval` seconds."""

    interval = math.inf

    def __init__(self) -> None:
        self._shown_at = -math.inf
        self._has_told_of_interrupt = False

    def show(self, status: Status) -> None:
        is_news = status.interrupted and not self._has_told_of_interrupt
        if is_news or (status.seconds - self._shown_at >= self.interval and not status.interrupted):
            self._shown_at, self._has_told_of_interrupt = status.seconds, status.interrupted
            self.draw(status)

    def draw(self, status: Status) -> None:
        pass

    def close(self) -> None:
        pass


class _Lines(Progress):
    interval = 5.0

    def draw(self, status: Status) -> None:
        self.interval = max(5.0, status.seconds / 10)
        print(status, file=sys.stderr, flush=True)


class _Terminal(Progress):
    interval = 0.2

    def __init__(self) -> None:
        from rich.console import Console
        from rich.live import Live

        super().__init__()
        self._live = Live(console=Console(stderr=True), transient=True, auto_refresh=False)

    def draw(self, status: Status) -> None:
        from rich.progress_bar import ProgressBar
        from rich.table import Table
        from rich.text import Text

        line = Table.grid(padding=(0, 1))
        line.add_row(ProgressBar(1.0, status.share_done, width=12), Text(str(status)))
        self._live.start()
        self._live.update(line, refresh=True)

    def close(self) -> None:
        self._live.stop()


class _Notebook(Progress):
    interval = 0.5
    _handle: Any = None

    def draw(self, status: Status) -> None:
        bar = f'<progress value="{status.share_done:.3f}"></progress>'
        self._display(f"{bar} {html.escape(str(status))}", str(status))

    def close(self) -> None:
        if self._handle is not None:
            self._display("", "")

    def _display(self, markup: str, text: str) -> None:
        from IPython.display import display

        bundle = {"text/html": markup, "text/plain": text}
        if self._handle is None:
            self._handle = display(bundle, raw=True, display_id=True)
        else:
            self._handle.update(bundle, raw=True)


@contextmanager
def open_progress(wanted: bool | None) -> Iterator[Progress]:
    """None shows it only where someone is watching."""
    progress = _kind(wanted)()
    try:
        yield progress
    finally:
        progress.close()


def _kind(wanted: bool | None) -> type[Progress]:
    if wanted is False:
        return Progress
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    if hasattr(shell, "kernel"):
        return _Notebook
    if sys.stderr is not None and sys.stderr.isatty():
        return _Terminal
    return _Lines if wanted else Progress


@dataclass(eq=False)
class Session:
    config: RunConfig
    started: float
    progress: Progress
    resources: ExitStack
    journal: Journal | None = None
    interrupted: bool = False
    _executors: list[Executor] = field(default_factory=list)

    def is_interrupted(self) -> bool:
        return self.interrupted

    def open_checkpoint(self, data_fingerprint: str, target: str) -> None:
        if folder := self.config.compute.checkpoint:
            identity = {"data": data_fingerprint, "target": target, **self.config.identity()}
            search = self.config.search
            budget = math.inf if search.trials else search.budget
            self.journal = self.resources.enter_context(open_journal(folder, identity, budget))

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
            self.interrupted = True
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
