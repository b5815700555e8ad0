"""An XGBoost model in the one format that surefit predicts from.

So a saved model needs no XGBoost, is checked as every booster is, and predicts one row quickly.
"""

import json
from collections.abc import Sequence
from typing import Any

import numpy as np

from surefit.arrays import Bools
from surefit.features.recipe import Feature
from surefit.methods.trees.boosters import Objective
from surefit.predictors.booster_export import between_singles, tree_lines
from surefit.predictors.booster_text import write_model

# Explanations weigh a tree's leaves by whole numbers that add up to about this.
TOTAL_COUNT = 10_000


def xgboost_bytes(booster: Any, objective: Objective, features: Sequence[Feature]) -> bytes:
    trees = json.loads(booster.save_raw("json"))["learner"]["gradient_booster"]["model"]["trees"]
    offsets = np.zeros(len(trees))
    offsets[: len(objective.start)] = objective.center + objective.scale * objective.start
    lines = (
        _lines(tree, offset, objective.scale, features)
        for tree, offset in zip(trees, offsets, strict=True)
    )
    return write_model(lines, len(objective.start), len(features))


def _lines(
    tree: dict[str, Any], offset: float, scale: float, features: Sequence[Feature]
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
    # XGBoost goes left below its threshold, and this format at or below.
    cuts = between_singles(np.nextafter(numbers[is_split], np.float32(-np.inf)))
    return tree_lines(
        np.array(tree["split_indices"])[is_split],
        cuts,
        missing_left[is_split],
        renumbered[children[is_split]],
        offset + scale * numbers[~is_split].astype(float),
        counts,
        left_levels,
    )
