"""Agreement of the exported boosters with the libraries that trained them."""

import dataclasses

import numpy as np
import pytest
from sklearn.ensemble import AdaBoostClassifier, AdaBoostRegressor
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from tree_folds import complete, train, tree_fold

from surefit._features.base import Feature
from surefit._models.boosting.methods import catboost, xgboost
from surefit._models.boosting.methods.base import BoostingSchedule, objective_of
from surefit._storage.codec import encode
from surefit.stats._metrics import get_metric

PROBLEMS = [(0, "rmse"), (0, "mae"), (0, "poisson"), (2, "log_loss"), (4, "log_loss")]
BOOSTERS = ["lightgbm", "xgboost", "catboost"]


@pytest.mark.parametrize("levels", [5, 40])
@pytest.mark.parametrize(("classes", "metric"), PROBLEMS)
def test_xgboost_predicts_as_the_library_does(classes, metric, levels):
    pytest.importorskip("xgboost")
    data = tree_fold(classes, levels=levels, metric=metric, weighted=True)
    settings, objective = complete("xgboost", rounds=(10,), learning_rate=0.3), objective_of(data)
    library, _ = xgboost.boost(settings, data, objective)
    # Between two training values the exported cuts lie halfway, and the library's at the upper one.
    x = np.random.default_rng(0).permuted(np.vstack([data.x] * 2), axis=0)
    scores = library.predict(xgboost.matrix_of(x, data, objective), output_margin=True)
    predictor = train("xgboost", data, **settings).predictors[-1]
    np.testing.assert_allclose(predictor.predict(x), objective.outputs(scores), 1e-5, 1e-5)
    matrix = xgboost.matrix_of(x[:40], data, objective)
    shares = library.predict(matrix, pred_contribs=True).reshape(40, len(objective.start), -1)
    found = predictor.contributions(x[:40], x[:0])
    np.testing.assert_allclose(found[:, :, :-1], objective.scale * shares[:, :, :-1], atol=1e-5)


@pytest.mark.parametrize(
    ("built", "asked", "used"), [(1, "cuda", "cuda"), (0, "cuda", "cpu"), (1, "cpu", "cpu")]
)
def test_xgboost_uses_cuda_only_where_asked_and_built(monkeypatch, built, asked, used):
    pytest.importorskip("xgboost")
    monkeypatch.setattr("xgboost.build_info", lambda: {"USE_CUDA": built})
    data = tree_fold(device=asked)
    assert xgboost.parameters(complete("xgboost"), data, objective_of(data))["device"] == used


@pytest.mark.parametrize(("classes", "metric"), PROBLEMS)
def test_catboost_predicts_as_the_library_does(classes, metric, tmp_path, monkeypatch):
    pytest.importorskip("catboost")
    monkeypatch.chdir(tmp_path)
    data = tree_fold(classes, metric=metric, weighted=True)
    settings, objective = complete("catboost", rounds=(10,), learning_rate=0.3), objective_of(data)
    cuts = [catboost.cut_points(column) for column in data.x.T]
    library = catboost.boost(settings, data, objective, BoostingSchedule.of(settings, data), cuts)
    x = np.vstack([data.x, data.x_valid] * 3)
    scores = library.predict(catboost.binned(x, cuts), "RawFormulaVal").reshape(len(x), -1)
    predictor = train("catboost", data, **settings).predictors[-1]
    expected = objective.outputs(scores + objective.start)
    np.testing.assert_allclose(predictor.predict(x), expected, 1e-6, 1e-6)
    assert not list(tmp_path.iterdir())

    totals = predictor.contributions(x[:50], data.x).sum(axis=2)
    np.testing.assert_allclose(totals, objective.base + objective.scale * scores[:50], atol=1e-6)


@pytest.mark.parametrize("classes", [0, 2, 3])
@pytest.mark.parametrize("name", ["xgboost", "catboost"])
def test_a_run_that_stops_improving_ends(name, classes):
    pytest.importorskip(name)
    path = train(name, tree_fold(classes), learning_rate=0.4, depth=4)
    losses = [tree_fold(classes).validation_loss(predicted) for predicted in path.predictions]
    assert not path.cut_short
    assert path.points[np.argmin(losses)] < path.points[-1] < 150


@pytest.mark.parametrize("classes", [2, 4])
def test_adaboost_classifies_as_the_library_does(classes):
    data = tree_fold(classes, gaps=False)
    library = AdaBoostClassifier(
        DecisionTreeClassifier(max_depth=2), n_estimators=15, learning_rate=0.5, random_state=0
    ).fit(data.x, data.y)
    path = train("adaboost", data, rounds=tuple(range(1, 16)), depth=2)
    staged = list(library.staged_predict(data.x_valid))
    np.testing.assert_array_equal(path.predictions.argmax(axis=2), staged)


