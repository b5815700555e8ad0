"""Permutation importance: how much worse the model does with one column's values shuffled."""

import dataclasses
import math
import time
from dataclasses import dataclass

import numpy as np

from surefit._checks.statistics import draw
from surefit._explain.background import usual_rows
from surefit._explain.probing import Probe
from surefit._record.run import ColumnImportance, Importance, RowSample, Run
from surefit._schema.columns import Rows
from surefit._utils.arrays import Floats, Ints
from surefit._utils.errors import SurefitError
from surefit._utils.formatting import counted
from surefit.stats._intervals import LinearisedEstimate, hull
from surefit.stats._metrics import Metric, default_metric
from surefit.stats._metrics.base import lowered
from surefit.stats._outcomes import Outcomes

# Fewer test rows than this are too noisy, and out-of-fold rows take their place.
FEWEST_HELD_OUT = 80
FEWEST_ROWS, MOST_ROWS, MOST_SHUFFLES = 50, 5_000, 10
FEWEST_COLUMNS = 20
USUAL_SECONDS = 10.0
# What a column costs to score, however quick the predictions are.
SECONDS_PER_COLUMN = 0.002
# Beyond this many columns the bootstrap would cost more than the predictions.
MOST_BOOTSTRAPPED = 100
MEMORISED = "so a column that it merely memorised can seem to matter"


@dataclass(frozen=True)
class Evidence:
    """Labelled rows to measure on, and what a reader must know of them."""

    sample: RowSample
    noun: str
    group: Ints | None = None
    remark: str = ""
    is_doubtful: bool = False
    # Whether the rows have their embeddings already.
    is_prepared: bool = False


def permutation_importance(
    run: Run,
    given: Evidence | None = None,
    metric: Metric | None = None,
    seconds: float = USUAL_SECONDS,
) -> Importance:
    """On the `given` rows, or else as the fit measured it. `seconds` is a rough cap on the work."""
    if given is not None and len(given.sample.y) < 2:
        raise SurefitError("Importance needs at least two labelled rows to shuffle. Give more.")
    found = run.importance if given is None else None
    if found and metric and (metric.label != found.metric or metric.uses_decisions):
        if run.held_out is None:
            raise SurefitError(
                f"The fit measured importance by {lowered(found.metric)}. For {metric.name}, give "
                "labelled rows: new ones, or the table that was fitted, whose test rows then serve."
            )
        found = None
    if found is None:
        found = measure_importance(
            Probe.of(run), given or _own_evidence(run), seconds, metric=metric
        )
    measured = {line.column for line in found.table}
    rest = [ColumnImportance(c.name, None, None, None) for c in run.columns]
    table = (*found.table, *(line for line in rest if line.column not in measured))
    return dataclasses.replace(found, table=table)


def measure_importance(
    probe: Probe,
    evidence: Evidence,
    seconds: float,
    deadline: float = math.inf,
    most_predictions: float = math.inf,
    metric: Metric | None = None,
) -> Importance:
    """Of the columns that time allows. None is begun after `deadline`, on `time.monotonic`."""
    run, sample = probe.run, evidence.sample
    affordable = probe.affordable_rows(seconds)
    per_column = min(affordable / (1 + len(run.columns)), most_predictions)
    chosen = draw(len(sample.y), int(np.clip(per_column, FEWEST_ROWS, MOST_ROWS)))
    rows = sample.rows.take(chosen)
    rows = rows if evidence.is_prepared else probe.prepare(rows)
    weight = None if sample.weight is None else sample.weight[chosen]
    group = None if evidence.group is None else evidence.group[chosen]
    intact = run.outcomes(sample.y[chosen], probe.predictor.predict(rows), weight, group)
    metric = _usable_metric(run, metric, intact)

    shuffles = int(np.clip(per_column / len(rows), 1, min(MOST_SHUFFLES, len(rows) - 1)))
    # The rows are in random order, so turning them round a circle gives each another's value.
    donors = (np.arange(len(rows)) + np.arange(1, shuffles + 1)[:, np.newaxis]) % len(rows)
    most = max(FEWEST_COLUMNS, int(min(affordable / donors.size, seconds / SECONDS_PER_COLUMN)))
    table: list[ColumnImportance] = []
    for position in _likeliest_columns(rows, intact.predicted)[:most]:
        if time.monotonic() > deadline:
            break
        linearised = _worsening(probe, rows, position, donors, intact, metric)
        ends = _interval(linearised, run.framing.level, len(table) < MOST_BOOTSTRAPPED)
        table.append(
            ColumnImportance(run.columns[position].name, float(linearised.estimate), *ends)
        )
    table.sort(key=lambda line: -(line.importance or 0))
    note = (
        f"Importance is how much the metric ({metric.label}) worsens when a column is shuffled, "
        f"with an approximate {100 * run.framing.level:g}% interval, "
        f"on {counted(len(rows), evidence.noun)}. {evidence.remark}"
    ).strip()
    if len(table) < len(run.columns):
        note += f" Time allowed only the {len(table):,} columns that most follow the predictions."
    doubt = f"Importance was measured on {evidence.noun}s. {evidence.remark}"
    return Importance(tuple(table), metric.label, len(rows), note, doubt * evidence.is_doubtful)


