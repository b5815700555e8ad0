"""Permutation importance: how much worse the model does with one column's values shuffled."""

import dataclasses
import math
from dataclasses import dataclass

import numpy as np

from surefit.arrays import Floats, Ints
from surefit.errors import SurefitError
from surefit.explain.probing import Probe
from surefit.phrasing import counted
from surefit.record.run import Run, Sample
from surefit.stats.approximate import Spread, hull
from surefit.stats.metrics import Metric, get_metric
from surefit.stats.outcomes import Outcomes
from surefit.tables.rows import Rows

# With fewer held-out rows than this, their noise misleads more than training rows' bias does.
FEWEST_HELD_OUT = 80
FEWEST_ROWS, MOST_ROWS, MOST_SHUFFLES = 50, 5_000, 10
# Beyond this many columns the bootstrap would cost more than the predictions.
MOST_BOOTSTRAPPED = 100


@dataclass(frozen=True)
class ColumnImportance:
    """How much the metric worsens, with an interval. All None if the column was not measured."""

    column: str
    importance: float | None
    low: float | None
    high: float | None


@dataclass(frozen=True)
class Importance:
    # Most important first.
    table: tuple[ColumnImportance, ...]
    # The metric's label.
    metric: str
    rows: int
    # What the figures are, and what they were measured on.
    note: str


def permutation_importance(
    run: Run, sample: Sample | None = None, *, seconds: float = 10.0, group: Ints | None = None
) -> Importance:
    """`seconds` is a rough cap on the work. `group` gives a code for each row of `sample`."""
    sample, source = _labelled_rows(run, sample)
    probe, rng = Probe.of(run), np.random.default_rng(0)
    affordable = probe.affordable_rows(seconds)
    per_column = affordable / max(1, len(run.columns))
    chosen = rng.permutation(len(sample.y))[: int(np.clip(per_column, FEWEST_ROWS, MOST_ROWS))]
    rows = probe.prepare(sample.rows.take(chosen))
    weight = None if sample.weight is None else sample.weight[chosen]
    group = None if group is None else group[chosen]
    intact = run.outcomes(sample.y[chosen], run.predictor.predict(rows), weight, group)
    metric = run.metric()
    if not math.isfinite(metric.value(intact)):
        metric = get_metric("log_loss" if run.target.classes else "rmse")

    shuffles = int(np.clip(per_column / len(rows), 1, min(MOST_SHUFFLES, len(rows) - 1)))
    # The rows are in random order, so turning them round a circle gives each another's value.
    donors = (np.arange(len(rows)) + np.arange(1, shuffles + 1)[:, np.newaxis]) % len(rows)
    most = max(20, int(affordable / donors.size))
    spreads = {
        position: _worsening(probe, rows, position, donors, intact, metric)
        for position in _likeliest_columns(rows, intact.predicted, most)
    }
    note = (
        f"Importance is how much the metric ({metric.label}) worsens when a column is shuffled, "
        f"with an approximate {100 * run.framing.level:g}% interval, "
        f"on {counted(len(rows), source)}."
    )
    if source == "training row":
        note += (
            " The model has seen these, so a column that it merely memorised can seem to matter."
        )
    if len(spreads) < len(run.columns):
        note += f" Time allowed only the {len(spreads):,} columns that most follow the predictions."
    return Importance(_ranked(run, spreads), metric.label, len(rows), note)


def _labelled_rows(run: Run, given: Sample | None) -> tuple[Sample, str]:
    if given is not None:
        if len(given.y) < 2:
            raise SurefitError("Importance needs at least two labelled rows to shuffle. Give more.")
        return given, "given row"
    if run.held_out is not None and len(run.held_out.y) >= FEWEST_HELD_OUT:
        return run.held_out, "test row"
    if run.sample is None:
        raise SurefitError(
            "This model was fitted with keep_rows=False, so it holds no rows to measure importance "
            f'on. Give it a table of rows that has the column "{run.target.name}".'
        )
    return run.sample, "training row"


def _likeliest_columns(rows: Rows, outputs: Floats, most: int) -> list[int]:
    """All columns if they are few; else text, and those most correlated with the predictions."""
    if rows.values.shape[1] <= most:
        return list(range(rows.values.shape[1]))
    ranks = np.argsort(np.argsort(rows.values, axis=0, kind="stable"), axis=0) - (len(rows) - 1) / 2
    following = np.linalg.norm(ranks.T @ (outputs - outputs.mean(axis=0)), axis=1)
    following[(rows.values == rows.values[0]).all(axis=0)] = 0
    following[np.isnan(rows.values).all(axis=0)] = np.inf if rows.texts else 0
    return sorted(np.argsort(-following, kind="stable")[:most].tolist())


def _worsening(
    probe: Probe, rows: Rows, position: int, donors: Ints, intact: Outcomes, metric: Metric
) -> Spread:
    own, other = np.tile(np.arange(len(rows)), len(donors)), donors.ravel()
    swapped = np.arange(len(probe.columns)) == position
    outputs = np.concatenate(
        [
            probe.predictor.predict(probe.mixed(rows, own[part], rows, other[part], swapped))
            for part in probe.batches(len(own))
        ]
    )
    value, influence = metric.value(intact), metric.influence(intact)
    total, parts = 0.0, np.zeros(len(rows))
    for donor, predicted in zip(donors, np.split(outputs, len(donors)), strict=True):
        shuffled = probe.run.outcomes(intact.truth, predicted, intact.weight, intact.group)
        total += metric.value(shuffled) - value
        change = metric.influence(shuffled) - influence
        # The change is owed to the row that gave the value as much as to the one that took it.
        parts += change
        parts[donor] += change
    scale = (-1 if metric.higher_is_better else 1) / len(donors)
    return Spread.of(scale * total + 0.0, scale * parts, intact.row_shares(), intact.units)


def _ranked(run: Run, spreads: dict[int, Spread]) -> tuple[ColumnImportance, ...]:
    level = run.framing.level
    table = [ColumnImportance(column.name, None, None, None) for column in run.columns]
    order = sorted(spreads, key=lambda position: -spreads[position].estimate)
    for rank, position in enumerate(order):
        spread = spreads[position]
        margin = spread.margin((1 - level) / 2)
        low, high = spread.estimate - margin, spread.estimate + margin
        if rank < MOST_BOOTSTRAPPED:
            low, high, _ = hull(spread, level)
        table[position] = dataclasses.replace(
            table[position], importance=spread.estimate, low=low, high=high
        )
    unmeasured = (position for position in range(len(table)) if position not in spreads)
    return tuple(table[position] for position in (*order, *unmeasured))
