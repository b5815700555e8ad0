"""Whether new rows have drifted, and whether the loss on them has risen."""

import dataclasses
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from surefit.arrays import Floats, Ints
from surefit.errors import SurefitError, warn
from surefit.explain.drift import column_drifts
from surefit.explain.loss_watch import MonitoredLoss, looks_sorted
from surefit.explain.monitor_result import LossCheck, Monitoring, UnseenLevels
from surefit.explain.monitor_state import (
    MonitorState,
    model_identity,
    read_state,
    running_digests,
    write_state,
)
from surefit.record.run import Run
from surefit.stats.outcomes import Outcomes
from surefit.tables.rows import Rows

MOST_EXAMPLES = 5


@dataclass(frozen=True)
class BatchLabels:
    """The labels of the rows at `positions`."""

    positions: Ints
    y: Floats
    weight: Floats | None = None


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
    # Later rows always have later times, which is no news.
    columns = {
        column.name: shift
        for column, shift in zip(run.columns, by_column, strict=True)
        if column.name != run.framing.order_by
    }
    levels = {
        name: UnseenLevels(
            len(cells), tuple(level for level, _ in Counter(cells).most_common(MOST_EXAMPLES))
        )
        for name, cells in unseen.items()
        if cells
    }
    loss, notes = _check_loss(run, rows, outputs, truth, state, group)
    if run.framing.group is not None and group is None:
        notes.append(
            f'These rows lack the group column "{run.framing.group}", so both tests take them to '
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
    outcomes = run.outcomes(truth.y, outputs[truth.positions], truth.weight)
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
        estimate=watch.on_usual_scale(sums[1] / sums[0]),
        rows=len(outcomes),
        estimate_so_far=watch.on_usual_scale(state.totals[1] / state.totals[0]),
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
    if run.framing.custom_metric or watch.metric.name != run.framing.metric:
        notes.append(
            f"{watch.metric.label} stands in for the model's metric, {run.framing.metric}."
        )
    return notes
