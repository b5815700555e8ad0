import dataclasses

import numpy as np
import pytest
from sklearn.ensemble import (
    ExtraTreesClassifier,
    ExtraTreesRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)
from tree_folds import tree_fold

from surefit._models.trees.predictors import Forest
from surefit._models.trees.solvers.growing import grown, joined
from surefit._storage.codec import DamagedError, decode, encode


def exported(library, dtype=float):
    trees = [grown(t.tree_, t.tree_.value[:, 0].astype(dtype)) for t in library.estimators_]
    parts = joined(trees, library.n_features_in_)
    return Forest(*parts, len(trees), np.zeros(parts[1].shape[1]), 1 / len(trees), "identity")


@pytest.mark.parametrize("gaps", [False, True])
@pytest.mark.parametrize(
    ("kind", "classes"),
    [
        (RandomForestRegressor, 0),
        (ExtraTreesRegressor, 0),
        (RandomForestClassifier, 2),
        (ExtraTreesClassifier, 5),
    ],
)
def test_predicts_as_the_library_does(kind, classes, gaps):
    data = tree_fold(classes, gaps=gaps)
    library = kind(12, random_state=0).fit(data.x, data.y)
    # Enough rows for several blocks, with gaps that training may not have seen, and with values
    # on and beside the thresholds.
    rng = np.random.default_rng(1)
    cuts = np.concatenate([tree.tree_.threshold for tree in library.estimators_])
    x = rng.choice(cuts[np.isfinite(cuts)], (4200, 3)) * rng.choice(
        [1, 1 + 1e-7, 1 - 1e-7], (4200, 3)
    )
    x[rng.random(x.shape) < 0.1] = np.nan
    expected = library.predict_proba(x) if classes else library.predict(x)[:, np.newaxis]
    forest = decode(*encode(exported(library)))
    np.testing.assert_allclose(forest.predict(x), expected, atol=1e-12)
    np.testing.assert_allclose(forest.predict(x[7:8]), expected[7:8], atol=1e-12)
    assert forest.predict(x[:0]).shape == (0, expected.shape[1])


def test_huge_values_go_where_large_ones_do():
    data = tree_fold()
    forest = exported(RandomForestRegressor(10, random_state=0).fit(data.x, data.y))
    signs = np.array([[1, 1, -1], [-1, -1, 1]])
    np.testing.assert_array_equal(forest.predict(1e300 * signs), forest.predict(1e6 * signs))


@pytest.mark.parametrize("trees", [1, 3, 8])
def test_the_first_trees_can_be_kept_alone(trees):
    # With three rows, some trees have no split at all.
    x, y = np.array([[0.0], [1], [2]]), np.array([0, 0, 1])
    whole = exported(RandomForestClassifier(8, random_state=1).fit(x, y))
    assert (whole.splits.roots >= whole.splits.count).any()
    first = dataclasses.replace(whole, trees=trees)
    compact = decode(*encode(first.compact()))
    assert len(compact.splits.roots) == trees
    np.testing.assert_array_equal(compact.predict(x), first.predict(x))


def test_fully_grown_trees_cost_nothing_per_class():
    data = tree_fold(26, rows=600)
    library = ExtraTreesClassifier(10, random_state=0).fit(data.x, data.y)
    forest = exported(library, np.float32)
    assert sum(blob.nbytes for blob in encode(forest)[1]) < 17 * forest.splits.count


def test_a_forest_whose_parts_do_not_fit_is_refused():
    data = tree_fold(3)
    forest = exported(RandomForestClassifier(2, random_state=0).fit(data.x, data.y))
    for damage in (
        {"values": forest.values[:-1]},
        {"values": forest.values[:, :2]},
        {"values": forest.values[:, :1]},
        {"values": forest.values + np.inf},
        {"trees": 3},
        {"base": np.zeros(0)},
    ):
        with pytest.raises(DamagedError):
            decode(*encode(dataclasses.replace(forest, **damage)))
