"""Trees that another library grew, as the lines of LightGBM's text format."""

from collections.abc import Mapping

import numpy as np

from surefit.arrays import Bools, Floats, Ints

_BY_CATEGORY, _MISSING_LEFT, _NAN_IS_MISSING = 1, 2, 8


def tree_lines(
    features: Ints,
    thresholds: Floats,
    missing_left: Bools,
    children: Ints,
    values: Floats,
    counts: Ints,
    left_levels: Mapping[int, Bools] | None = None,
) -> dict[str, str]:
    """One tree for `write_model`.

    The first four have an entry per split, and a row goes left if its feature is at most the
    threshold. `children` (splits, 2) are later splits, or ~ the number of a leaf. `values` and the
    positive `counts` are the leaves'. A split in `left_levels` sends those codes left instead, and
    all others and missing values right.
    """
    kinds = _NAN_IS_MISSING + _MISSING_LEFT * missing_left
    thresholds = thresholds.astype(float)
    words = []
    for number, (split, levels) in enumerate((left_levels or {}).items()):
        kinds[split], thresholds[split] = _NAN_IS_MISSING + _BY_CATEGORY, number
        bits = np.append(levels, np.zeros(32 - len(levels) % 32, dtype=bool))
        words.append(np.packbits(bits, bitorder="little").view("<u4"))

    # With the leaves reversed at the end, ~leaf indexes them as it stands.
    under = [0] * len(features) + counts[::-1].tolist()
    for split, (left, right) in reversed(list(enumerate(children.tolist()))):
        under[split] = under[left] + under[right]
    lines = {
        "num_leaves": str(len(values)),
        "num_cat": str(len(words)),
        "split_feature": _line(features),
        "threshold": _line(thresholds, "%.11g"),
        "decision_type": _line(kinds),
        "left_child": _line(children[:, 0]),
        "right_child": _line(children[:, 1]),
        "leaf_value": _line(values, "%.17g"),
        "leaf_count": _line(counts),
        "internal_count": " ".join(map(str, under[: len(features)])),
    }
    if words:
        lines["cat_boundaries"] = _line(np.cumsum([0, *map(len, words)]))
        lines["cat_threshold"] = _line(np.concatenate(words))
    return lines


def between_singles(below: Floats) -> Floats:
    """Halfway from single-precision numbers to the next ones: a cut that survives being printed."""
    low = np.clip(below, -3e38, 3e38).astype(np.float32)
    halfway: Floats = (low.astype(float) + np.nextafter(low, np.float32(np.inf))) / 2
    return halfway


def _line(numbers: Ints | Floats, pattern: str = "%d") -> str:
    return " ".join([pattern] * len(numbers)) % tuple(numbers.tolist())
