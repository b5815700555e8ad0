"""From a user's arguments to explanations, evaluation by group and monitoring."""

import dataclasses
import hashlib
import math
import numbers
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from surefit._evaluation.given_rows import (
    GivenRows,
    read_background,
    read_to_monitor,
    read_to_score,
    read_with_labels,
)
from surefit._evaluation.overlap import qualified
from surefit._explain.contributions import Approximation, Contributions, contributions, local_linear
from surefit._explain.dependence import Dependence, column_position, partial_dependence
from surefit._explain.fairness import GroupEvaluation, compare_groups
from surefit._explain.importance import permutation_importance
from surefit._explain.monitoring import monitor
from surefit._explain.monitoring_result import Monitoring
from surefit._explain.what_if import (
    MOST_CHANGED,
    Alternatives,
    Goal,
    alternatives,
    class_goal,
    value_goal,
)
from surefit._record.run import Importance, RowSample, Run
from surefit._schema.columns import Rows, value_text
from surefit._schema.encoding import to_frame
from surefit._schema.targets import class_code, labels_of
from surefit._utils.arrays import Ints
from surefit._utils.errors import SurefitError, warn
from surefit.stats._metrics import Metric

# Explanations as polars frames.


def importance_frame(found: Importance) -> pl.DataFrame:
    schema = {"column": pl.String, "importance": pl.Float64, "low": pl.Float64, "high": pl.Float64}
    return pl.DataFrame([dataclasses.astuple(line) for line in found.table], schema, orient="row")


def dependence_frame(run: Run, found: Dependence) -> pl.DataFrame:
    column = found.column
    values = pl.Series(found.labels, dtype=pl.String)
    if column.kind in ("number", "date"):
        values = to_frame(Rows(found.values[:, np.newaxis]), [column]).to_series()
    names = [f"proba_{label}" for label in run.target.classes] or ["prediction"]
    return pl.DataFrame({"value": values, **dict(zip(names, found.outputs.T, strict=True))})


def contributions_frame(given: GivenRows, found: Contributions) -> pl.DataFrame:
    rows, width = found.shares.shape
    row = np.repeat(np.arange(rows), width)
    position = np.argsort(-np.abs(found.shares), axis=1, kind="stable").ravel()
    cells = pl.Series([text for column in given.texts() for text in column], dtype=pl.String)
    return pl.DataFrame(
        {
            "row": row,
            "column": _names(given.run).gather(position),
            "value": cells.gather(position * rows + row),
            "contribution": found.shares[row, position] + 0.0,
            "base": found.base[row],
            "scale": pl.Series(found.scales, dtype=pl.String).gather(row),
            "exact": np.full(len(row), found.exact),
        }
    )


def approximation_frame(given: GivenRows, found: Approximation) -> pl.DataFrame:
    units = [
        "this value" if not by_unit else "day" if column.kind == "date" else "unit"
        for column, by_unit in zip(given.run.columns, found.by_unit, strict=True)
    ]
    frame = pl.DataFrame(
        {
            "column": _names(given.run),
            "value": pl.Series([texts[0] for texts in given.texts()], dtype=pl.String),
            "slope": found.slopes,
            "per": pl.Series(units, dtype=pl.String),
        }
    )
    return frame[np.argsort(-np.abs(found.effects), kind="stable")].with_columns(
        prediction=pl.lit(found.prediction), scale=pl.lit(found.scale), r2=pl.lit(found.r2)
    )


def alternatives_frame(given: GivenRows, found: Alternatives) -> pl.DataFrame:
    """The changed rows in the model's columns, so that they can be predicted as they stand."""
    run, before = given.run, [texts[0] for texts in given.texts()]

    def words(position: int, value: float) -> str:
        column = run.columns[position]
        return f"{column.name}: {before[position] or 'missing'} -> {value_text(column, value)}"

    changes = ["; ".join(words(*part) for part in change.items()) for change in found.changes]
    results = [pl.Series("change", changes, dtype=pl.String)]
    if run.decision is None:
        results.append(pl.Series("prediction", found.outputs[:, 0]))
    else:
        decided = run.decision.decide(found.outputs)
        labels = pl.Series("prediction", labels_of(run.target, np.append(decided, 0)).tolist())
        chances = found.outputs[np.arange(len(decided)), decided]
        results += [labels[:-1], pl.Series("probability", chances)]
    results.append(pl.Series("plausible", found.plausible, dtype=pl.Boolean))

    rows = to_frame(found.rows, run.columns)
    for position, column in enumerate(run.columns):
        if given.unseen(position):
            rows = rows.with_columns(rows[column.name].fill_null(before[position]))
    # The user's own columns keep their names.
    for number, series in enumerate(results):
        while results[number].name in rows.columns:
            results[number] = series.alias(f"{results[number].name}_")
    return pl.DataFrame([*results, *rows])


def _names(run: Run) -> pl.Series:
    return pl.Series([column.name for column in run.columns], dtype=pl.String)


# From a user's arguments to the explanations, and back to frames.


