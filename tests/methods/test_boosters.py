"""Agreement of the exported boosters with the libraries that trained them."""

import dataclasses

import numpy as np
import pytest
from sklearn.ensemble import AdaBoostClassifier, AdaBoostRegressor
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from tree_folds import complete, train, tree_fold

from surefit.methods import catboost as catboost_method
from surefit.methods import xgboost as xgboost_method
from surefit.methods.trees.boosters import Schedule, objective_of

PROBLEMS = [(0, "rmse"), (0, "mae"), (0, "poisson"), (2, "log_loss"), (4, "log_loss")]


@pytest.mark.parametrize("levels", [5, 40])
@pytest.mark.parametrize(("classes", "metric"), PROBLEMS)
def test_xgboost_predicts_as_the_library_does(classes, metric, levels):
    data = tree_fold(classes, levels=levels, metric=metric, weighted=True)
    settings, objective = complete("xgboost", rounds=(10,), learning_rate=0.3), objective_of(data)
    library, _ = xgboost_method.boost(settings, data, objective)
    x = np.vstack([data.x, data.x_valid])
    scores = library.predict(xgboost_method.matrix_of(x, data, objective), output_margin=True)
    predictor = train("xgboost", data, **settings).predictors[-1]
    np.testing.assert_allclose(predictor.predict(x), objective.outputs(scores), 1e-5, 1e-5)
    np.testing.assert_allclose(predictor.contributions(x).sum(axis=2), predictor.scores(x), 0, 1e-9)


@pytest.mark.parametrize(
    ("built", "asked", "used"), [(1, "cuda", "cuda"), (0, "cuda", "cpu"), (1, "cpu", "cpu")]
)
def test_xgboost_uses_cuda_only_where_asked_and_built(monkeypatch, built, asked, used):
    monkeypatch.setattr("xgboost.build_info", lambda: {"USE_CUDA": built})
    data = tree_fold(device=asked)
    assert (
        xgboost_method.parameters(complete("xgboost"), data, objective_of(data))["device"] == used
    )


@pytest.mark.parametrize(("classes", "metric"), PROBLEMS)
def test_catboost_predicts_as_the_library_does(classes, metric, tmp_path, monkeypatch):
    pytest.importorskip("catboost")
    monkeypatch.chdir(tmp_path)
    data = tree_fold(classes, metric=metric, weighted=True)
    settings, objective = complete("catboost", rounds=(10,), learning_rate=0.3), objective_of(data)
    cuts = [catboost_method.cut_points(column) for column in data.x.T]
    library = catboost_method.boost(settings, data, objective, Schedule.of(settings, data), cuts)
    x = np.vstack([data.x, data.x_valid] * 3)
    scores = library.predict(catboost_method.binned(x, cuts), "RawFormulaVal").reshape(len(x), -1)
    predictor = train("catboost", data, **settings).predictors[-1]
    expected = objective.outputs(scores + objective.start)
    np.testing.assert_allclose(predictor.predict(x), expected, 1e-6, 1e-6)
    assert not list(tmp_path.iterdir())

    direction = np.arange(1.0, 1 + scores.shape[1])
    shares = predictor.as_booster(direction, data.x).contributions(x[:300])
    np.testing.assert_allclose(
        shares.sum(axis=(1, 2)), predictor.scores(x[:300]) @ direction, 0, 1e-9
    )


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
    staged = list(library.staged_predict(data.x_valid))
    np.testing.assert_allclose(path.predictions[:, :, 0], staged, atol=1e-9)
