"""LightGBM's text and oblivious trees as a `Booster`, for training and for older model files."""

import re

import numpy as np

from surefit._models.boosting.predictors import Booster
from surefit._models.trees.predictors import Link
from surefit._models.trees.splits import Splits
from surefit._storage.codec import require
from surefit._utils.arrays import Floats, Ints

# The bits of LightGBM's "decision_type".
_BY_CATEGORY, _MISSING_LEFT, _ZERO_IS_MISSING, _NAN_IS_MISSING = 1, 2, 4, 8
# Far more 32-bit words than the levels of a category feature fill.
_MOST_SET_WORDS = 64


def from_lightgbm(text: str, link: Link, center: float = 0.0, scale: float = 1.0) -> Booster:
    """Every round of a model in LightGBM's text format. Its trees must have constant leaves."""
    leaves, set_counts = _wholes(text, "num_leaves"), _wholes(text, "num_cat")
    kinds, thresholds = _wholes(text, "decision_type"), _numbers(text, "threshold")
    values, sizes, count = _numbers(text, "leaf_value"), leaves - 1, len(kinds)
    is_whole = (sizes >= 0).all() and sizes.sum() == count and leaves.sum() == len(values)
    require(is_whole, "a booster's tree has a line of the wrong length")
    require(not (kinds & _ZERO_IS_MISSING).any(), "a booster takes zero for missing")

    # Within its tree, a child is a split's number, or ~ a leaf's.
    tree = np.repeat(np.arange(len(leaves)), sizes)
    first_split, first_leaf = _starts(sizes), count + _starts(leaves)
    own = np.array([_wholes(text, "left_child"), _wholes(text, "right_child")])
    require(((own >= -leaves[tree]) & (own < sizes[tree])).all(), "a branch leads nowhere")
    children = np.where(own >= 0, first_split[tree] + own, first_leaf[tree] + ~own).T

    # A feature that had no gaps in training takes a missing value for 0.
    missing_left = np.where(kinds & _NAN_IS_MISSING, kinds & _MISSING_LEFT, thresholds >= 0)
    by_category = np.flatnonzero(kinds & _BY_CATEGORY)
    sets = _starts(set_counts)[tree[by_category]] + thresholds[by_category].astype(np.intp)
    missing_left[by_category] = thresholds[by_category] = 0
    splits = Splits.build(
        int(_wholes(text, "max_feature_idx")[0]) + 1,
        np.where(sizes > 0, first_split, first_leaf),
        _wholes(text, "split_feature"),
        thresholds,
        missing_left,
        np.ascontiguousarray(children),
        by_category,
        _level_sets(text, set_counts)[sets],
    )
    reach = np.append(_numbers(text, "internal_count"), _numbers(text, "leaf_count"))
    left_shares = (reach[children[:, 0]] / np.maximum(reach[:count], 1)).astype(np.float32)
    outputs = int(_wholes(text, "num_tree_per_iteration")[0])
    require(outputs <= len(leaves), "a booster's first round is incomplete")
    base = np.full(outputs, float(center))
    return Booster(splits, values[:, np.newaxis], len(leaves), base, scale, link, left_shares)


def _numbers(text: str, key: str) -> Floats:
    """The numbers on one line of every tree, end to end."""
    return np.array(" ".join(re.findall(f"\n{key}=(.*)", text)).split(), dtype=float)


def _wholes(text: str, key: str) -> Ints:
    return np.array(" ".join(re.findall(f"\n{key}=(.*)", text)).split(), dtype=np.int64)


def _starts(sizes: Ints) -> Ints:
    return np.cumsum(sizes) - sizes


def _level_sets(text: str, set_counts: Ints) -> Ints:
    """A row of bytes for each set. The library lists each tree's as stretches of 32-bit words."""
    counts = set_counts[set_counts > 0]
    # One tree's last boundary and the next one's first enclose nothing.
    lengths = np.delete(np.diff(_wholes(text, "cat_boundaries")), np.cumsum(counts + 1)[:-1] - 1)
    require(lengths.max(initial=0) <= _MOST_SET_WORDS, "a booster's set of levels is too large")
    words = np.zeros((len(lengths), lengths.max(initial=0)), dtype="<u4")
    words[np.arange(words.shape[1]) < lengths[:, np.newaxis]] = _wholes(text, "cat_threshold")
    return words.view(np.uint8)


def from_oblivious(
    width: int,
    features: Ints,
    thresholds: Floats,
    values: Floats,
    base: Floats,
    scale: float,
    link: Link,
) -> Booster:
    """From trees in which all nodes at one depth ask the same question.

    `features` and `thresholds` are (trees, depth), and `values` is (trees, 2^depth, scores). Bit d
    of a row's leaf is set if feature d is present and above threshold d.
    """
    (trees, depth), leaves = features.shape, values.shape[1]
    require(values.shape == (trees, 1 << depth, len(base)), "leaves are missing")
    # Full trees, layer by layer. The root asks for the highest bit, so leaves keep their order.
    asked = np.repeat(np.arange(depth)[::-1], 1 << np.arange(depth))
    size, own = leaves - 1, np.arange(1, 2 * leaves - 1)
    tree = np.arange(trees)[:, np.newaxis]
    children = np.where(own < size, tree * size + own, trees * size + tree * leaves + own - size)
    splits = Splits.build(
        width,
        size * np.arange(trees),
        features[:, asked].ravel(),
        thresholds[:, asked].ravel(),
        np.ones(trees * size, dtype=bool),
        children.reshape(-1, 2),
    )
    return Booster(splits, values.reshape(-1, len(base)), trees, base, scale, link)
