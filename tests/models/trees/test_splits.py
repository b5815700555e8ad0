"""The kernel against a slow reading of the layout's docstring, on random and on damaged trees."""

import dataclasses
import itertools
import math
import multiprocessing
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from surefit._models.trees.splits import Splits
from surefit._storage.codec import DamagedError, decode, encode

WIDTH = 4
CATEGORY = 3
# Enough for the kernel to sweep small trees, in blocks of which the last is not full.
MANY_ROWS = 1100


def random_splits(rng, sizes, set_bytes=3):
    """Trees with these numbers of splits, and a leaf of its own at the end of every branch."""
    count = sum(sizes)
    children, roots, first = np.full((count, 2), -1), [], 0
    for size in sizes:
        roots.append(first if size else -1)
        free = [(first, 0), (first, 1)]
        for split in range(first + 1, first + size):
            children[free.pop(rng.integers(len(free)))] = split
            free += [(split, 0), (split, 1)]
        first += size
    nodes = np.append(children, roots).astype(int)
    nodes[nodes < 0] = count + np.arange(np.count_nonzero(nodes < 0))
    features = rng.integers(WIDTH, size=count)
    by_category = np.flatnonzero((features == CATEGORY) & (rng.random(count) < 0.8))
    missing_left = rng.random(count) < 0.5
    missing_left[by_category] = False
    thresholds = rng.normal(size=count)
    thresholds[features == 0] = rng.choice([-np.inf, -0.0, 0.0, 1, np.inf], sum(features == 0))
    return Splits.build(
        WIDTH,
        nodes[2 * count :],
        features,
        thresholds,
        missing_left,
        nodes[: 2 * count].reshape(count, 2),
        by_category,
        rng.integers(256, size=(len(by_category), set_bytes), dtype=np.uint8),
    )


def random_rows(rng, splits, count):
    """Values on and beside the thresholds, gaps, and levels that no set reaches."""
    cuts = np.append(splits.thresholds, np.float32([0, np.inf, -np.inf]))
    x = rng.choice(np.append(cuts, np.nextafter(cuts, np.float32(0))), (count, WIDTH))
    x[:, CATEGORY] = rng.integers(-1, 8 * splits.category_sets.shape[1] + 3, count)
    x[rng.random(x.shape) < 0.1] = np.nan
    return x


def sides(splits, x):
    """(rows, splits): 1 where the row would go right."""
    seen = x[:, splits.features]
    left = np.where(np.isnan(seen), splits.missing_left, seen <= splits.thresholds)
    for position, split in enumerate(splits.category_splits):
        left[:, split] = np.isin(seen[:, split], splits.left_levels(position))
    return 1 - left


def slow_leaves(splits, x):
    right, nodes = sides(splits, x), np.tile(splits.roots, (len(x), 1))
    while (going := nodes < splits.count).any():
        nodes[going] = splits.children[nodes[going], right[going.nonzero()[0], nodes[going]]]
    return nodes - splits.count


@pytest.mark.parametrize(
    ("sizes", "set_bytes"),
    [
        ([0, 0, 0], 0),
        ([1, 0, 7, 30, 0, 2], 1),
        # The largest trees and sets that are swept, with more cuts than one byte can rank.
        ([255] * 9, 32),
        ([256, 3, 900], 3),
        ([20] * 6, 33),
    ],
)
@pytest.mark.parametrize(("columns", "outputs"), [(1, 1), (1, 3), (5, 5)])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_row_gets_the_same_sums_alone_and_in_a_batch(sizes, set_bytes, columns, outputs, dtype):
    rng = np.random.default_rng(len(sizes))
    splits = decode(*encode(random_splits(rng, sizes, set_bytes)))
    x = random_rows(rng, splits, MANY_ROWS)
    values = rng.normal(size=(splits.leaf_count, columns)).astype(dtype)
    leaves, trees = slow_leaves(splits, x), range(1, len(sizes))
    expected = np.zeros((len(x), outputs))
    for tree in trees:
        first = tree * columns % outputs
        expected[:, first : first + columns] += values[leaves[:, tree]]
    for rows in (slice(500), slice(None), slice(7, 8), slice(40), slice(0)):
        np.testing.assert_array_equal(splits.sums(x[rows], values, trees, outputs), expected[rows])
    np.testing.assert_array_equal(splits.leaves(x, len(sizes)), leaves)


def test_shapley_values_are_those_of_the_definition():
    rng = np.random.default_rng(0)
    splits = random_splits(rng, [0, 1, 25])
    x, values = random_rows(rng, splits, 12), rng.normal(size=(splits.leaf_count, 2))
    shares, right = rng.uniform(0.02, 0.98, splits.count).astype(np.float32), sides(splits, x)

    def worth(node, known):
        if node >= splits.count:
            return np.tile(values[node - splits.count], (len(x), 1))
        left = 1 - right[:, [node]] if splits.features[node] in known else float(shares[node])
        below = [worth(child, known) for child in splits.children[node]]
        return left * below[0] + (1 - left) * below[1]

    subsets = [s for size in range(WIDTH + 1) for s in itertools.combinations(range(WIDTH), size)]
    worths = {frozenset(s): sum(worth(root, s) for root in splits.roots) for s in subsets}
    expected = np.zeros((len(x), 2, WIDTH + 1))
    expected[:, :, -1] = worths[frozenset()]
    for known, value in worths.items():
        for feature in known:
            orders = WIDTH * math.comb(WIDTH - 1, len(known) - 1)
            expected[:, :, feature] += (value - worths[known - {feature}]) / orders
    np.testing.assert_allclose(splits.shapley_values(x, values, 3, 2, shares), expected, atol=1e-12)


