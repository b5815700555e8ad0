"""Centres stand in for rows in a default search, and no predictor holds one row's number."""

import dataclasses

import numpy as np
import polars as pl
import pytest
from kernel_folds import fold_of, smooth_fold, train

import surefit
from surefit._execution.fold_setup import oversample
from surefit._models.base import ProblemShape
from surefit._models.centres import Neighbourhoods
from surefit._models.distances import NeighbourSearch
from surefit._models.registry import all_methods
from surefit._models.trees.predictors import Forest
from surefit._options.groups import SearchOptions
from surefit._search.space import make_arms
from surefit._storage.codec import encode
from surefit._utils.privacy import FEWEST_SHARING
from surefit.stats._training_loss import TrainingLoss

HOLDERS = [method.name for method in all_methods() if method.holds_rows]
MACHINES = [
    ("kernel_ridge", 0, {"kernel": "gaussian"}),
    ("kernel_ridge", 3, {"learn": "directions", "numbers": "ranks"}),
    ("kernel_ridge", 2, {"patch": 120}),
    ("kernel_ridge", 3, {"landmarks": 80}),
    ("gaussian_process", 0, {}),
    ("svm", 3, {}),
    ("svm", 2, {"kernel": "tanh"}),
    ("svm", 0, {"kernel": "polynomial", "landmarks": 50, "C": (1.0,)}),
    ("kernel_logistic", 2, {}),
    ("knn", 3, {}),
    ("knn", 0, {"distance": "manhattan"}),
    ("nadaraya_watson", 2, {}),
    ("loess", 0, {}),
]


def numbers_in(predictor):
    """Every floating-point number that saving it would write."""
    header, blobs = encode(predictor)
    found = [b.ravel() for b in blobs if isinstance(b, np.ndarray) and b.dtype.kind == "f"]
    waiting = [header]
    while waiting:
        item = waiting.pop()
        if isinstance(item, float):
            found.append([item])
        elif isinstance(item, dict | list):
            waiting.extend(item.values() if isinstance(item, dict) else item)
    return np.concatenate(found, dtype=float)


def test_a_centre_averages_five_distinct_rows_of_one_class_and_a_tiny_class_has_none():
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(60, 3)), np.append(np.arange(56) % 2, [2] * 4)
    x, y = np.tile(x, (3, 1)), np.tile(y, 3)
    near = Neighbourhoods.of(x, len(x), y, 3)
    assert all(len(np.unique(x[each], axis=0)) == FEWEST_SHARING for each in near.members)
    assert (y[near.members] == y[near.members[:, :1]]).all()
    assert np.bincount(y[near.members[:, 0]]).tolist() == [84, 84]
    assert NeighbourSearch(x).nearest(near.means(x), 1)[1].min() > 1e-3


@pytest.mark.parametrize("name", ["kernel_ridge", "knn"])
def test_a_table_of_three_patterns_is_learnt_on_centres(name):
    x = np.tile(np.eye(3), (30, 1))
    path = train(name, fold_of(x, x[:, 0].astype(int), np.eye(3), classes=2), centres=True)
    assert path.predictions[-1].argmax(axis=1).tolist() == [1, 0, 0]


def test_too_few_rows_are_refused():
    with pytest.raises(ValueError, match="a centre needs 5 rows"):
        Neighbourhoods.of(np.eye(4), 10)


def test_outliers_and_the_entries_of_sparse_columns_do_not_show():
    x = np.random.default_rng(0).normal(size=(200, 3))
    x[:, 2] = 0
    x[:4, 2], x[4:8, 0], x[8, 1] = [7, 80, 900, 1], 1e6, -1e6
    centres = Neighbourhoods.of(x, 400).means(x)
    assert not centres[:, 2].any()
    assert np.abs(centres).max() < 3


