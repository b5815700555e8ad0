"""The linear SVM against exact solvers, the perceptron, and the calibration of their scores."""

import numpy as np
import pytest
from linear_folds import draw, fold, some_weights, train
from numpy.testing import assert_allclose
from scipy import sparse, special
from sklearn.svm import SVC, SVR

from surefit._models.calibration import held_out_split
from surefit._models.linear.methods.margins import fit_calibrator
from surefit._models.linear.solvers.losses import Hinge
from surefit._models.linear.solvers.ridge import ridge_path

COSTS = (0.003, 0.03, 0.3, 3.0)


def test_hinge_path_is_within_one_percent_of_the_exact_optimum():
    x, y = draw("binary")
    weight = some_weights(len(y))
    fits = ridge_path(x, Hinge(y, weight), [1 / (2 * len(y) * cost) for cost in COSTS])
    for cost, fit in zip(COSTS, fits, strict=True):
        exact = SVC(C=cost, kernel="linear", tol=1e-6).fit(x, y, weight)
        ours, least = (
            np.sum(weights**2) / 2 + cost * weight @ np.maximum(1 - (2 * y - 1) * scores, 0)
            for weights, scores in [
                (fit.linear.weights, fit.linear.scores(x)[:, 0]),
                (exact.coef_, exact.decision_function(x)),
            ]
        )
        assert ours == pytest.approx(least, rel=0.01)


def test_linear_svm_ranks_rows_as_the_exact_machine_with_the_same_cost():
    x, y = draw("binary")
    path = train("linear_svm", fold(x, y), C=COSTS)
    for cost, fitted in zip(COSTS, path.predictors, strict=True):
        exact = SVC(C=cost, kernel="linear").fit(x, y).decision_function(x)
        assert np.corrcoef(exact, fitted.scores(x)[:, 0])[0, 1] > 0.998


def test_regression_agrees_with_the_exact_machine():
    x, y = draw("regression")
    standard = (y - y.mean()) / y.std()
    path = train("linear_svm", fold(x, y), C=COSTS, epsilon=0.2)
    for cost, predicted in zip(COSTS, path.predictions, strict=True):
        exact = SVR(kernel="linear", C=cost, epsilon=0.2).fit(x, standard).predict(x)
        assert np.abs((predicted[:, 0] - y.mean()) / y.std() - exact).mean() < 0.02


@pytest.mark.parametrize("name", ["linear_svm", "perceptron"])
@pytest.mark.parametrize("task", ["binary", "multiclass"])
@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
def test_probabilities_are_nearly_as_good_as_those_of_the_true_model(name, task, layout):
    x, y = draw(task, 2000)
    data = fold(layout(x[:800]), y[:800], valid=(layout(x[800:]), y[800:]))
    ours, logistic = (
        data.validation_loss(train(n, data).predictions[-1]) for n in (name, "linear")
    )
    assert ours < 1.15 * logistic


@pytest.mark.parametrize("name", ["linear_svm", "perceptron"])
def test_memorised_noise_does_not_make_it_confident(name):
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(400, 300)), rng.integers(2, size=400)
    data = fold(x[:120], y[:120], valid=(x[120:], y[120:]))
    assert data.validation_loss(train(name, data).predictions[-1]) < 0.8


def test_perceptron_separates_separable_classes_and_its_path_is_its_separate_fits():
    x, _ = draw("binary")
    x = x[np.abs(x[:, 0] - x[:, 1]) > 0.5]
    data = fold(x, (x[:, 0] > x[:, 1]).astype(int))
    path = train("perceptron", data, passes=(2, 12), averaged=False)
    scores = path.predictors[-1].scores(x)[:, 0]
    assert scores[data.y == 0].max() < scores[data.y == 1].min()
    alone = train("perceptron", data, passes=(12,), averaged=False)
    assert_allclose(alone.predictions[0], path.predictions[1])


def test_calibrator_recovers_a_known_slope_and_offset():
    rng = np.random.default_rng(0)
    scores = rng.normal(size=(20_000, 1)) * 100
    y = (rng.random(20_000) < special.expit(0.02 * scores[:, 0] - 1)).astype(int)
    found = fit_calibrator(scores, np.arange(20_000), fold(scores, y))
    assert (found.weights[0, 0], found.intercept[0]) == pytest.approx((0.02, -1), rel=0.06)


def test_calibrator_takes_the_class_shares_from_all_rows_not_the_held_out_few():
    y = np.arange(400) % 2
    lopsided = np.append(np.flatnonzero(y)[:150], np.flatnonzero(1 - y)[:50])
    found = fit_calibrator(np.zeros((200, 1)), lopsided, fold(np.zeros((400, 1)), y))
    assert_allclose(found.predict(np.zeros((1, 1))), 0.5, atol=0.01)


def test_a_class_of_one_row_stays_in_training_and_no_held_out_rows_give_the_class_shares():
    x, y = draw("binary", 40)
    lone = fold(x, y).inner_split(0.25)[1][0]
    y[lone] = 2
    data = fold(x, y)
    inside, outside = held_out_split(data)
    assert lone in inside
    assert sorted([*inside, *outside]) == list(range(40))
    shares = fit_calibrator(np.zeros((0, 3)), outside[:0], data).predict(np.ones((1, 3)))
    assert_allclose(shares[0], np.bincount(y) / 40)
