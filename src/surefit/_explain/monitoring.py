"""Whether new rows have drifted, and whether the loss on them has risen."""

import dataclasses
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from surefit._evaluation.given_rows import BatchLabels
from surefit._explain.drift import column_drifts
from surefit._explain.monitor_state import (
    MonitorState,
    model_identity,
    read_state,
    running_digests,
    write_state,
)
from surefit._explain.monitoring_result import LossCheck, Monitoring, UnseenLevels
from surefit._record.run import Run
from surefit._schema.columns import Rows
from surefit._utils.arrays import Floats, Ints, Values
from surefit._utils.errors import SurefitError, warn
from surefit.stats._metrics import Metric
from surefit.stats._monitoring import LossMonitor
from surefit.stats._outcomes import LATER, NEW_GROUPS, Outcomes, unit_sums

# Standard errors by which neighbouring labels must agree for a batch to count as sorted.
SORTED_AT = 5.0
MOST_EXAMPLES = 5


@dataclass(frozen=True)
class MonitoredLoss:
    """A model's loss per row, as the test needs it: never negative, with a limit on its mean."""

    metric: Metric
    # The upper end of the stated interval, on the metric's usual scale.
    stated: float
    least: float

    @classmethod
    def of(cls, run: Run) -> "MonitoredLoss":
        metric = run.metric().monitored
        costs = run.framing.costs if metric.needs_costs else None
        least = 0.0 if costs is None else float(costs.min(initial=0))
        return cls(metric, run.risks[metric.name].high, least)

    @property
    def has_limit(self) -> bool:
        return self.least < self.stated < 1e150

    def start(self) -> LossMonitor:
        return LossMonitor(self.stated**self.metric.loss_power - self.least)

    def losses(self, outcomes: Outcomes, units: Ints | None = None) -> Floats:
        """One for each row or, given their `units`, for each of those.

        Priors are left out: they say what the rows will be like in use, and these rows are.
        """
        losses = self.metric.losses(outcomes) - self.least
        if outcomes.weight is None and units is None:
            return losses
        weight = np.ones(len(losses)) if outcomes.weight is None else outcomes.weight
        # Their mean is above the limit exactly when the weighted mean of the losses is.
        limit = self.start().limit
        excess = unit_sums(weight * (losses - limit), units)
        weighted: Floats = limit + excess / unit_sums(weight, units).max()
        return np.maximum(weighted, 0)


def looks_sorted(y: Values) -> bool:
    """Whether like labels sit together. A run of the hard class would then pass for a rise."""
    ranks = np.unique(y, return_inverse=True)[1].astype(float)
    ranks -= ranks.mean()
    least = min(0.7, SORTED_AT / np.sqrt(len(y))) * (ranks @ ranks)
    return len(y) >= 20 and bool(ranks[1:] @ ranks[:-1] > least > 0)


def monitor(
    run: Run,
    rows: Rows,
    truth: BatchLabels | None = None,
    state: Path | None = None,
    unseen: Mapping[str, Sequence[str]] = {},
    group: Ints | None = None,
) -> Monitoring:
    """`unseen` holds, by column, each cell whose level training did not have.

    `group` has a key for each row, which stands for the same group in every batch.
    """
    if not len(rows):
        raise SurefitError("There are no rows to monitor. Give a table with at least one.")
    outputs = run.outputs(rows)
    sizes = np.ones(1) if group is None else np.unique(group, return_counts=True)[1]
    group_size = float(sizes @ sizes / sizes.sum())
    by_column, of_predictions = column_drifts(run.reference, run.columns, rows, outputs, group_size)
    # New rows are expected to have later times and other subjects, which is no news.
    subject = run.column_for(NEW_GROUPS)
    columns = {
        column.name: drift
        for column, drift in zip(run.columns, by_column, strict=True)
        if column.name not in (subject, run.column_for(LATER))
    }
    levels = {
        name: UnseenLevels(
            len(cells), tuple(level for level, _ in Counter(cells).most_common(MOST_EXAMPLES))
        )
        for name, cells in unseen.items()
        if cells
    }
    loss, notes = _check_loss(run, rows, outputs, truth, state, group)
    if subject is not None and group is None:
        notes.append(
            f'These rows lack the group column "{subject}", so both tests take them to '
            "be independent, and may raise more false alarms than they state. Add it."
        )
    return Monitoring(len(rows), columns, of_predictions, levels, loss, tuple(notes))


