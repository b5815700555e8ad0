"""A predictor's decisions over the plane of the two columns that move it most."""

from dataclasses import dataclass, replace

import numpy as np

from surefit._execution.trial import Dataset
from surefit._features.base import sample_of
from surefit._models.predictors import RowPredictor
from surefit._schema.columns import Rows
from surefit._utils.arrays import Floats
from surefit._utils.privacy import round_cuts, rounded_outwards

STEPS = 70
SAMPLED_ROWS = 200
MOST_TRIED_COLUMNS = 60


@dataclass(frozen=True)
class Regions:
    """`outputs[i, j]` is the prediction at `across[j]` and `up[i]`. It holds no row."""

    names: tuple[str, str]
    across: Floats
    up: Floats
    outputs: Floats


def regions_of(predictor: RowPredictor, dataset: Dataset) -> Regions | None:
    """With the other columns at their medians or commonest levels; None without two numbers."""
    sample = dataset.rows.take(sample_of(len(dataset.y), SAMPLED_ROWS))
    ranges: dict[int, Floats] = {}
    for j, column in enumerate(dataset.columns):
        if column.kind == "number" and len(ranges) < MOST_TRIED_COLUMNS:
            ends = round_cuts(np.sort(dataset.rows.values[:, j]), [0.01, 0.99])
            if len(ends) == 2 and ends[0] < ends[1]:
                ranges[j] = np.linspace(*rounded_outwards(*ends), STEPS)
    if len(ranges) < 2:
        return None
    usual, order = predictor.predict(sample), np.random.default_rng(0).permutation(len(sample))

    def sway(j: int) -> float:
        values = sample.values.copy()
        values[:, j] = values[order, j]
        return float(np.abs(predictor.predict(replace(sample, values=values)) - usual).mean())

    first, second = sorted(ranges, key=sway, reverse=True)[:2]
    grid = _typical(sample, dataset).take(np.zeros(STEPS**2, int))
    across, up = np.meshgrid(ranges[first], ranges[second])
    grid.values[:, first], grid.values[:, second] = across.ravel(), up.ravel()
    names = dataset.columns[first].name, dataset.columns[second].name
    outputs = predictor.predict(grid).reshape(STEPS, STEPS, -1)
    return Regions(names, ranges[first], ranges[second], outputs)


def _typical(sample: Rows, dataset: Dataset) -> Rows:
    values = np.full(len(dataset.columns), np.nan)
    for j, column in enumerate(dataset.columns):
        present = sample.values[~np.isnan(sample.values[:, j]), j]
        if len(present):
            levels, counts = np.unique(present, return_counts=True)
            values[j] = levels[counts.argmax()] if column.kind == "category" else np.median(present)
    texts = {name: np.array([None]) for name in sample.texts}
    blocks = {
        name: block.mean(axis=0, keepdims=True).astype(block.dtype)
        for name, block in sample.blocks.items()
    }
    return Rows(values[np.newaxis], texts, blocks)
