"""Showing how a search is going: live in a terminal or notebook, and as plain lines elsewhere."""

import html
import math
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from surefit._utils.formatting import format_figure, visible
from surefit.stats._metrics import describe_metric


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
    # Which of several targets it is for, in words that go first.
    heading: str = ""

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
        best = format_figure(self.best, describe_metric(self.metric).is_share)
        score = f"best so far {self.metric} {best} in cross-validation"
        return f"{visible(self.heading)}{place}; {score} ({self.leader} leads)"


class Progress:
    """Shows nothing. Its subclasses draw at most once in every `interval` seconds."""

    interval = math.inf

    def __init__(self) -> None:
        self._shown_at = -math.inf
        self._has_told_of_interrupt = False

    def show(self, status: Status) -> None:
        is_news = status.interrupted and not self._has_told_of_interrupt
        # Each target's clock starts afresh.
        is_due = not 0 <= status.seconds - self._shown_at < self.interval
        if is_news or (is_due and not status.interrupted):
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
    """The cursor rests at the start of the line, so that a warning overwrites it."""

    interval = 0.2

    def draw(self, status: Status) -> None:
        self._write(f"[{'#' * round(10 * status.share_done):10}] {status}")

    def close(self) -> None:
        self._write("")

    def _write(self, line: str) -> None:
        width = shutil.get_terminal_size().columns - 1
        print(f"\r{line[:width]:{width}}", end="\r", file=sys.stderr, flush=True)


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