def _usable_metric(run: Run, asked: Metric | None, outcomes: Outcomes) -> Metric:
    """By default a smooth one: few shuffles alter a decision, so a count of those is all noise."""
    metric = asked or run.metric()
    is_defined = metric.applies(outcomes) and math.isfinite(metric.value(outcomes))
    if asked and not is_defined:
        raise SurefitError(
            f"{asked.name} is not defined for these rows and this model. Name another."
        )
    if asked or (is_defined and not metric.uses_decisions):
        return metric
    return default_metric(bool(run.target.classes))


def _own_evidence(run: Run) -> Evidence:
    if run.held_out is not None and len(run.held_out.y) >= FEWEST_HELD_OUT:
        return Evidence(run.held_out, "test row")
    if run.sample is not None:
        remark = f"The model has seen these, {MEMORISED}."
        return Evidence(run.sample, "training row", remark=remark, is_doubtful=True)
    remark = f"Their targets are drawn from the model's own predictions, {MEMORISED}."
    return Evidence(_made_up_sample(run), "made-up row", remark=remark, is_doubtful=True)


def _made_up_sample(run: Run) -> RowSample:
    """Usual rows, with the targets that they would have if the model were right."""
    rows, rng = usual_rows(run), np.random.default_rng(0)
    outputs = run.outputs(rows)
    if run.target.classes:
        below = outputs.cumsum(axis=1)[:, :-1] < rng.random((len(rows), 1))
        return RowSample(rows, below.sum(axis=1))
    noise = run.risks["rmse"].estimate if "rmse" in run.risks else 0.0
    return RowSample(rows, run.metric().training_loss.draw(outputs[:, 0], noise, rng))


def _likeliest_columns(rows: Rows, outputs: Floats) -> list[int]:
    """Text first, then the columns by their correlation with the predictions."""
    ranks = np.argsort(np.argsort(rows.values, axis=0, kind="stable"), axis=0) - (len(rows) - 1) / 2
    following = np.linalg.norm(ranks.T @ (outputs - outputs.mean(axis=0)), axis=1)
    following[(rows.values == rows.values[0]).all(axis=0)] = 0
    following[np.isnan(rows.values).all(axis=0)] = np.inf if rows.texts else 0
    return [int(position) for position in np.argsort(-following, kind="stable")]


def _worsening(
    probe: Probe, rows: Rows, position: int, donors: Ints, intact: Outcomes, metric: Metric
) -> LinearisedEstimate:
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
    return LinearisedEstimate.of(
        scale * total + 0.0, scale * parts, intact.row_shares(), intact.units
    )


def _interval(
    linearised: LinearisedEstimate, level: float, by_bootstrap: bool
) -> tuple[float, float]:
    if by_bootstrap:
        low, high, _ = hull(linearised, level)
        return float(low), float(high)
    margin = linearised.margin((1 - level) / 2)
    return float(linearised.estimate - margin), float(linearised.estimate + margin)
