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
from surefit._explain.dependence import partial_dependence
from surefit._explain.queries import importance_frame
from surefit._explain.wording import CAUTION, figures_table, prediction_texts
from surefit._record.run import Run
from surefit._utils.arrays import Ints
from surefit._utils.errors import SurefitError
from surefit._utils.formatting import counted, finite_or_none, format_figure

USUAL_ROWS, MOST_COLUMNS, MOST_CLASSES, MOST_VALUE_WIDTH = 10, 10, 6, 36
MOST_IMPORTANCES = 40


@dataclass(frozen=True)
class View:
    text: str
    content: dict[str, Any]

    def __str__(self) -> str:
        return f"{self.text}\n\n{textwrap.fill(CAUTION, 100)}"

    def to_dict(self) -> dict[str, Any]:
        return {**self.content, "caution": CAUTION}


def importance_view(run: Run, source: Any, reading: Mapping[str, Any]) -> View:
    found = queries.importance(run, source, 10, reading)
    measured = [line for line in found.table if line.importance is not None]
    largest = max((abs(line.importance or 0) for line in measured), default=0)
    lines = []
    for line in measured[:MOST_IMPORTANCES]:
        value, low, high = (
            _aligned(x or 0, largest) for x in (line.importance, line.low, line.high)
        )
        lines.append([line.column, value, f"{low} to {high}"])
    text = figures_table(["column", "importance", "interval"], lines)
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
        [_cut(label), *(_aligned(value, largest) for value in outputs[shown])]
        for label, outputs in zip(found.labels, found.outputs, strict=True)
    ]
    table = figures_table([found.column.name, *(names[output] for output in shown)], lines)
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
    predictions = prediction_texts(given.run, given.run.outputs(given.rows))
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


def what_if_view(given: GivenRows, rows: str | None, fixed: str | None, to: str | None) -> View:
    positions = _positions(rows or "all", len(given.rows))
    if len(positions) != 1:
        raise SurefitError("--what-if takes one row. Pick it with --rows, such as --rows 0.")
    given, run = given.take(positions), given.run
    is_one_name = fixed in [column.name for column in run.columns]
    names = [fixed] if fixed and is_one_name else [n.strip() for n in (fixed or "").split(",") if n]
    goal: Any = to
    if to is not None and not run.target.classes:
        goal = pl.Series([to]).cast(pl.Float64, strict=False)[0]
    found = queries.what_if(given, names, goal, 3, None)
    (now,) = prediction_texts(run, run.outputs(given.rows))
    lines = [f"Row {positions[0]} is predicted {now}."]
    for (change, *results), plausible in zip(
        found.iter_rows(), found[:, -len(run.columns) - 1], strict=True
    ):
        then = '"{}" ({:.0%})'.format(*results) if run.target.classes else f"{results[0]:.6g}"
        lines.append(f"It would be {then} with {change}{'' if plausible else ' (an unusual mix)'}")
    return View("\n".join(lines), {"row": int(positions[0]), "alternatives": _records(found)})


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
    cells = [[f"  {name}", _cut(value), _aligned(share, largest)] for name, value, share in lines]
    table = figures_table(["  column", "value", "contribution"], cells, left=2)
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


def _cut(text: str) -> str:
    return text if len(text) <= MOST_VALUE_WIDTH else f"{text[: MOST_VALUE_WIDTH - 3]}..."


def _records(frame: pl.DataFrame) -> list[dict[str, Any]]:
    as_text = [series.cast(pl.String) if series.dtype.is_temporal() else series for series in frame]
    records = pl.DataFrame(as_text).to_dicts()
    return [{key: finite_or_none(value) for key, value in record.items()} for record in records]
