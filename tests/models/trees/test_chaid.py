import itertools

import numpy as np
import pytest
from scipy.stats import chi2_contingency
from tree_folds import tree_fold

import surefit
from surefit._models.registry import get_method
from surefit._models.trees.chaid import chi_squared, groupings
from surefit._models.trees.predictors import Tree


def test_the_statistic_equals_scipys():
    table = np.random.default_rng(0).integers(1, 40, (4, 3)).astype(float)
    reference = chi2_contingency(table, correction=False)
    with_absent_class = np.pad(table, ((0, 0), (0, 1)))
    assert chi_squared(with_absent_class) == pytest.approx((reference.statistic, reference.pvalue))


@pytest.mark.parametrize(("ordered", "missing"), [(False, False), (True, False), (True, True)])
def test_the_correction_counts_the_groupings(ordered, missing):
    partitions = {
        frozenset(frozenset(np.flatnonzero(np.equal(labels, k)).tolist()) for k in range(3))
        for labels in itertools.product(range(3), repeat=6)
        if len(set(labels)) == 3
    }

    def is_run(group):
        group = group - {5} if missing else group
        return not group or max(group) - min(group) < len(group)

    count = sum(not ordered or all(map(is_run, each)) for each in partitions)
    assert groupings(6, 3, ordered, missing) == count


@pytest.mark.parametrize("classes", [2, 3])
def test_rows_reach_the_leaves_that_they_were_grown_in(classes):
    data, method = tree_fold(classes, levels=6, rows=600), get_method("chaid")
    path = method.train(method.with_defaults({}), data)
    for tree, outputs in zip(path.predictors, path.predictions, strict=True):
        np.testing.assert_array_equal(tree.predict(data.x_valid), outputs)
        Tree.check(tree := tree.compact())
        reached = np.bincount(tree.deepest_nodes(data.x))[tree.splits.count :]
        np.testing.assert_array_equal(reached, tree.rows[tree.splits.count :])
        assert reached.min() >= 10
    assert path.predictors[0].leaf_count < path.predictors[-1].leaf_count


def test_rules_show_each_branch_of_a_split(tmp_path):
    rng = np.random.default_rng(0)
    region, size = rng.integers(0, 4, 2000), rng.choice([1, 2, 3, np.nan], 2000)
    by_size = np.where(np.isnan(size), 0.3, np.where(size == 2, 0.9, 0.05))
    chance = np.choose(region, [0.01, 0.01, 0.99, by_size])
    table = {"region": np.array(list("abcd"))[region], "size": size, "y": rng.random(2000) < chance}
    methods = {"chaid": {"significance": 1e-4, "merge": 1e-3}}
    surefit.fit(table, "y", methods=methods, trials=1, jobs=1, folds=2).save(tmp_path / "m")
    lines = surefit.load(tmp_path / "m").rules().splitlines()
    assert [line.split(":")[0] for line in lines] == [
        'if region is "a", "b" or missing',
        'if region is "c"',
        'if region is "d"',
        "  if size <= 1",
        "  if 1 < size <= 2",
        "  if size > 2",
        "  if size is missing",
    ]
