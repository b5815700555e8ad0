"""A score of how odd a row is, and its calibration."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from surefit._checks.statistics import is_kind
from surefit._features.categories import FIRST_LEVEL
from surefit._features.reduction import principal_axes
from surefit._models.unsupervised.predictors import (
    Novelty,
    Oddness,
    coarse,
    kinds_of_value,
    whiten,
)
from surefit._models.unsupervised.solvers.space import FARTHEST, centres_of, fit_space
from surefit._schema.columns import Column, Rows
from surefit._utils.privacy import FEWEST_SHARING

MOST_CENTRES = 500
# Rows to a centre. With fewer, a handful of odd rows would often have a centre of their own.
ROWS_PER_CENTRE = 10
MOST_AXES = 30
# Added to the variance in every direction, so that columns that agree exactly do not rule.
LEAST_VARIANCE = 0.1


def fit_novelty(
    columns: Sequence[Column], shaping: Rows, calibrating: Rows, most_cells: int
) -> Novelty | None:
    """Centres and axes take about `most_cells` numbers. None if no column gives a distance."""
    transform = fit_space(columns, shaping, robust=True)
    if not transform.features[0].sources or len(shaping) < FEWEST_SHARING:
        return None
    x = np.clip(transform.apply(shaping), -FARTHEST, FARTHEST)
    centred, width = x - x.mean(axis=0), x.shape[1]
    room, enough = max(most_cells // width, 4), max(len(x) // ROWS_PER_CENTRE, 1)
    axes = principal_axes(centred, min(MOST_AXES, room // 4, enough, width - 1))
    axes = axes.astype(np.float32)
    variances = (centred @ axes).var(axis=0)
    rest = max(centred.var(axis=0).sum() - variances.sum(), 0) / (width - len(variances))
    noise = float(np.sqrt(rest + LEAST_VARIANCE))
    shrinkage = np.maximum(1 - noise / np.sqrt(variances + LEAST_VARIANCE), 0)
    placed = whiten(transform.apply(shaping), axes, shrinkage, noise)
    centres, _ = centres_of(placed, min(MOST_CENTRES, room, enough))

    is_category = is_kind(columns, "category")
    sizes = [FIRST_LEVEL + max(len(column.levels), 1) for column in columns]
    slots = kinds_of_value(shaping, is_category).T
    counts = [np.bincount(own, minlength=size) for own, size in zip(slots, sizes, strict=True)]
    # A value that was never met counts as half a row.
    surprises = np.concatenate([2 * np.log(own.max() / np.maximum(own, 0.5)) for own in counts])
    starts = np.cumsum([0, *sizes[:-1]])
    oddness = Oddness(
        transform, axes, shrinkage, noise, coarse(centres), is_category, starts, coarse(surprises)
    )
    # Scoring on a copy leaves nothing cached in the model.
    return Novelty(oddness, np.sort(coarse(replace(oddness).score(calibrating))))
