"""Format 1 held trees in three forms: steps for NumPy, LightGBM's text, and oblivious trees."""

import dataclasses
from functools import lru_cache
from typing import Literal

import numpy as np

from surefit._models.boosting.conversion import from_lightgbm, from_oblivious
from surefit._models.boosting.predictors import Booster
from surefit._models.trees.predictors import Forest, Link
from surefit._models.trees.splits import Splits
from surefit._storage.codec import migration, require
from surefit._utils.arrays import Floats, Ints


@migration("splits")
def stepped_splits(
    width: int, roots: Ints, inputs: Ints, thresholds: Floats, steps: Ints
) -> Splits:
    """`inputs` is twice a split's feature, plus one if missing values go right. `steps` is how far
    ahead its children are. Both, and `thresholds`, end with a spare entry."""
    features, missing_right = np.divmod(inputs[:-1], 2)
    require(steps.shape == (len(inputs), 2), "trees need two children per split")
    children = steps[:-1] + np.arange(len(features))[:, np.newaxis]
    return Splits.build(width, roots, features, thresholds[:-1], missing_right == 0, children)


@migration("forest")
def forest_with_one_base(
    splits: Splits, values: Floats, trees: int, base: float, scale: float, link: Link
) -> Forest:
    require(values.size, "a forest lacks leaves")
    return Forest(splits, values, trees, np.full(values.shape[1], float(base)), scale, link)


@migration("booster")
def booster_as_text(
    library: Literal["lightgbm"],
    model: bytes,
    rounds: int,
    link: Link,
    center: float = 0.0,
    scale: float = 1.0,
) -> Booster:
    whole = _parsed(model, link, center)
    return dataclasses.replace(whole.after(min(rounds, whole.rounds)), scale=scale)


@lru_cache(maxsize=1)
def _parsed(model: bytes, link: Link, center: float) -> Booster:
    """In a checkpoint, the points of a path come one after another and share their text."""
    return from_lightgbm(model.decode(), link, center)


@migration("oblivious_trees")
def oblivious_trees(
    width: int,
    features: Ints,
    thresholds: Floats,
    values: Floats,
    rounds: int,
    base: Floats,
    scale: float,
    link: Link,
) -> Booster:
    require(0 < rounds <= len(features), "rounds are missing")
    arrays = features[:rounds], thresholds[:rounds], values[:rounds]
    return from_oblivious(width, *arrays, base, scale, link)
