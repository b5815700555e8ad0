"""Explanations as `surefit explain` prints them, in words or as JSON."""

import re
import textwrap
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from surefit._evaluation.given_rows import GivenRows, read_background
from surefit._explain import queries
from surefit._explain.contributions import explained_outputs
from surefit._explain.dependence import partial_dependence
from surefit._explain.importance import USUAL_SECONDS
from surefit._explain.queries import importance_frame
from surefit._explain.thresholds import cutoffs_frame
from surefit._explain.what_if import followed_class, what_if
from surefit._record.run import Run
from surefit._utils.arrays import Floats, Ints
from surefit._utils.errors import SurefitError
from surefit._utils.formatting import (
    counted,
    finite_or_none,
    format_figure,
    number,
    percent,
    shortened,
    text_table,
)

USUAL_ROWS, MOST_COLUMNS, MOST_CLASSES = 10, 10, 6
MOST_NAME_WIDTH, MOST_VALUE_WIDTH = 40, 36
MOST_IMPORTANCES = 40
CAUTION = (
    "This describes the model, not causes: it shows what the predictions rely on, and not what "
    "would happen if a value were changed in the world."
)


@dataclass(frozen=True)
class View:
    text: str
    content: dict[str, Any]
    caution: str = CAUTION

    def __str__(self) -> str:
        return f"{self.text}\n\n{textwrap.fill(self.caution, 100)}".rstrip()

    def to_dict(self) -> dict[str, Any]:
        return self.content | ({"caution": self.caution} if self.caution else {})


def importance_view(run: Run, source: Any, metric: str | None, reading: Mapping[str, Any]) -> View:
    found = queries.importance(run, source, metric, USUAL_SECONDS, reading)
    measured = [line for line in found.table if line.importance is not None]
    largest = max((abs(line.importance or 0) for line in measured), default=0)
    lines = []
    for line in measured[:MOST_IMPORTANCES]:
        value, low, high = (
            _aligned(x or 0, largest) for x in (line.importance, line.low, line.high)
        )
        lines.append([line.column, value, f"{low} to {high}"])
    text = text_table([["column", "importance", "interval"], *lines], (1, 2), MOST_NAME_WIDTH)
    if rest := len(found.table) - len(lines):
        text += f"\nand {counted(rest, 'more column')}; --json lists all"
    content = {"metric": found.metric, "rows": found.rows, "note": found.note}
    content["importance"] = _records(importance_frame(found))
    return View(f"{text}\n\n{textwrap.fill(found.note, 100)}", content)


def dependence_view(run: Run, column: str, source: Any, reading: Mapping[str, Any]) -> View:
    found = partial_dependence(run, column, read_background(run, source, reading))
    names = [str(label) for label in run.target.classes] or [run.target.name]
    shown = np.sort(np.argsort(-np.ptp(found.outputs, axis=0))[:MOST_CLASSES])
    largest = float(np.abs(found.outputs).max())
    lines = [
        [
            shortened(label, MOST_VALUE_WIDTH),
            *(_aligned(value, largest) for value in outputs[shown]),
        ]
        for label, outputs in zip(found.labels, found.outputs, strict=True)
    ]
    header = [found.column.name, *(names[output] for output in shown)]
    table = text_table([header, *lines], range(1, len(header)), MOST_NAME_WIDTH)
    what = "probability of each class" if run.target.classes else "prediction"
    title = f'The mean {what}, were every row to have this value of "{found.column.name}"'
    if found.left_out:
        table += f"\nand {found.left_out:,} more; these are the commonest and the most extreme"
    points = [
        {"value": label, "outputs": dict(zip(names, outputs.tolist(), strict=True))}
        for label, outputs in zip(found.labels, found.outputs, strict=True)
    ]
    return View(f"{title}\n\n{table}", {"column": found.column.name, "dependence": points})


def rows_view(given: GivenRows, rows: str | None, label: str | None) -> View:
    total = len(given.rows)
    positions = _positions(rows, total) if rows else np.arange(min(total, USUAL_ROWS))
    given = given.take(positions)
    frame = queries.explain(given, label, None)
    predictions = _prediction_texts(given.run, given.run.outputs(given.rows), None)
    frame = frame.with_columns(row=pl.Series(positions).gather(frame["row"]))
    parts = [
        _row_text(part, prediction)
        for part, prediction in zip(frame.partition_by("row"), predictions, strict=False)
    ]
    if not given.run.columns:
        parts = ["The model uses no column."]
    if len(positions) < total and not rows:
        parts.append(
            f"These are the first {len(positions)} of {total:,} rows; --rows picks others."
        )
    return View("\n\n".join(parts), {"rows_given": total, "contributions": _records(frame)})