def _check_loss(
    run: Run,
    rows: Rows,
    outputs: Floats,
    truth: BatchLabels | None,
    path: Path | None,
    group: Ints | None,
) -> tuple[LossCheck | None, list[str]]:
    watch = MonitoredLoss.of(run)
    if not watch.has_limit:
        note = (
            f"The loss cannot be tested, as the stated interval for {watch.metric.name} ends at "
            f"{watch.stated:g}. A model fitted with more test rows would have a usable limit."
        )
        if truth is not None:
            warn(note)
        return None, [note]
    if truth is None:
        notes = [f'The loss was not tested, as the rows have no values of "{run.target.name}".']
        if path is not None and path.exists() and _state(run, watch, path).test.alarm:
            notes.append("The alarm that an earlier batch raised still stands.")
        return None, notes
    state = _state(run, watch, path)
    digests = running_digests(rows.take(truth.positions), truth.y.astype(float))
    if path is not None:
        state.refuse_repeats(digests, path)

    notes = _cautions(run, watch, len(rows), len(truth.y))
    outcomes = run.as_tested().outcomes(truth.y, outputs[truth.positions], truth.weight)
    if group is not None:
        state = _tested_by_group(state, watch, outcomes, group[truth.positions], path is not None)
    else:
        losses = watch.losses(outcomes)
        if looks_sorted(truth.y):
            losses = np.random.default_rng(0).permutation(losses)
            notes.append(
                "Like labels sit together in these rows, so they were tested in random order."
            )
        state = dataclasses.replace(state, test=state.test.update(losses))
    weight = np.ones(len(outcomes)) if truth.weight is None else truth.weight
    sums = np.array([weight.sum(), weight @ watch.metric.losses(outcomes)])
    state = dataclasses.replace(
        state,
        batches=(*state.batches, (len(outcomes), int(digests[-1]))),
        totals=(state.totals[0] + float(sums[0]), state.totals[1] + float(sums[1])),
    )
    if path is not None:
        write_state(state, path)
    check = LossCheck(
        metric=watch.metric.name,
        limit=watch.stated,
        estimate=watch.metric.from_mean_loss(sums[1] / sums[0]),
        rows=len(outcomes),
        estimate_so_far=watch.metric.from_mean_loss(state.totals[1] / state.totals[0]),
        rows_so_far=state.rows,
        evidence=state.test.evidence,
        alarm_row=state.test.alarm_row,
    )
    return check, notes


def _tested_by_group(
    state: MonitorState, watch: MonitoredLoss, outcomes: Outcomes, group: Ints, is_stream: bool
) -> MonitorState:
    """One bet on each group, in random order.

    A group cannot be bet on twice in one test, so a batch that brings one back starts another.
    The shares of the tests, 1/2, 1/6, 1/12 and so on, add up to one.
    """
    keys, units, sizes = np.unique(group, return_inverse=True, return_counts=True)
    test, tests, groups = state.test, state.tests, state.groups
    if is_stream and (not tests or not groups.isdisjoint(keys.tolist())):
        tests, groups = tests + 1, frozenset()
        share = 1 / (tests * (tests + 1))
        test = dataclasses.replace(watch.start(), alarm_row=test.alarm_row, share=share)
    order = np.random.default_rng(0).permutation(len(keys))
    after = test.update(watch.losses(outcomes, units)[order])
    if after.alarm_row is not None and not test.alarm:
        rows = int(sizes[order[: after.alarm_row - test.rows]].sum())
        after = dataclasses.replace(after, alarm_row=state.rows + rows)
    return dataclasses.replace(state, test=after, tests=tests, groups=groups.union(keys.tolist()))


def _state(run: Run, watch: MonitoredLoss, path: Path | None) -> MonitorState:
    fresh = MonitorState(model_identity(run), watch.start())
    return fresh if path is None else read_state(path, fresh)


def _cautions(run: Run, watch: MonitoredLoss, rows: int, labelled: int) -> list[str]:
    notes = []
    if labelled < rows:
        notes.append(
            f"Only {labelled:,} of the {rows:,} rows have a label. If bad outcomes become known "
            "sooner than good ones, the alarm can be false: wait for all of a period's labels."
        )
    if run.tested_decision and watch.metric.uses_decisions:
        notes.append("The loss is that at the threshold that was tested, not at the one in use.")
    if run.framing.custom_metric or watch.metric.name != run.framing.metric:
        notes.append(
            f"{watch.metric.label} stands in for the model's metric, {run.framing.metric}."
        )
    return notes
