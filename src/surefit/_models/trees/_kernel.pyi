"""The compiled evaluator. Whatever does not fit, each function raises `ValueError`."""

from surefit._utils.arrays import Bools, Floats, Ints

def prepare(
    width: int,
    roots: Ints,
    features: Ints,
    thresholds: Floats,
    missing_left: Bools,
    children: Ints,
    category_splits: Ints,
    category_sets: Ints,
    /,
) -> tuple[object, int, int]:
    """A checked copy of the arrays of a `Splits`, the leaves that it needs, and its depth."""

def sums(trees: object, x: Floats, values: Floats, first: int, stop: int, out: Floats, /) -> None:
    """Fill `out` as `Splits.sums` describes."""

def shapley_values(
    trees: object,
    x: Floats,
    values: Floats,
    stop: int,
    left_shares: Floats,
    points: Floats,
    weights: Floats,
    out: Floats,
    /,
) -> None:
    """Add to `out` as `Splits.shapley_values` describes. The first of `points` is 0."""
