"""From a user's arguments to the explanations, and back to frames."""

import math
import numbers
from collections.abc import Iterable, Mapping
from typing import Any

import polars as pl

from surefit.api import insight_frames as frames
from surefit.api.given_rows import GivenRows, read_background, read_with_labels
from surefit.errors import SurefitError, warn
from surefit.explain.contributions import contributions
from surefit.explain.dependence import column_position, partial_dependence
from surefit.explain.importance import permutation_importance
from surefit.explain.local import local_linear
from surefit.explain.what_if import MOST_CHANGED, Goal, alternatives, class_goal, value_goal
from surefit.record.importance import Importance
from surefit.record.run import RowSample, Run
from surefit.tables.targets import class_code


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
    return frames.dependence_frame(run, found)


def explain(given: GivenRows, label: Any, background: Any) -> pl.DataFrame:
    run = given.run
    found = contributions(run, given.rows, read_background(run, background), _code(run, label))
    return frames.contributions_frame(given, found)


def approximate(given: GivenRows, label: Any, background: Any) -> pl.DataFrame:
    run = given.run
    found = local_linear(run, given.rows, read_background(run, background), _code(run, label))
    return frames.approximation_frame(given, found)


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
    return frames.alternatives_frame(given, found)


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