def test_differences_between_the_centres_of_two_fits_leave_no_row():
    """With plain means, two centres that share four rows would differ by a fifth of two rows."""
    x = np.random.default_rng(0).normal(size=(40, 4))
    first, second = (Neighbourhoods.of(rows, 80).means(rows) for rows in (x, x[1:]))
    gaps = FEWEST_SHARING * (first[:, np.newaxis] - second).reshape(-1, 4)
    due = (x[0] - x[1:]).reshape(-1, 4)
    assert NeighbourSearch(gaps).nearest(due, 1)[1].min() > 0.01


@pytest.mark.parametrize(("name", "classes", "settings"), MACHINES)
def test_on_centres_it_is_nearly_as_good_and_is_scored_as_delivered(name, classes, settings):
    data = smooth_fold(classes, rows=300, width=2, weighted=True, noise=0.4)
    exact, path = (train(name, data, **settings, centres=each) for each in (False, True))
    assert all(each.holds_rows for each in exact.predictors)
    for predictor, outputs in zip(path.predictors, path.predictions, strict=True):
        assert not predictor.compact().holds_rows
        np.testing.assert_allclose(predictor.compact().predict(data.x_valid), outputs, atol=1e-7)
    old, new = (min(map(data.validation_loss, each.predictions)) for each in (exact, path))
    assert new < 1.3 * old


@pytest.mark.parametrize(("name", "classes", "settings"), MACHINES)
def test_on_centres_it_holds_no_value_of_a_row(name, classes, settings):
    data = smooth_fold(classes, rows=300, weighted=True)
    if name not in ("knn", "nadaraya_watson", "loess", "gaussian_process"):
        # Under these the rows are held unscaled, and so could be found.
        settings = {**settings, "gamma": 0.2, "learn": "none", "numbers": "robust"}
    found = []
    for centres in (False, True):
        predictor = train(name, data, **settings, centres=centres).predictors[-1]
        planted = [data.x, data.weight, data.y if not classes else []]
        if name == "gaussian_process":
            planted[0] = predictor.basis.space.place(data.x)
        planted = np.concatenate(planted, axis=None)
        found.append(np.isin(planted, numbers_in(predictor)).sum())
    assert found[0] > 100
    assert found[1] == 0


def test_a_default_search_is_on_centres_and_naming_or_keep_rows_is_not():
    def settings(**options):
        shape = ProblemShape("regression", 500, 3, 3, numbers=3)
        arms = make_arms(SearchOptions(**options), shape, "ensemble", False)
        return {
            a.method.name: a.propose({}).candidate.settings for a in arms if a.method.holds_rows
        }

    names = set(HOLDERS) - {"kernel_logistic"}
    assert settings() == {name: {"centres": True} for name in names}
    assert settings(keep_rows=True) == {name: {} for name in names}
    assert settings(methods={"svm": {}}) == {"svm": {}}


@pytest.mark.parametrize("keep_rows", [False, True])
def test_a_run_says_whether_its_predictor_holds_rows(keep_rows):
    data = smooth_fold(rows=200)
    table = pl.DataFrame(data.x).with_columns(y=data.y)
    others = [each.name for each in all_methods() if each.name not in ("kernel_ridge", "baseline")]
    options = {"exclude": others, "trials": 2, "folds": 2, "jobs": 1, "keep_rows": keep_rows}
    model = surefit.fit(table, "y", **options)
    assert model.leaderboard["method"][0] == "kernel_ridge"
    assert model._run.holds_rows == keep_rows


def nearest_gap(held, planted):
    return np.abs(np.subtract.outer(np.unique(held), np.ravel(planted))).min()


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("tree", {"min_leaf": 1}),
        ("tree", {"leaves": "linear"}),
        ("adaboost", {"rounds": (10,)}),
        ("bagging", {"trees": 5}),
        ("random_forest", {"trees": 5}),
        ("extra_trees", {"trees": 5}),
        ("baseline", {}),
    ],
)
def test_no_tree_or_median_holds_the_target_or_a_feature_of_one_row(name, settings):
    data = smooth_fold(rows=61)
    data = dataclasses.replace(
        data, shape=dataclasses.replace(data.shape, loss=TrainingLoss("absolute"))
    )
    predictor = train(name, data, **settings).predictors[-1]
    held = numbers_in(predictor)
    planted = np.append(data.x, data.y)
    assert not np.isin(np.append(planted, planted.astype(np.float32)), held).any()
    if isinstance(predictor, Forest):
        held = predictor.base + predictor.scale * predictor.trees * predictor.values
    assert nearest_gap(held, data.y) > 1e-6


