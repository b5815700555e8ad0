"""LightGBM's text format, cut down to what predicting and explaining need.

The native library trusts the indices in a model, so `outline` accepts only text that this module
could have written and that describes proper trees. Nothing else may be handed to the library.
"""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np

from surefit._storage.codec import DamagedError, require
from surefit._utils.arrays import Bools, Floats, Ints

END = b"end of trees\n"
# The library walks a tree recursively when it explains a row.
MOST_DEPTH = 2048
_WHOLE, _REAL = rb"[-0-9 ]*", rb"[-+0-9.e ]*"
_BY_CATEGORY, _MISSING_LEFT, _NAN_IS_MISSING = 1, 2, 8


_LINES = {
    "num_leaves": rb"[1-9][0-9]{0,6}",
    "num_cat": rb"[0-9]{1,7}",
    "split_feature": _WHOLE,
    "threshold": rb"[-+0-9.einf ]*",
    "decision_type": _WHOLE,
    "left_child": _WHOLE,
    "right_child": _WHOLE,
    "leaf_value": _REAL,
    "leaf_count": _WHOLE,
    "internal_count": _WHOLE,
    "cat_boundaries": _WHOLE,
    "cat_threshold": _WHOLE,
}
_TREE = re.compile(
    rb"Tree=[0-9]{1,9}\n"
    + b"".join(b"%s=(%s)\n" % (key.encode(), values) for key, values in _LINES.items())
    + b"\n"
)
_SIZES = re.compile(rb"num_tree_per_iteration=([1-9][0-9]{0,5})\n.*\nmax_feature_idx=(\d{1,9})\n")


@dataclass(frozen=True)
class ModelSizes:
    """The sizes of a model that has been found sound."""

    outputs: int
    features: int
    rounds: int


def write_model(trees: Iterable[Mapping[str, str]], outputs: int, features: int) -> bytes:
    """A model from each tree's lines. Tree i adds to output i modulo `outputs`."""
    blocks = (
        f"Tree={number}\n" + "".join(f"{key}={tree.get(key, '')}\n" for key in _LINES) + "\n"
        for number, tree in enumerate(trees)
    )
    return _header(outputs, features) + "".join(blocks).encode() + END


def trimmed(text: str) -> bytes:
    """The library's own text, less its training record: gains, weights, names and settings."""
    head, *blocks = text[: text.index(END.decode())].split("\nTree=")
    if "\naverage_output" in head or "\nis_linear=1" in text:
        raise ValueError("only sums of trees with constant leaves can be stored")
    sizes = _fields(head)
    outputs, features = int(sizes["num_tree_per_iteration"]), int(sizes["max_feature_idx"]) + 1
    return write_model(map(_fields, blocks), outputs, features)


def first_rounds(model: bytes, rounds: int) -> bytes:
    cut = model.find(b"\nTree=%d\n" % (rounds * _sizes(model)[0]))
    return model if cut < 0 else model[: cut + 1] + END


