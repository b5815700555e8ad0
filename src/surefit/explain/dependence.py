"""Partial dependence: the mean prediction when every row is given the same value of one column."""

from dataclasses import dataclass

import numpy as np

from surefit.arrays import Floats
from surefit.errors import SurefitError
from surefit.explain.background import representatives, typical_values, usual_rows
from surefit.explain.probing import Probe
from surefit.explain.wording import value_text
from surefit.record.run import Run
from surefit.tables.columns import Column
from surefit.tables.loading import find_column
from surefit.tables.rows import Rows

FEWEST_ROWS, MOST_ROWS = 20, 400


@dataclass(frozen=True)
class Dependence:
    column: Column
    # Numbers or days since 1970, rising; level codes, commonest first; NaN for text and images.
    values: Floats
    labels: tuple[str, ...]
    # (values, outputs).
    outputs: Floats


def partial_dependence(
    run: Run, name: str, rows: Rows | None = None, *, seconds: float = 2.0, points: int = 20
) -> Dependence:
    """At up to `points` values that occur in `rows`. `seconds` is a rough cap on the work."""
    position = column_position(run, name, "partial dependence")
    column, probe = run.columns[position], Probe.of(run)
    usual = probe.prepare(usual_rows(run, rows))
    if column.name in usual.texts:
        texts = usual.texts[column.name].tolist()
        labels = [text for text in dict.fromkeys(texts) if text is not None][:points]
        donors = usual.take(np.array([texts.index(text) for text in labels], dtype=int))
    else:
        values = typical_values(column, usual.values[:, position], points)
        labels = [str(value_text(column, value)) for value in values.tolist()]
        donors = usual.take(np.zeros(len(values), dtype=int))
        donors.values[:, position] = values
    if not labels:
        raise SurefitError(
            f'There is no value of "{column.name}" to try. Give rows that have some.'
        )

    count = int(np.clip(probe.affordable_rows(seconds) / len(labels), FEWEST_ROWS, MOST_ROWS))
    usual = representatives(probe, usual, count)
    other, own = np.divmod(np.arange(len(labels) * len(usual)), len(usual))
    swapped = np.arange(len(run.columns)) == position
    outputs = [
        run.predictor.predict(probe.mixed(usual, own[part], donors, other[part], swapped))
        for part in probe.batches(len(own))
    ]
    means = np.concatenate(outputs).reshape(len(labels), len(usual), -1).mean(axis=1)
    return Dependence(column, donors.values[:, position], tuple(labels), means)


def column_position(run: Run, name: str, purpose: str) -> int:
    names = [column.name for column in run.columns]
    return names.index(find_column(name, names, purpose))
