"""Explanations as polars frames."""

import dataclasses

import numpy as np
import polars as pl

from surefit.api.given_rows import GivenRows
from surefit.explain.contributions import Contributions
from surefit.explain.dependence import Dependence
from surefit.explain.local import Approximation
from surefit.explain.what_if import Alternatives
from surefit.explain.wording import value_text
from surefit.record.importance import Importance
from surefit.record.run import Run
from surefit.tables.encoding import to_frame
from surefit.tables.rows import Rows
from surefit.tables.targets import labels_of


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