def model_sizes(model: bytes) -> ModelSizes:
    """Raises `DamagedError` unless the library can safely load the model and predict with it."""
    outputs, features = _sizes(model)
    require(features < len(model), "a booster has more features than names")
    header = _header(outputs, features)
    require(model.startswith(header), "a booster's header is damaged")
    trees, position = [], len(header)
    while found := _TREE.match(model, position):
        trees.append(found.groups())
        position = found.end()
    require(trees and model[position:] == END, f"tree {len(trees)} of a booster is damaged")
    require(len(trees) % outputs == 0, "a booster's last round is incomplete")
    _check_trees(dict(zip(_LINES, zip(*trees, strict=True), strict=True)), features)
    return ModelSizes(outputs, features, len(trees) // outputs)


def _header(outputs: int, features: int) -> bytes:
    names = " ".join(f"x{position}" for position in range(features))
    return (
        f"tree\nversion=v4\nnum_class={outputs}\nnum_tree_per_iteration={outputs}\n"
        f"label_index=0\nmax_feature_idx={features - 1}\nfeature_names={names}\n"
        f"feature_infos={' '.join(['none'] * features)}\n\n"
    ).encode()


def _fields(block: str) -> dict[str, str]:
    return {key: value for key, _, value in (line.partition("=") for line in block.split("\n"))}


def _sizes(model: bytes) -> tuple[int, int]:
    found = _SIZES.search(model[:200])
    if found is None:
        raise DamagedError("a booster's header is damaged")
    return int(found[1]), int(found[2]) + 1


def _numbers(lines: tuple[bytes, ...], lengths: Ints | int) -> Floats:
    """The numbers on one line of every tree, end to end. Each line must have its due length."""
    found = np.array([line.count(b" ") + bool(line) for line in lines])
    require((found == lengths).all(), "a booster's tree has a line of the wrong length")
    try:
        numbers = np.array(b" ".join(lines).split(), dtype=float)
    except ValueError:
        raise DamagedError("a booster holds something that is not a number") from None
    require(len(numbers) == found.sum(), "a booster's tree has a line of the wrong length")
    return numbers


def _wholes(lines: tuple[bytes, ...], lengths: Ints | int, least: int, below: int) -> Ints:
    numbers = _numbers(lines, lengths)
    require(((least <= numbers) & (numbers < below)).all(), "a booster has an index out of range")
    return numbers.astype(np.int64)


def _check_trees(lines: dict[str, tuple[bytes, ...]], features: int) -> None:
    most = 2**31
    leaves = _wholes(lines["num_leaves"], 1, 1, most)
    splits = leaves - 1
    require(np.isfinite(_numbers(lines["leaf_value"], leaves)).all(), "a leaf is not finite")
    _wholes(lines["leaf_count"], leaves, 0, most)
    _wholes(lines["internal_count"], splits, 0, most)
    _wholes(lines["split_feature"], splits, 0, features)
    children = [_wholes(lines[side], splits, -most, most) for side in ("left_child", "right_child")]
    _check_branching(np.array(children), splits)

    sets = _wholes(lines["num_cat"], 1, 0, most)
    by_category = _wholes(lines["decision_type"], splits, 0, 12) % 2 == 1
    chosen = _numbers(lines["threshold"], splits)[by_category]
    known = (chosen >= 0) & (chosen < np.repeat(sets, splits)[by_category])
    require(known.all(), "a booster refers to a set of categories that it lacks")
    _check_sets(lines["cat_boundaries"], lines["cat_threshold"], sets)


def _check_branching(children: Ints, splits: Ints) -> None:
    """Each split comes after its one parent, and each leaf has one parent.

    `children` is (2, splits of all trees): a split's number in its tree, or ~ a leaf's number.
    """
    roots = np.cumsum(splits) - splits
    root, size = np.repeat(roots, splits), np.repeat(splits, splits)
    node = np.arange(len(root))
    inner = children >= 0
    sound = np.where(inner, (children > node - root) & (children < size), ~children <= size)
    require(sound.all(), "a booster's tree has a branch that leads nowhere")
    first_leaf = root + np.repeat(np.arange(len(splits)), splits)
    ends = np.where(inner, root + children, len(node) + first_leaf + ~children)
    require(np.bincount(ends.ravel()).max(initial=0) <= 1, "a booster's branches merge")

    above = node.copy()
    above[ends[inner]] = np.broadcast_to(node, ends.shape)[inner]
    for _ in range(MOST_DEPTH.bit_length() - 1):
        above = above[above]
    require((above == root).all(), "a booster's tree is too deep")


def _check_sets(boundaries: tuple[bytes, ...], words: tuple[bytes, ...], sets: Ints) -> None:
    """Each tree's sets of categories are consecutive stretches of its words of bits."""
    lengths = sets + (sets > 0)
    edges = _wholes(boundaries, lengths, 0, 2**31)
    last = np.cumsum(lengths)[sets > 0] - 1
    steps = np.diff(edges, append=0)
    steps[last] = 0
    require((steps >= 0).all(), "a booster's sets of categories overlap")
    totals = np.zeros_like(sets)
    totals[sets > 0] = edges[last]
    _wholes(words, totals, 0, 2**32)


# Trees that another library grew, as the lines of LightGBM's text format.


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