def importance(run: Run, source: Any, seconds: float, reading: Mapping[str, Any]) -> Importance:
    if not _is_number(seconds) or seconds <= 0:
        raise SurefitError(f"seconds must be a positive number, not {seconds!r}.")
    sample = group = None
    if source is not None:
        batch, labels = read_with_labels(run, source, reading)
        sample = RowSample(batch.rows.take(labels.positions), labels.y, labels.weight)
        group = labels.structure.group
    found = permutation_importance(run, sample, seconds=seconds, group=group)
    if found.doubt:
        warn(f"{found.doubt} Give labelled rows that it has not seen.")
    if unmeasured := sum(line.importance is None for line in found.table):
        remedy = "Give labelled rows" if source is None and run.importance else "Raise `seconds`"
        warn(
            f"{unmeasured:,} of the {len(found.table):,} columns were not measured: those that "
            f"least follow the predictions. {remedy} to measure more."
        )
    return found


def dependence(run: Run, column: str, background: Any) -> pl.DataFrame:
    found = partial_dependence(run, column, read_background(run, background))
    return dependence_frame(run, found)


def explain(given: GivenRows, label: Any, background: Any) -> pl.DataFrame:
    run = given.run
    found = contributions(run, given.rows, read_background(run, background), _code(run, label))
    return contributions_frame(given, found)


def approximate(given: GivenRows, label: Any, background: Any) -> pl.DataFrame:
    run = given.run
    found = local_linear(run, given.rows, read_background(run, background), _code(run, label))
    return approximation_frame(given, found)


def what_if(
    given: GivenRows, fixed: str | Iterable[str], to: Any, count: int, background: Any
) -> pl.DataFrame:
    if not isinstance(count, numbers.Integral) or count < 1:
        raise SurefitError(f"count must be a whole number, 1 or more, not {count!r}.")
    run = given.run
    names = [fixed] if isinstance(fixed, str) else list(fixed or ())
    # A column that the model left out is fixed already, but a misspelt one must not slip by.
    left_out = {finding.column for finding in run.findings} - {c.name for c in run.columns}
    held = {column_position(run, name, "fixed") for name in names if name not in left_out}
    goal, usual = _goal(given, to), read_background(run, background)
    found = alternatives(run, given.rows, goal, held, usual, count)
    if not found.changes:
        warn(
            f"No change to {MOST_CHANGED} columns or fewer was found that alters the prediction "
            "as asked. Text is never changed; fixing fewer columns may help."
        )
    return alternatives_frame(given, found)


def _goal(given: GivenRows, to: Any) -> Goal:
    run = given.run
    outputs = run.outputs(given.rows)
    if run.decision is None:
        if not _is_number(to):
            raise SurefitError(
                f"A regression makes no decision to alter. Give `to`, the value of "
                f'"{run.target.name}" to reach. Its prediction now is {outputs[0, 0]:.6g}.'
            )
        return value_goal(outputs[0, 0], float(to))
    now = int(run.decision.decide(outputs)[0])
    wanted = None if to is None else class_code(run.target, to, "to")
    if wanted == now:
        raise SurefitError(f'This row is already predicted "{to}". Give another class as `to`.')
    return class_goal(run, now, wanted)


def _code(run: Run, label: Any) -> int | None:
    if label is not None and not run.target.classes:
        raise SurefitError("A regression has no class to explain. Leave out `label`.")
    return None if label is None else class_code(run.target, label, "label")


def _is_number(value: Any) -> bool:
    return isinstance(value, numbers.Real) and math.isfinite(value)


# From a user's new rows to their evaluation by group, and to monitoring.


def evaluate_by(
    run: Run, source: Any, column: str, reading: Mapping[str, Any], own_metric: Metric | None
) -> GroupEvaluation:
    if not isinstance(column, str):
        raise SurefitError(
            f"Groups are made by the name of one column, not by {column!r}. To cross several, add "
            "a column that joins their values."
        )
    batch, labels, caveat = read_to_score(run, source, reading, column)
    outputs = run.outputs(batch.rows.take(labels.positions))
    structure = labels.structure
    outcomes = run.outcomes(
        labels.y, outputs, labels.weight, structure.group, ordered=structure.time is not None
    )
    values = batch.extra[column].gather(labels.positions)
    found = compare_groups(run, outcomes, values, column, own_metric)
    groups = {value: qualified(risks, caveat) for value, risks in found.groups.items()}
    return dataclasses.replace(found, groups=groups)


def monitor_rows(
    run: Run, source: Any, state: str | os.PathLike[str] | None, reading: Mapping[str, Any]
) -> Monitoring:
    if state is not None and not isinstance(state, str | os.PathLike):
        raise SurefitError(f"state must be the path of a file, not {type(state).__name__}.")
    given, truth = read_to_monitor(run, source, reading)
    unseen = {
        column.name: list(given.unseen(position).values())
        for position, column in enumerate(run.columns)
        if column.pool is None
    }
    extra, name = given.batch.extra, run.framing.group
    group = _group_keys(extra[name]) if name is not None and name in extra.columns else None
    path = None if state is None else Path(state).expanduser()
    return monitor(run, given.rows, truth, path, unseen, group)


def _group_keys(names: pl.Series) -> Ints:
    """A number for each row's group, the same in every batch. Rows without a name make one."""
    texts = names.cast(pl.String).str.strip_suffix(".0").fill_null("")
    keys = {
        text: int.from_bytes(hashlib.blake2b(text.encode(), digest_size=6).digest())
        for text in texts.unique()
    }
    return np.array([keys[text] for text in texts], dtype=np.int64)
