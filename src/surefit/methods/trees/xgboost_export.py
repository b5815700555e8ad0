"""An XGBoost model in the one format that surefit predicts from.

So a saved model needs no XGBoost, is checked as every booster is, and predicts one row quickly.
"""

import json
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import numpy as np

from surefit.arrays import Bools, Matrix
from surefit.features.recipe import Feature
from surefit.methods.training import FoldData
from surefit.methods.trees.boosters import BoostingObjective
from surefit.predictors.booster_export import tree_lines
from surefit.predictors.booster_text import write_model
from surefit.predictors.splits import single_precision

# Explanations weigh a tree's leaves by whole numbers that add up to about this.
TOTAL_COUNT = 10_000
BEYOND_ALL = 1e300


def xgboost_bytes(booster: Any, objective: BoostingObjective, data: FoldData) -> bytes:
    trees = json.loads(booster.save_raw("json"))["learner"]["gradient_booster"]["model"]["trees"]
    offsets = np.zeros(len(trees))
    offsets[: len(objective.start)] = objective.center + objective.scale * objective.start
    cut = _cutter(data.x)
    lines = (
        _lines(tree, offset, objective.scale, data.features, cut)
        for tree, offset in zip(trees, offsets, strict=True)
    )
    return write_model(lines, len(objective.start), len(data.features))


def _cutter(x: Matrix) -> Callable[[int, float], float]:
    """From a feature and XGBoost's threshold to one that parts the training rows in the same way.

    XGBoost's own is some row's exact value, or twice the least or the greatest.
    """
    values = [np.unique(column[~np.isnan(column)]) for column in single_precision(x).T]

    @cache
    def cut(feature: int, threshold: float) -> float:
        known = values[feature]
        below = int(np.searchsorted(known, np.float32(threshold)))
        if 0 < below < len(known):
            return (float(known[below - 1]) + float(known[below])) / 2
        # The split only parts present values from missing ones.
        return BEYOND_ALL if below else -BEYOND_ALL

    return cut


def _lines(
    tree: dict[str, Any],
    offset: float,
    scale: float,
    features: Sequence[Feature],
    cut: Callable[[int, float], float],
) -> dict[str, str]:
    children = np.array([tree["left_children"], tree["right_children"]]).T
    is_split = children[:, 0] >= 0
    renumbered = np.where(is_split, np.cumsum(is_split) - 1, -np.cumsum(~is_split, dtype=np.int64))
    missing_left = np.array(tree["default_left"], dtype=bool)
    # A leaf's value stands where a split's threshold does.
    numbers = np.array(tree["split_conditions"], dtype=np.float32)

    left_levels: dict[int, Bools] = {}
    stretches = (tree[f"categories_{part}"] for part in ("nodes", "segments", "sizes"))
    for node, first, size in zip(*stretches, strict=True):
        listed = np.zeros(len(features[tree["split_indices"][node]].levels), dtype=bool)
        listed[tree["categories"][first : first + size]] = True
        # XGBoost sends the listed levels right; in this format missing values must go right.
        left_levels[renumbered[node]] = listed if missing_left[node] else ~listed
        if missing_left[node]:
            children[node] = children[node, ::-1].copy()

    cover = np.array(tree["sum_hessian"])[~is_split]
    counts = np.ceil(TOTAL_COUNT * (cover + 1e-30) / (cover + 1e-30).sum()).astype(int)
    asked = np.array(tree["split_indices"])[is_split]
    return tree_lines(
        asked,
        np.array(list(map(cut, asked.tolist(), numbers[is_split].tolist()))),
        missing_left[is_split],
        renumbered[children[is_split]],
        offset + scale * numbers[~is_split].astype(float),
        counts,
        left_levels,
    )
