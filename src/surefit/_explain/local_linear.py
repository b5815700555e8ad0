"""A linear model of the predictions near one row."""

from dataclasses import dataclass

import numpy as np

from surefit._explain.background import usual_rows
from surefit._explain.contributions import explained_outputs, output_name
from surefit._explain.probing import Probe
from surefit._record.run import Run
from surefit._schema.columns import Rows
from surefit._utils.arrays import Bools, Floats

# How far a number is moved, in standard deviations of its column; and how many columns at a time.
REACH, MOVED_COLUMNS = 0.5, 4
FEWEST_ROWS, MOST_ROWS = 300, 3_000


@dataclass(frozen=True)
class Approximation:
    """By column: where `by_unit`, the slope per unit or day; elsewhere the worth of this row's
    value over the column's other values. `effects` are the changes for a typical move."""

    slopes: Floats
    by_unit: Bools
    effects: Floats
    prediction: float
    # The share of the predictions' variation near the row that the linear model accounts for.
    r2: float
    scale: str


def local_linear(
    run: Run, row: Rows, usual: Rows | None = None, label: int | None = None, seconds: float = 1.0
) -> Approximation:
    """Fits to copies of the row in which a few columns take nearby values that really occur."""
    probe, rng = Probe.of(run), np.random.default_rng(0)
    row, usual = probe.prepare(row), probe.prepare(usual_rows(run, usual))
    outputs = run.predictor.predict(row)
    output = int(explained_outputs(run, outputs, label)[0])
    width = len(run.columns)
    count = int(np.clip(max(probe.affordable_rows(seconds), 5 * width), FEWEST_ROWS, MOST_ROWS))
    share = min(0.5, max(MOVED_COLUMNS / max(width, 1), 30 / count))

    nearby, moves = row.take(np.zeros(count, dtype=int)), np.zeros((count, width))
    by_unit, sizes = np.zeros(width, dtype=bool), np.ones(width)
    for position in range(width):
        distances, closeness, by_unit[position] = _neighbourhood(probe, row, usual, position)
        if not closeness.any():
            continue
        moved = np.flatnonzero(rng.random(count) < share)
        donors = rng.choice(len(usual), len(moved), p=closeness / closeness.sum())
        probe.copy_column(position, usual, donors, nearby, moved)
        sizes[position] = np.sqrt(np.average(distances**2, weights=closeness))
        moves[moved, position] = distances[donors] / sizes[position]

    predicted = [run.predictor.predict(nearby.take(part)) for part in probe.batches(count)]
    changes = np.concatenate(predicted)[:, output] - outputs[0, output]
    centred, changes = moves - moves.mean(axis=0), changes - changes.mean()
    effects = np.linalg.solve(centred.T @ centred + 1e-6 * np.eye(width), centred.T @ changes)
    unexplained = np.sum((changes - centred @ effects) ** 2) / (changes @ changes or 1.0)
    return Approximation(
        effects / sizes,
        by_unit,
        effects,
        float(outputs[0, output]),
        float(1 - unexplained),
        output_name(run, output),
    )


def _neighbourhood(
    probe: Probe, row: Rows, usual: Rows, position: int
) -> tuple[Floats, Floats, bool]:
    """Each usual value's distance from the row's and its chance of a draw; whether in units."""
    column, own = probe.columns[position], row.values[0, position]
    values = usual.values[:, position]
    if column.name in row.texts:
        differs = usual.texts[column.name] != row.texts[column.name][0]
    elif not abs(own) < 1e150 or column.kind == "category":
        differs = ~np.isnan(values) & (values != own)
    else:
        # Values too large to square are as good as infinite, and are not drawn.
        usable = np.abs(values) < 1e150
        distances = np.where(usable, values, own) - own
        others = distances != 0
        if not others.any():
            return distances, distances, True
        # An outlying row, or one of two values, must still reach the nearest that there are.
        reach = max(REACH * values[usable].std(), np.abs(distances[others]).min())
        return distances, others * np.exp(-0.5 * (distances / reach) ** 2), True
    return -1.0 * differs, 1.0 * differs, False
