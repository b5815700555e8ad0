"""From the arguments of `what_if` to a search for counterfactuals, and from those to a frame."""

import math
import numbers
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import polars as pl

from surefit._evaluation.given_rows import GivenRows, read_background
from surefit._explain import counterfactuals
from surefit._explain.counterfactuals import FIXED, MOST_CHANGED, Allowed, Alternatives, Goal
from surefit._explain.dependence import column_position
from surefit._explain.queries import is_number
from surefit._options.fields import mapping
from surefit._parsing.lists import joined_tags
from surefit._record.run import Run
from surefit._schema.columns import Column, cell_texts
from surefit._schema.encoding import to_frame
from surefit._schema.targets import class_code, labels_of
from surefit._utils.errors import SurefitError, did_you_mean, warn

# Of the threshold's distance from the nearer of 0 and 1.
USUAL_MARGIN = 0.1


def what_if(
    given: GivenRows,
    *,
    fixed: str | Iterable[str] = (),
    allow: Mapping[str, Any] | str | None = None,
    to: Any = None,
    margin: float | None = None,
    count: int = 3,
    background: Any = None,
) -> pl.DataFrame:
    if not isinstance(count, numbers.Integral) or count < 1:
        raise SurefitError(f"count must be a whole number, 1 or more, not {count!r}.")
    run, allowed, goal = given.run, _allowed(given, fixed, allow), _goal(given, to, margin)
    usual = read_background(run, background)
    found = counterfactuals.alternatives(run, given.rows, goal, allowed, usual, count)
    if not found.changes:
        warn(
            f"No change to {MOST_CHANGED} columns or fewer was found that alters the prediction "
            "as asked. Text is never changed; allowing more changes, or a smaller margin, may help."
        )
    return _frame(given, found, followed_class(given, to))


def followed_class(given: GivenRows, to: Any) -> int:
    """Whose probability is stated: the positive class of two; else `to`, or the row's own."""
    run = given.run
    if run.decision is None or len(run.target.classes) == 2:
        return run.framing.positive
    if to is not None:
        return class_code(run.target, to, "to")
    return int(run.decision.decide(run.outputs(given.rows))[0])


def _goal(given: GivenRows, to: Any, margin: float | None) -> Goal:
    run = given.run
    if margin is not None and not (
        is_number(margin) and 0 <= margin < (1 if run.decision else math.inf)
    ):
        kind = "a probability" if run.decision else "a distance, 0 or more"
        raise SurefitError(f"margin must be {kind}, such as 0.02, not {margin!r}.")
    outputs = run.outputs(given.rows)
    if run.decision is None:
        if not is_number(to):
            raise SurefitError(
                f"A regression makes no decision to alter. Give `to`, the value of "
                f'"{run.target.name}" to reach. Its prediction now is {outputs[0, 0]:.6g}.'
            )
        return counterfactuals.value_goal(outputs[0, 0], float(to), margin or 0.0)
    now = int(run.decision.decide(outputs)[0])
    wanted = None if to is None else class_code(run.target, to, "to")
    if wanted == now:
        raise SurefitError(f'This row is already predicted "{to}". Give another class as `to`.')
    if margin is None:
        threshold = run.decision.threshold or 0.5
        margin = USUAL_MARGIN * min(threshold, 1 - threshold)
    return counterfactuals.class_goal(run.decision, now, wanted, margin)


def _allowed(given: GivenRows, fixed: str | Iterable[str], allow: Any) -> dict[int, Allowed]:
    run = given.run
    try:
        rules = {} if allow is None else mapping(allow)
    except ValueError as error:
        raise SurefitError(f"allow cannot be {allow!r}. {error}") from None
    # A column that the model left out is fixed already, but a misspelt one must not slip by.
    left_out = {finding.column for finding in run.findings} - {c.name for c in run.columns}
    allowed = {}
    for name in (name for name in rules if name not in left_out):
        i = column_position(run, name, "allow")
        allowed[i] = _rule(run.columns[i], given.rows.values[0, i], rules[name])
    names = [fixed] if isinstance(fixed, str) else fixed or ()
    return allowed | {column_position(run, n, "fixed"): FIXED for n in names if n not in left_out}


def _rule(column: Column, own: float, rule: Any) -> Allowed:
    listed = rule if isinstance(rule, list | tuple | set) else [rule]
    if column.kind == "category":
        return Allowed(codes=tuple(_level_code(column, level) for level in listed))
    if column.kind == "tags":
        return Allowed(tags=tuple(filter(None, joined_tags(listed, "").split("|"))))
    if column.kind not in ("number", "date"):
        raise SurefitError(
            f'"{column.name}" is never changed, being {column.kind}. Leave it out of allow.'
        )
    if isinstance(rule, str) and rule in ("up", "down"):
        return Allowed(low=own) if rule == "up" else Allowed(high=own)
    try:
        ends = zip(() if isinstance(rule, str) else rule, (-math.inf, math.inf), strict=True)
        low, high = (open_end if end is None else _as_value(column, end) for end, open_end in ends)
    except (TypeError, ValueError):
        low = high = math.nan
    if not low <= high:
        raise SurefitError(
            f'allow cannot be {rule!r} for the {column.kind} "{column.name}". Give "up", "down", '
            "or the least and the greatest value, with None for an open end."
        )
    return Allowed(low, high)


def _level_code(column: Column, level: Any) -> int:
    code = column.lookup.find(level)
    if code is None:
        raise SurefitError(
            f'"{level}" (allow) is not a level of "{column.name}" that the model knows. '
            f"{did_you_mean(level, column.levels)}"
        )
    return code


def _as_value(column: Column, end: Any) -> float:
    if column.kind == "date":
        return float(
            (np.datetime64(str(end)) - np.datetime64("1970-01-01")) / np.timedelta64(1, "D")
        )
    return float(end)


def _frame(given: GivenRows, found: Alternatives, followed: int) -> pl.DataFrame:
    """The changed rows in the model's columns, so that they can be predicted as they stand."""
    run, before = given.run, [texts[0] for texts in given.texts()]

    def words(number: int, position: int) -> str:
        after = cell_texts(run.columns, found.rows, position)[number] or "none"
        return f"{run.columns[position].name}: {before[position] or 'missing'} -> {after}"

    changes = ["; ".join(words(n, i) for i in change) for n, change in enumerate(found.changes)]
    results = [pl.Series("change", changes, dtype=pl.String), *_predictions(run, found, followed)]
    results.append(pl.Series("plausible", found.plausible, dtype=pl.Boolean))
    rows = to_frame(found.rows, run.columns)
    for position, column in enumerate(run.columns):
        if given.unseen(position):
            cells = rows[column.name]
            is_own = pl.Series(
                [position not in change for change in found.changes], dtype=pl.Boolean
            )
            rows = rows.with_columns(cells.set(is_own, before[position]))
    # The user's own columns keep their names.
    for number, series in enumerate(results):
        while results[number].name in rows.columns:
            results[number] = series.alias(f"{results[number].name}_")
    return pl.DataFrame([*results, *rows])


def _predictions(run: Run, found: Alternatives, followed: int) -> list[pl.Series]:
    if run.decision is None:
        return [pl.Series("prediction", found.outputs[:, 0])]
    labels = pl.Series(labels_of(run.target, np.arange(len(run.target.classes))).tolist())
    return [
        labels.gather(run.decision.decide(found.outputs)).alias("prediction"),
        pl.Series("probability", found.outputs[:, followed]),
        labels.gather(np.full(len(found.outputs), followed)).alias("probability_of"),
    ]
