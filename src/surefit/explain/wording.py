"""The sentences and tables that explanations share."""

from collections.abc import Sequence

import numpy as np

from surefit.phrasing import text_table
from surefit.predictors.tree_rules import date_text
from surefit.tables.columns import Column
from surefit.tables.rows import Rows

CAUTION = (
    "This describes the model, not causes: it shows what the predictions rely on, and not what "
    "would happen if a value were changed in the world."
)
MOST_CELL_WIDTH = 40


def value_text(column: Column, value: float) -> str | None:
    """A number, date or level as the user would write it; None if it is missing."""
    if np.isnan(value):
        return None
    if column.kind == "category":
        return column.levels[int(value)] if value >= 0 else "(a level not seen in training)"
    # Beyond this a count of days is no date that a calendar can show.
    return date_text(value) if column.kind == "date" and abs(value) < 1e7 else f"{value:.15g}"


def cell_texts(columns: Sequence[Column], rows: Rows, position: int) -> list[str | None]:
    column = columns[position]
    if column.name in rows.texts:
        return list(rows.texts[column.name])
    return [value_text(column, value) for value in rows.values[:, position].tolist()]


def figures_table(header: Sequence[str], lines: Sequence[Sequence[str]], left: int = 1) -> str:
    return text_table([header, *lines], left, MOST_CELL_WIDTH)
