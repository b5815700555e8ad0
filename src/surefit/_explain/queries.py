"""From a user's arguments to explanations, evaluation by group and monitoring."""

import dataclasses
import hashlib
import math
import numbers
import os
from collections.abc import Mapping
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
from surefit._evaluation.labelled import Labels
from surefit._evaluation.overlap import qualified
from surefit._explain.contributions import contributions
from surefit._explain.dependence import partial_dependence
from surefit._explain.fairness import GroupEvaluation, compare_groups
from surefit._explain.importance import Evidence, permutation_importance
from surefit._explain.local_linear import local_linear
from surefit._explain.monitoring import monitor
from surefit._explain.monitoring_result import Monitoring
from surefit._record.run import Importance, RowSample, Run
from surefit._schema.columns import Rows
from surefit._schema.encoding import to_frame
from surefit._schema.new_rows import Batch
from surefit._schema.targets import class_code
from surefit._utils.arrays import Ints
from surefit._utils.errors import SurefitError, warn
from surefit.stats._metrics import Metric, get_metric
from surefit.stats._outcomes import NEW_GROUPS


def importance_frame(found: Importance) -> pl.DataFrame:
    schema = {"column": pl.String, "importance": pl.Float64, "low": pl.Float64, "high": pl.Float64}
    return pl.DataFrame([dataclasses.astuple(line) for line in found.table], schema, orient="row")


def dependence(run: Run, name: str, background: Any) -> pl.DataFrame:
    found = partial_dependence(run, name, read_background(run, background))
    column = found.column
    values = pl.Series(found.labels, dtype=pl.String)
    if column.kind in ("number", "date"):
        values = to_frame(Rows(found.values[:, np.newaxis]), [column]).to_series()
    names = [f"proba_{label}" for label in run.target.classes] or ["prediction"]
    return pl.DataFrame({"value": values, **dict(zip(names, found.outputs.T, strict=True))})


def explain(given: GivenRows, label: Any, background: Any) -> pl.DataFrame:
    run = given.run
    found = contributions(run, given.rows, read_background(run, background), _code(run, label))
    rows, width = found.shares.shape
    row = np.repeat(np.arange(rows), width)
    position = np.argsort(-np.abs(found.shares), axis=1, kind="stable").ravel()
    cells = pl.Series([text for column in given.texts() for text in column], dtype=pl.String)
    return pl.DataFrame(
        {
            "row": row,
            "column": _names(run).gather(position),
            "value": cells.gather(position * rows + row),
            "contribution": found.shares[row, position] + 0.0,
            "base": found.base[row],
            "scale": pl.Series(found.scales, dtype=pl.String).gather(row),
            "exact": np.full(len(row), found.exact),
        }
    )


def approximate(given: GivenRows, label: Any, background: Any) -> pl.DataFrame:
    run = given.run
    found = local_linear(run, given.rows, read_background(run, background), _code(run, label))
    units = [
        "this value" if not by_unit else "day" if column.kind == "date" else "unit"
        for column, by_unit in zip(run.columns, found.by_unit, strict=True)
    ]
    frame = pl.DataFrame(
        {
            "column": _names(run),
            "value": pl.Series([texts[0] for texts in given.texts()], dtype=pl.String),
            "slope": found.slopes,
            "per": pl.Series(units, dtype=pl.String),
        }
    )
    return frame[np.argsort(-np.abs(found.effects), kind="stable")].with_columns(
        prediction=pl.lit(found.prediction), scale=pl.lit(found.scale), r2=pl.lit(found.r2)
    )


def _names(run: Run) -> pl.Series:
    return pl.Series([column.name for column in run.columns], dtype=pl.String)


def given_evidence(batch: Batch, labels: Labels) -> Evidence:
    sample = RowSample(batch.rows.take(labels.positions), labels.y, labels.weight)
    return Evidence(sample, "given row", labels.structure.group)


def importance(
    run: Run, source: Any, metric: str | None, seconds: float, reading: Mapping[str, Any]
) -> Importance:
    if not is_number(seconds) or seconds <= 0:
        raise SurefitError(f"seconds must be a positive number, not {seconds!r}.")
    asked = None if metric is None else get_metric(metric)
    if asked and asked.name == run.metric().name:
        # The model's own has its parameter.
        asked = run.metric()
    given = None if source is None else given_evidence(*read_with_labels(run, source, reading))
    found = permutation_importance(run, given, asked, seconds)
    if found.doubt:
        warn(f"{found.doubt} Give labelled rows that it has not seen.")
    if unmeasured := sum(line.importance is None for line in found.table):
        remedy = "Give labelled rows" if source is None and run.importance else "Raise `seconds`"
        warn(
            f"{unmeasured:,} of the {len(found.table):,} columns were not measured: those that "
            f"least follow the predictions. {remedy} to measure more."
        )
    return found


def _code(run: Run, label: Any) -> int | None:
    if label is not None and not run.target.classes:
        raise SurefitError("A regression has no class to explain. Leave out `label`.")
    return None if label is None else class_code(run.target, label, "label")


def is_number(value: Any) -> bool:
    return isinstance(value, numbers.Real) and math.isfinite(value)


def evaluate_by(
    run: Run, source: Any, column: str, reading: Mapping[str, Any], own_metric: Metric | None
) -> GroupEvaluation:
    if not isinstance(column, str):
        raise SurefitError(
            f"Groups are made by the name of one column, not by {column!r}. To cross several, add "
            "a column that joins their values."
        )
    batch, labels, caveat = read_to_score(run, source, reading, column)
    found = risks_by_group(run, batch, labels, column, own_metric)
    groups = {value: qualified(risks, caveat) for value, risks in found.groups.items()}
    return dataclasses.replace(found, groups=groups)


def risks_by_group(
    run: Run,
    batch: Batch,
    labels: Labels,
    column: str,
    own_metric: Metric | None = None,
    rounded: bool = False,
) -> GroupEvaluation:
    outputs, structure = run.outputs(batch.rows.take(labels.positions)), labels.structure
    outcomes = run.outcomes(
        labels.y, outputs, labels.weight, structure.group, ordered=structure.time is not None
    )
    values = batch.extra[column].gather(labels.positions)
    return compare_groups(run, outcomes, values, column, own_metric, rounded=rounded)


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
    extra, name = given.batch.extra, run.column_for(NEW_GROUPS)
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