def test_adaboost_regresses_as_the_library_does():
    data = tree_fold(gaps=False)
    data = dataclasses.replace(data, y=(data.y - data.y.mean()) / data.y.std())
    library = AdaBoostRegressor(
        DecisionTreeRegressor(max_depth=2), n_estimators=15, learning_rate=0.5, random_state=0
    ).fit(data.x, data.y)
    path = train("adaboost", data, rounds=tuple(range(1, 16)), depth=2)
    staged = np.array(list(library.staged_predict(data.x_valid)))
    # A leaf may hold copies of one row, so it gives the nearest mean of five targets in a row.
    means = np.sort(data.y).reshape(-1, 5).mean(axis=1)
    nearest = means[np.abs(staged[:, :, np.newaxis] - means).argmin(axis=2)]
    np.testing.assert_allclose(path.predictions[:, :, 0], nearest, atol=1e-9)


def rmse(predicted, truth):
    return np.sqrt(np.mean((predicted[:, 0] - truth) ** 2))


@pytest.mark.parametrize("name", BOOSTERS)
def test_a_tree_without_a_split_does_not_end_the_run(name):
    pytest.importorskip(name)
    rng = np.random.default_rng(0)
    x = np.column_stack([rng.normal(size=600), np.arange(600) % 150 == 0]).astype(np.float32)
    y = x[:, 0] + 0.15 * rng.normal(size=600)
    flag = Feature("flag", (1,), "binary")
    for seed in range(3):
        data = dataclasses.replace(
            tree_fold(seed=seed),
            x=x[:450],
            y=y[:450],
            x_valid=x[450:],
            y_valid=y[450:],
            features=[Feature("x", (0,)), flag],
        )
        path = train(name, data)
        assert min(rmse(predicted, data.y_valid) for predicted in path.predictions) < 0.25
        for predictor, predicted in zip(path.predictors, path.predictions, strict=True):
            np.testing.assert_allclose(predictor.predict(data.x_valid), predicted, atol=1e-9)


@pytest.mark.parametrize("metric", ["rmse", "mae", "poisson"])
@pytest.mark.parametrize("name", BOOSTERS)
def test_the_targets_origin_and_unit_do_not_matter(name, metric):
    pytest.importorskip(name)
    plain = tree_fold()
    loss = get_metric(metric).training_loss
    plain = dataclasses.replace(plain, shape=dataclasses.replace(plain.shape, loss=loss))

    def error(origin, unit):
        y, y_valid = origin + unit * plain.y, origin + unit * plain.y_valid
        data = dataclasses.replace(plain, y=y, y_valid=y_valid)
        path = train(name, data, rounds=(40,), learning_rate=0.2)
        predicted = path.predictors[-1].compact().predict(data.x_valid)
        np.testing.assert_allclose(predicted, path.predictions[-1], 0, 1e-4 * unit)
        return rmse(predicted, y_valid) / unit

    usual = error(10, 1)
    assert usual < 0.7 * plain.y_valid.std()
    for origin, unit in [(1e9, 1), (1e-8, 1e-9), (1e41, 1e40)]:
        assert error(origin, unit) < 1.1 * usual


@pytest.mark.parametrize("name", BOOSTERS)
def test_one_wild_target_does_not_hide_the_others_under_absolute_error(name):
    pytest.importorskip(name)
    data = tree_fold(metric="mae")
    data = dataclasses.replace(data, y=np.append(data.y[:-1], 1e13))
    predicted = train(name, data, rounds=(40,), learning_rate=0.2).predictions[-1]
    assert np.median(np.abs(predicted[:, 0] - data.y_valid)) < 0.5


@pytest.mark.parametrize("metric", ["rmse", "mae"])
@pytest.mark.parametrize("name", BOOSTERS)
def test_a_booster_holds_no_rows_value(name, metric):
    pytest.importorskip(name)
    rng = np.random.default_rng(0)
    x = rng.uniform(1000, 9000, (101, 3)).astype(np.float32)
    x[::7, 1] = np.nan
    y = 1e5 + 10 * x[:, 0].astype(float) + 3e4 * np.isnan(x[:, 1])
    data = dataclasses.replace(tree_fold(metric=metric), x=x, y=y)
    booster = train(name, data, rounds=(20,)).predictors[-1].compact()
    held = np.concatenate([[booster.scale], *(array.ravel() for array in encode(booster)[1])])
    assert np.count_nonzero((held > 1000) & (held < 9000)) >= 20
    planted = np.concatenate([x.ravel(), 2 * np.nanmax(x, axis=0), y])
    assert not np.isclose(held[:, np.newaxis], planted, rtol=2e-7, atol=0).any()