def test_pooled_leaves_keep_a_forest_monotone():
    data = smooth_fold(rows=100, monotone=np.array([1, 0, 0]))
    forest = train("extra_trees", data, trees=10).predictors[0]
    for row in data.x_valid[:10]:
        line = np.tile(row, (50, 1))
        line[:, 0] = np.linspace(-3, 3, 50)
        assert np.diff(forest.predict(line)[:, 0]).min() >= -1e-12


@pytest.mark.parametrize("name", ["naive_bayes", "kde_bayes", "qda", "lda"])
def test_a_class_of_one_row_does_not_tell_that_row(name):
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(400, 3)), np.append(2, np.arange(399) % 2)
    moved = x.copy()
    x[0], moved[0] = [0.8, -1.2, 0.1], [1.2, -0.8, -0.2]
    first, second = (train(name, fold_of(each, y, x, classes=3)) for each in (x, moved))
    assert not np.isin(x, numbers_in(first.predictors[-1])).any()
    assert np.abs(first.predictions[0] - second.predictions[0]).mean(axis=0)[2] < 2e-4


@pytest.mark.parametrize("name", ["naive_bayes", "kde_bayes"])
def test_naive_bayes_lists_no_value_of_a_column_that_is_almost_constant(name):
    data = smooth_fold(classes=2)
    data.x[:, 2] = 0
    data.x[7, 2] = 4711.25
    assert 4711.25 not in numbers_in(train(name, data).predictors[0])


def oversampled_fold(smote):
    """Class 1 has eight rows, of which the first is far out. Class 2 has one row."""
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(209, 2)), np.repeat([1, 2, 0], [8, 1, 200])
    x[0], x[8] = [50, 0], [0, 3.3]
    data = fold_of(x, y, x[:3], classes=3)
    more, origin = oversample(x, y, data.features, smote, rng)
    return dataclasses.replace(
        fold_of(more, y[origin], x[:3], classes=3), real_rows=len(y), independent=False
    )


@pytest.mark.parametrize("smote", [False, True])
@pytest.mark.parametrize(
    ("name", "settings"),
    [("knn", {}), ("svm", {"C": (1.0,)}), ("kernel_ridge", {"landmarks": 200})],
)
def test_the_copies_of_an_oversampled_row_do_not_make_a_centre(name, settings, smote):
    unscaled = {"gamma": 0.2, "numbers": "robust", "centres": True}
    predictor = train(name, oversampled_fold(smote), **settings, **unscaled).predictors[-1]
    centres = predictor.examples.rows if name == "knn" else predictor.basis.centres
    assert np.abs(centres).max() < 3


@pytest.mark.parametrize("smote", [False, True])
def test_an_oversampled_class_of_one_row_is_still_blurred_and_keeps_its_share(smote):
    predictor = train("qda", oversampled_fold(smote)).predictors[0]
    assert abs(predictor.means[2, 1] - 3.3) > 0.05
    np.testing.assert_allclose(np.exp(predictor.log_priors), 1 / 3)


def test_a_fit_tells_its_methods_which_rows_are_real():
    a = np.append([50.0, 51, 52, 53], np.random.default_rng(0).normal(size=996))
    table = pl.DataFrame({"a": a, "y": a + np.random.default_rng(1).normal(size=1000) > 2})
    methods = {"knn": {"centres": True, "numbers": "standard"}}
    options = {"resample": "over", "trials": 1, "folds": 2, "jobs": 1}
    model = surefit.fit(table, "y", methods=methods, **options)
    held = [core.examples.rows for core in model._run.predictor.cores() if hasattr(core, "k")]
    assert held
    assert np.abs(np.vstack(held)).max() < 3
