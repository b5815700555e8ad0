"""Folds with almost nothing to learn from, for the linear and generative methods."""

import numpy as np
import pytest
from linear_folds import CLASSES, draw, fold, train
from numpy.testing import assert_allclose

from surefit._models.registry import get_method

NAMES = ["linear", "lasso", "elastic_net", "subset", "polynomial", "probit", "cloglog", "poisson"]
NAMES += ["lda", "qda", "naive_bayes", "kde_bayes", "perceptron", "linear_svm"]
CASES = [(name, task) for name in NAMES for task in CLASSES if task in get_method(name).tasks]


@pytest.mark.parametrize(("name", "task"), CASES)
def test_features_that_never_vary_give_the_usual_target(name, task):
    y = abs(draw(task, 120)[1])
    predicted = train(name, fold(np.tile([0.0, 0.3], (120, 1)), y)).predictions
    usual = np.bincount(y) / 120 if CLASSES[task] else y.mean()
    # Calibration sees only a quarter of the rows, and the SVM's regression is nearer the median.
    tolerance = 0.2 * y.std() + 0.05 if name in ("perceptron", "linear_svm") else 1e-3
    assert np.abs(predicted - usual).max() < tolerance


@pytest.mark.parametrize("name", [name for name, task in CASES if task == "regression"])
@pytest.mark.parametrize("value", [0.0, 0.1, 1e9])
def test_a_constant_target_is_predicted(name, value):
    x, _ = draw("regression", 30)
    assert_allclose(train(name, fold(x, np.full(30, value))).predictions, value, 1e-6, 1e-6)


@pytest.mark.parametrize(("name", "task"), CASES)
@pytest.mark.parametrize("fault", ["a row per class", "a weightless class", "a far outlier"])
def test_predictions_stay_finite(name, task, fault):
    x, y = draw(task, 24, 3)
    y, weight = abs(y), None
    if fault == "a row per class":
        kept = np.unique(y, return_index=True)[1][:3]
        x, y = x[kept], y[kept]
    elif fault == "a weightless class":
        weight = (y != y[0]) / np.mean(y != y[0])
    else:
        x[0, 0] = 1e12
    predicted = train(name, fold(x, y, weight, valid=(np.vstack([x, -1e9 * x]), np.tile(y, 2))))
    assert np.isfinite(predicted.predictions).all()
    if CLASSES[task]:
        assert_allclose(predicted.predictions.sum(axis=2), 1)
