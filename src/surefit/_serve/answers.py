"""What the server says of a model and of rows, as JSON values."""

import json
from typing import Any

import numpy as np

from surefit._api.model import Model
from surefit._io.read_log import excerpt
from surefit._options.groups import ReadOptions
from surefit._parsing.words import MISSING_VALUE, tidy_text
from surefit._schema.columns import Column, Rows
from surefit._schema.new_rows import read_rows
from surefit._serve.bodies import MOST_BYTES, MOST_EXPLAINED_ROWS, MOST_ROWS, RequestRows
from surefit._serve.errors import RequestError
from surefit._utils.errors import collected_warnings
from surefit._utils.formatting import finite_or_none

LEVEL = 0.9
# Not the findings or the options, which can quote the training table and name its files.
_DESCRIBED = (
    *("task", "target", "classes", "positive", "threshold", "columns", "quantiles", "exposure"),
    *("risk", "risks", "risk_by_use", "baseline_risks", "created"),
)

Answer = dict[str, Any]


def describe(model: Model) -> Answer:
    whole = model.to_dict()
    limits = {"bytes": MOST_BYTES, "rows": MOST_ROWS, "explained_rows": MOST_EXPLAINED_ROWS}
    return {key: whole[key] for key in _DESCRIBED} | {"limits": limits}


def predict(
    model: Model, given: RequestRows, level: float = LEVEL, allow_broken: bool = False
) -> Answer:
    with collected_warnings() as warnings:
        predictions = _predictions(model, given, level, allow_broken)
    return {"predictions": predictions, "warnings": _distinct(warnings)}


def explain(
    model: Model, given: RequestRows, level: float = LEVEL, allow_broken: bool = False
) -> Answer:
    """Each row's prediction, with the parts that add up to it."""
    with collected_warnings() as warnings:
        rows: list[Answer] = [
            prediction | {"contributions": []}
            for prediction in _predictions(model, given, level, allow_broken)
        ]
        can_explain = rows and model.columns
        parts = model.explain(given.table(), **given.reading).to_dicts() if can_explain else []
    for part in parts:
        part = {key: finite_or_none(value) for key, value in part.items()}
        row = rows[part["row"]]
        row |= {key: part[key] for key in ("base", "scale", "exact")}
        row["contributions"].append({key: part[key] for key in ("column", "value", "contribution")})
    return {"explanations": rows, "warnings": _distinct(warnings)}


def label_key(label: Any) -> str:
    """A label as a key of a JSON object, which must be text."""
    return label if isinstance(label, str) else json.dumps(label)


def _predictions(
    model: Model, given: RequestRows, level: float, allow_broken: bool
) -> list[Answer]:
    if not given.records:
        return []
    rows = _read(model, given)
    model._expected.check(rows, allow_broken)
    outputs, quantiles = model._outputs_and_quantiles(rows)
    if model.classes is None:
        figures = np.column_stack([outputs[:, 0], model._intervals(rows, outputs, level)])
        levels = [label_key(each) for each in model.quantiles or ()]
        return [
            _named(["prediction", "low", "high"], row)
            | ({"quantiles": _named(levels, own)} if levels else {})
            for row, own in zip(figures.tolist(), quantiles.tolist(), strict=True)
        ]
    keys = [label_key(label) for label in model.classes]
    return [
        {"prediction": label, "probabilities": _named(keys, row)}
        for label, row in zip(model._predictions(outputs).tolist(), outputs.tolist(), strict=True)
    ]


def _named(names: list[str], figures: list[float]) -> Answer:
    return dict(zip(names, map(finite_or_none, figures), strict=True))


def _read(model: Model, given: RequestRows) -> Rows:
    """The reader takes a cell that it cannot read as missing. Here that is the client's fault."""
    columns = model._run.columns
    if not columns:
        return Rows(np.empty((len(given.records), 0)))
    rows = read_rows(given.table(), columns, ReadOptions(**given.reading), every_row=True).rows
    is_parsed = np.array([column.kind in ("number", "date") for column in columns])
    for row, position in np.argwhere(~np.isfinite(rows.values) & is_parsed).tolist():
        column = columns[position]
        cell = given.records[row][column.name]
        if not _is_missing(cell, column):
            wanted = "a finite number" if column.kind == "number" else "a date, such as 2024-01-31"
            raise RequestError(
                f'Row {row + 1:,}: "{column.name}" must be {wanted}, not "{excerpt(cell)}". '
                "Correct it, or leave it empty if it is unknown.",
                row=row + 1,
                column=column.name,
            )
    return rows


def _is_missing(cell: Any, column: Column) -> bool:
    if cell is None or cell != cell:
        return True
    text, own = tidy_text(str(cell)), column.spelling.missing
    return not text or bool({text, text.removesuffix(".0")} & set(own or MISSING_VALUE))


def _distinct(warnings: list[str]) -> list[str]:
    """Each once, and without the reader's name for the rows, which a client never gave."""
    plain = (text.removeprefix("the table: ").removeprefix("the file: ") for text in warnings)
    return list(dict.fromkeys(plain))