def test_left_shares_count_the_rows_that_reach_each_split():
    children = np.array([[1, 2], [3, 4]])
    splits = Splits.build(1, [0], np.zeros(2, int), np.array([7.5, 1.5]), np.ones(2), children)
    shares = splits.left_shares(np.arange(10.0)[:, np.newaxis])
    np.testing.assert_allclose(shares, [8 / 10, 2 / 8], atol=1e-3)


def batch_sums():
    rng = np.random.default_rng(0)
    splits = random_splits(rng, [20] * 10)
    x, values = random_rows(rng, splits, MANY_ROWS), rng.normal(size=(splits.leaf_count, 1))
    return lambda _=None: splits.sums(x, values, range(10), 1)


def test_many_threads_may_share_the_trees():
    with ThreadPoolExecutor(6) as pool:
        results = list(pool.map(batch_sums(), range(60)))
    np.testing.assert_array_equal(results, [batch_sums()()] * 60)


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning", "ignore:Using fork")
def test_a_forked_child_may_use_its_parents_trees():
    sums = batch_sums()
    expected = sums()
    child = multiprocessing.get_context("fork").Process(
        target=lambda: np.testing.assert_array_equal(sums(), expected), daemon=True
    )
    child.start()
    child.join(60)
    assert child.exitcode == 0


@pytest.mark.parametrize(
    ("field", "position", "value", "message"),
    [
        ("children", (0, 0), 0, "loop"),
        ("children", (3, 1), 1, "loop"),
        ("children", (0, 0), -1, "nowhere"),
        ("children", 0, 1, "merge"),
        ("children", 0, 99, "out of place"),
        ("features", 2, WIDTH, "feature"),
        ("roots", 1, -1, "nowhere"),
        ("roots", 1, 0, "out of place"),
        ("roots", 1, 99, "no parent"),
        ("thresholds", 0, np.nan, "threshold"),
        ("category_splits", -1, 99, "set of levels"),
        ("category_splits", 0, -1, "set of levels"),
    ],
)
def test_improper_trees_are_refused_on_loading_and_on_use(field, position, value, message):
    splits = random_splits(np.random.default_rng(1), [12, 12])
    getattr(splits, field)[position] = value
    with pytest.raises(DamagedError, match=message):
        decode(*encode(splits))
    with pytest.raises(DamagedError, match=message):
        splits.leaves(np.zeros((1, WIDTH)), 2)


@pytest.mark.parametrize("field", ["thresholds", "missing_left", "children", "features"])
def test_a_short_array_is_refused_without_a_check(field):
    splits = random_splits(np.random.default_rng(1), [12])
    with pytest.raises(DamagedError, match="differ in length"):
        dataclasses.replace(splits, **{field: getattr(splits, field)[:-1]}).leaves(np.eye(WIDTH), 1)


def test_arguments_that_do_not_fit_are_refused():
    splits = random_splits(np.random.default_rng(1), [12, 12])
    x, values = np.zeros((2, WIDTH)), np.zeros((splits.leaf_count, 2))
    for arguments, message in [
        ((x[:, 1:], values, range(2), 2), "matrix"),
        ((x, values[1:], range(2), 2), "leaf"),
        ((x, values, range(3), 2), "no such trees"),
        ((x, values, range(-1, 2), 2), "no such trees"),
        ((x, values, range(2), 3), "outputs"),
    ]:
        with pytest.raises(ValueError, match=message):
            splits.sums(*arguments)
    with pytest.raises(ValueError, match="differ in length"):
        splits.shapley_values(x, values, 2, 2, np.ones(3))


def test_random_damage_is_refused_or_leaves_proper_trees():
    rng = np.random.default_rng(2)
    whole = random_splits(rng, [6, 0, 9])
    x, accepted = random_rows(rng, whole, MANY_ROWS), 0
    for _ in range(600):
        field = rng.choice(["roots", "features", "children", "category_splits"])
        array = getattr(whole, field).astype(np.int32)
        array.flat[rng.integers(array.size, size=2)] = rng.integers(-2, 40, 2)
        try:
            splits = decode(*encode(dataclasses.replace(whole, **{field: array})))
        except DamagedError:
            continue
        accepted += 1
        if field in ("roots", "children"):
            np.testing.assert_array_equal(splits.leaves(x, 3), slow_leaves(splits, x))
    assert 0 < accepted < 600
