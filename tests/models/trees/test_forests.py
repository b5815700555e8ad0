"""What every method that grows trees must do."""

import dataclasses
from importlib.util import find_spec

import numpy as np
import pytest
from tree_folds import train, tree_fold

from surefit._models.base import Clock
from surefit._models.registry import get_method
from surefit._storage.codec import decode, encode

QUICK = {
    "tree": {},
    "bagging": {"trees": 16},
    "random_forest": {"trees": 16},
    "extra_trees": {"trees": 16},
    "adaboost": {"rounds": (2, 5, 12)},
    "xgboost": {"rounds": (2, 5, 12), "learning_rate": 0.3, "depth": 4},
    "catboost": {"rounds": (2, 5, 12), "learning_rate": 0.3, "depth": 4},
}
NAMES = [name for name in QUICK if not get_method(name).extra or find_spec(name)]


def fold_for(name, classes=0, **more):
    native = name in ("tree", "xgboost")
    return tree_fold(classes, gaps=name != "adaboost", levels=12 * native, **more)


@pytest.mark.parametrize("classes", [0, 2, 4])
@pytest.mark.parametrize("name", NAMES)
def test_learns_and_predicts_what_its_path_says(name, classes):
    data = fold_for(name, classes, weighted=True)
    path = train(name, data, **QUICK[name])
    for predictor, predicted in list(zip(path.predictors, path.predictions, strict=True))[::2]:
        stored = decode(*encode(predictor.compact()))
        np.testing.assert_allclose(stored.predict(data.x_valid), predicted, rtol=1e-9)
        np.testing.assert_allclose(predictor.predict(data.x_valid[:1]), predicted[:1], rtol=1e-9)
    constant = np.log(classes) if classes else data.y_valid.var()
    assert min(map(data.validation_loss, path.predictions)) < 0.9 * constant
    if classes:
        assert path.predictions.min() > 0
        np.testing.assert_allclose(path.predictions.sum(axis=2), 1)


@pytest.mark.parametrize("name", NAMES)
def test_the_thread_count_changes_nothing(name):
    one, three = (fold_for(name, 3, rows=1500, threads=threads) for threads in (1, 3))
    paths = [train(name, data, **QUICK[name]) for data in (one, three)]
    np.testing.assert_array_equal(paths[0].predictions, paths[1].predictions)


@pytest.mark.parametrize("classes", [0, 2])
@pytest.mark.parametrize("name", [n for n in NAMES if get_method(n).path_setting])
def test_a_path_agrees_with_separate_fits(name, classes):
    data = fold_for(name, classes)
    path = train(name, data, **QUICK[name])
    for position in (1, len(path.points) // 2, -1):
        point = {get_method(name).path_setting: (path.points[position],)}
        alone = train(name, data, **QUICK[name] | point)
        np.testing.assert_allclose(alone.predictions[0], path.predictions[position], rtol=1e-9)


@pytest.mark.parametrize("classes", [0, 2])
@pytest.mark.parametrize("name", [n for n in NAMES if get_method(n).obeys_monotone])
def test_obeys_monotone(name, classes):
    data = fold_for(name, classes)
    signs = np.array([1, -1, 0, 0])[: data.x.shape[1]]
    path = train(name, dataclasses.replace(data, monotone=signs), **QUICK[name])
    for predictor in (path.predictors[len(path.points) // 2], path.predictors[-1]):
        for feature in (0, 1):
            x = np.repeat(data.x_valid[:40], 30, axis=0)
            x[:, feature] = np.tile(np.linspace(-3, 3, 30), 40)
            rises = signs[feature] * np.diff(predictor.predict(x)[:, -1].reshape(40, 30))
            assert rises.min() >= -1e-6
            assert feature or rises.max() > 0


@pytest.mark.parametrize("classes", [0, 3])
@pytest.mark.parametrize("name", [n for n in NAMES if get_method(n).anytime])
def test_an_expired_clock_leaves_a_predictor(name, classes):
    data = fold_for(name, classes, clock=Clock(called_off=lambda: True))
    path = train(name, data)
    assert path.cut_short
    assert path.points[-1] <= 1
    np.testing.assert_allclose(path.predictors[-1].predict(data.x_valid), path.predictions[-1])


@pytest.mark.parametrize("classes", [0, 2, 3])
@pytest.mark.parametrize("name", NAMES)
def test_copes_with_no_signal_and_no_validation_rows(name, classes):
    data = fold_for(name, classes, rows=12)
    y = np.arange(12) % classes if classes else np.full(12, 7.0)
    flat = dataclasses.replace(
        data, x=np.zeros_like(data.x), y=y, x_valid=data.x_valid[:0], y_valid=y[:0]
    )
    path = train(name, flat, **QUICK[name])
    assert path.predictions.shape == (len(path.points), 0, max(classes, 1))
    predicted = decode(*encode(path.predictors[-1].compact())).predict(data.x_valid)
    np.testing.assert_allclose(predicted, 1 / classes if classes else 7, atol=0.2)


@pytest.mark.parametrize("name", NAMES)
def test_a_large_or_tiny_target_loses_no_precision(name):
    data = fold_for(name)
    for shift, scale in ((1e10, 1), (0, 1e-30)):
        moved = dataclasses.replace(data, y=shift + scale * data.y)
        predictions = (train(name, moved, **QUICK[name]).predictions - shift) / scale
        assert min(map(data.validation_loss, predictions)) < 0.6 * data.y_valid.var()


@pytest.mark.parametrize("name", [name for name in NAMES if name != "adaboost"])
def test_cheaper_settings_are_valid_and_cost_less(name):
    method = get_method(name)
    shape = dataclasses.replace(tree_fold(3).shape, rows=100_000)
    settings = method.with_defaults({})
    changes = method.cheaper(settings, shape, method.seconds(settings, shape) / 20)
    assert all(method.settings[key].accept(value) == value for key, value in changes.items())
    assert method.seconds({**settings, **changes}, shape) < 0.7 * method.seconds(settings, shape)