def what_if_view(
    given: GivenRows,
    rows: str | None,
    fixed: str | None,
    allow: str | None,
    to: str | None,
    margin: float | None,
) -> View:
    positions = _positions(rows or "all", len(given.rows))
    if len(positions) != 1:
        raise SurefitError("--what-if takes one row. Pick it with --rows, such as --rows 0.")
    given, run = given.take(positions), given.run
    is_one_name = fixed in [column.name for column in run.columns]
    names = [fixed] if fixed and is_one_name else [n.strip() for n in (fixed or "").split(",") if n]
    goal: Any = to
    if to is not None and not run.target.classes:
        goal = pl.Series([to]).cast(pl.Float64, strict=False)[0]
    found = what_if(given, fixed=names, allow=allow, to=goal, margin=margin)
    (now,) = _prediction_texts(run, run.outputs(given.rows), followed_class(given, goal))
    lines = [f"Row {positions[0]} is predicted {now}."]
    if run.decision and run.decision.threshold is not None:
        lines[0] += f" The threshold is {percent(run.decision.threshold)}."
    for change, *results, plausible in found[:, : -len(run.columns) or None].iter_rows():
        then = _decision_text(*results) if run.target.classes else f"{results[0]:.6g}"
        lines.append(f"It would be {then} with {change}{'' if plausible else ' (an unusual mix)'}")
    return View("\n".join(lines), {"row": int(positions[0]), "alternatives": _records(found)})


def _prediction_texts(run: Run, outputs: Floats, followed: int | None) -> list[str]:
    """With the probability of the class `followed`, or else of the one that `explain` takes."""
    if run.decision is None:
        return [f"{value:.6g}" for value in outputs[:, 0]]
    classes, stated = run.target.classes, explained_outputs(run, outputs, followed)
    return [
        _decision_text(classes[decided], row[code], classes[code])
        for decided, row, code in zip(run.decision.decide(outputs), outputs, stated, strict=True)
    ]


def _decision_text(decided: object, probability: float, of: object) -> str:
    return f'"{decided}" (probability of "{of}": {percent(probability)})'


def cutoffs_view(run: Run) -> View:
    frame = cutoffs_frame(run)
    assert run.cutoffs is not None
    formats = {"threshold": "{:.4g}".format, "cost": number, "in_use": lambda on: "in use" * on}
    lines = [
        ["" if cell is None else formats.get(name, percent)(cell) for name, cell in line.items()]
        for line in frame.iter_rows(named=True)
    ]
    table = text_table([[*frame.columns[:-1], ""], *lines], range(frame.width - 1))
    note = (
        f'"{run.target.classes[run.framing.positive]}" is predicted from the threshold up. These '
        f"figures are from cross-validation on {counted(run.cutoffs.rows, 'training row')}: they "
        "guide a choice, and are not its risk."
    )
    return View(f"{table}\n\n{textwrap.fill(note, 100)}", {"cutoffs": _records(frame)}, caution="")


def _row_text(part: pl.DataFrame, prediction: str) -> str:
    first, shares = part.row(0, named=True), part["contribution"]
    total = first["base"] + shares.sum()
    lines = [
        ("(a usual row)", "", first["base"]),
        *part.select("column", pl.col("value").fill_null("(missing)"), shares).rows()[
            :MOST_COLUMNS
        ],
    ]
    if rest := len(shares[MOST_COLUMNS:]):
        lines.append((f"({counted(rest, 'other column')})", "", shares[MOST_COLUMNS:].sum()))
    lines.append(("(this row)", "", total))
    largest = max(abs(first["contribution"]), 1e-3 * abs(total))
    cells = [
        [f"  {name}", shortened(value, MOST_VALUE_WIDTH), _aligned(share, largest)]
        for name, value, share in lines
    ]
    table = text_table([["  column", "value", "contribution"], *cells], (2,), MOST_NAME_WIDTH)
    scale = f"{first['scale']} ({'exact' if first['exact'] else 'sampled'})"
    return f"Row {first['row']}: {prediction}. Contributions to the {scale}\n{table}"


def _positions(rows: str, total: int) -> Ints:
    if rows == "all":
        return np.arange(total)
    stretches = [re.fullmatch(r"\s*(\d+)(?:-(\d+))?\s*", part) for part in rows.split(",")]
    ends = [(int(found[1]), int(found[2] or found[1])) for found in stretches if found]
    if len(ends) < len(stretches) or not all(first <= last < total for first, last in ends):
        raise SurefitError(
            f'--rows "{rows}" does not name rows of a table of {total:,}. Give numbers from 0, '
            'such as 0,5,10-19, or "all".'
        )
    return np.unique(np.concatenate([np.arange(first, last + 1) for first, last in ends]))


def _aligned(value: float, largest: float) -> str:
    """With as many decimals as give the largest figure in its table three or four digits."""
    if not 1e-6 < largest < 1e15:
        return format_figure(value)
    decimals = max(0, 2 - int(np.floor(np.log10(largest / 3))))
    return f"{round(value, decimals) + 0.0:,.{decimals}f}"


def _records(frame: pl.DataFrame) -> list[dict[str, Any]]:
    as_text = [series.cast(pl.String) if series.dtype.is_temporal() else series for series in frame]
    records = pl.DataFrame(as_text).to_dicts()
    return [{key: finite_or_none(value) for key, value in record.items()} for record in records]
