"""What monitoring found, for programs and for people."""

import dataclasses
from dataclasses import dataclass
from typing import Any

from surefit._explain.drift import ColumnDrift
from surefit._utils.errors import quoted
from surefit._utils.formatting import counted, format_figure, text_table, visible
from surefit.stats._metrics import describe_metric
from surefit.stats._monitoring import ALARM_AT

MOST_SHOWN = 15


@dataclass(frozen=True)
class UnseenLevels:
    """How many rows have a level that training lacked, and the commonest such levels."""

    rows: int
    examples: tuple[str, ...]


@dataclass(frozen=True)
class LossCheck:
    """The loss in this batch and in all so far, against the stated interval's upper end."""

    metric: str
    limit: float
    estimate: float
    rows: int
    estimate_so_far: float
    rows_so_far: int
    evidence: float
    # How many labelled rows had been seen when the alarm was raised.
    alarm_row: int | None

    def __str__(self) -> str:
        metric = describe_metric(self.metric)
        now, so_far, limit = (
            format_figure(value, metric.is_share)
            for value in (self.estimate, self.estimate_so_far, self.limit)
        )
        verdict = f"no alarm (evidence {self.evidence:.2g}; the alarm needs {ALARM_AT:g})"
        if self.alarm_row is not None:
            verdict = f"ALARM: it has risen, as was clear by labelled row {self.alarm_row:,}"
        figures = f"{metric.label} {now} on {counted(self.rows, 'row')}"
        if self.rows_so_far > self.rows:
            figures += f", {so_far} on all {self.rows_so_far:,} so far"
        return f"{verdict}\n{figures}; stated to be at most {limit}"


@dataclass(frozen=True, repr=False)
class Monitoring:
    """What `Model.monitor` returns.

    Attributes
    ----------
    rows : int
        How many rows were given.
    columns : dict
        From each column's name to its `psi`, corrected `p_value`, `missing` shares and `drifted`.
    predictions
        The same for the predictions.
    unseen : dict
        From the name of each column with new levels to their number of `rows`, and `examples`.
    loss
        The figures of the loss test; None without labels.
    notes : tuple of str
        What to bear in mind.
    """

    rows: int
    columns: dict[str, ColumnDrift]
    predictions: ColumnDrift
    unseen: dict[str, UnseenLevels]
    loss: LossCheck | None
    notes: tuple[str, ...]

    @property
    def drifted(self) -> list[str]:
        """The names of the columns that have drifted, the largest shift first."""
        names = [name for name, drift in self.columns.items() if drift.drifted]
        return sorted(names, key=lambda name: -self.columns[name].psi)

    @property
    def alarm(self) -> bool | None:
        """Whether the loss has been shown to have risen; None without labels."""
        return None if self.loss is None else self.loss.alarm_row is not None

    def to_dict(self) -> dict[str, Any]:
        """Everything, fit for JSON."""
        return {
            "rows": self.rows,
            "alarm": self.alarm,
            "drifted": self.drifted,
            "loss": self.loss and dataclasses.asdict(self.loss),
            "predictions": _drift_dict(self.predictions),
            "columns": {name: _drift_dict(drift) for name, drift in self.columns.items()},
            "unseen": {
                name: {"rows": found.rows, "examples": list(found.examples)}
                for name, found in self.unseen.items()
            },
            "notes": list(self.notes),
        }

    def __repr__(self) -> str:
        drift = self.predictions
        parts = [
            ("Loss", str(self.loss or "not tested")),
            ("Columns", self._drift_text()),
            (
                "Predictions",
                f"{'have drifted' if drift.drifted else 'no drift'} (PSI {drift.psi:.2f})",
            ),
            ("New levels", self._unseen_text()),
            *(("Note", note) for note in self.notes),
        ]
        lines = [
            f"{'' if number else label:<13}{line}"
            for label, text in parts
            for number, line in enumerate(visible(text).splitlines())
        ]
        return "\n".join([f"{counted(self.rows, 'new row')}", "", *lines])

    def _drift_text(self) -> str:
        if not (names := self.drifted):
            return f"no drift in {counted(len(self.columns), 'column')}"
        lines = []
        for name in names[:MOST_SHOWN]:
            drift = self.columns[name]
            before, now = drift.missing
            gaps = f"{before:.0%} missing before, {now:.0%} now" * (abs(now - before) > 0.02)
            p_value = f"{drift.p_value:.1g}" if drift.p_value >= 1e-4 else "< 0.0001"
            lines.append([name, f"{drift.psi:.2f}", p_value, gaps])
        more = f"; the largest {MOST_SHOWN} shifts" * (len(names) > MOST_SHOWN)
        table = text_table([["column", "PSI", "p", ""], *lines], (1, 2))
        return f"drift in {len(names):,} of {len(self.columns):,}{more}\n{table}"

    def _unseen_text(self) -> str:
        most_first = sorted(self.unseen.items(), key=lambda item: -item[1].rows)
        lines = [
            f'"{name}" in {counted(found.rows, "row")}, such as {quoted(found.examples)}'
            for name, found in most_first[:MOST_SHOWN]
        ]
        more = len(most_first) - len(lines)
        return "\n".join(lines + [f"and in {counted(more, 'more column')}"] * (more > 0))


def _drift_dict(drift: ColumnDrift) -> dict[str, Any]:
    return {**dataclasses.asdict(drift), "missing": list(drift.missing), "drifted": drift.drifted}
