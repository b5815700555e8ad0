"""How much each column matters, as measured on labelled rows."""

from surefit.codec import storable


@storable("column_importance", eq=True)
class ColumnImportance:
    """How much the metric worsens, with an interval. All None if the column was not measured."""

    column: str
    importance: float | None
    low: float | None
    high: float | None


@storable("importance", eq=True)
class Importance:
    # Most important first.
    table: tuple[ColumnImportance, ...]
    # The metric's label.
    metric: str
    rows: int
    # What the figures are, and what they were measured on.
    note: str
    # Why the rows may mislead, where they may. The note says it too.
    doubt: str = ""
