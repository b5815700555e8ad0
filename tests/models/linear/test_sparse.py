"""The lasso and the elastic net against scikit-learn, and against their optimality conditions."""

import may_warn
import numpy as np
import pytest
from linear_folds import CLASSES, draw, fold, some_weights, train
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.linear_model import ElasticNet, LogisticRegression

SHARES = {"lasso": 1.0, "elastic_net": 0.5}


def reference(x, y, weight, penalty, share):
    l1, l2 = penalty * share, penalty * (1 - share)
    if y.dtype.kind == "f":
        l1 *= np.sqrt(np.cov(y, aweights=weight, bias=True))
        model = ElasticNet(l1 / 2 + l2, l1_ratio=l1 / (l1 + 2 * l2), tol=1e-10, max_iter=10**5)
        return model.fit(x, y, weight).predict(x)[:, None]
    total = l1 + 2 * l2
    model = LogisticRegression(
        C=1 / (len(y) * total), l1_ratio=l1 / total, solver="saga", tol=1e-7, max_iter=10**4
    )
    return model.set_params(random_state=0).fit(x, y, weight).predict_proba(x)


@pytest.mark.parametrize("name", SHARES)
@pytest.mark.parametrize("task", CLASSES)
@may_warn.of_the_name_c
def test_path_agrees_with_separate_fits_by_scikit_learn(name, task):
    x, y = draw(task)
    weight = some_weights(len(y))
    path = train(name, fold(x, y, weight))
    for point in range(6, len(path.points), 4):
        expected = reference(x, y, weight, path.points[point], SHARES[name])
        assert_allclose(path.predictions[point], expected, atol=3e-3 * max(y.std(), 1))


@pytest.mark.parametrize("name", SHARES)
@pytest.mark.parametrize("task", CLASSES)
@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
def test_wide_path_meets_the_optimality_conditions(name, task, layout):
    x, y = draw(task, 60, 200)
    x *= np.abs(x) > 0.5
    y = y if CLASSES[task] else y / y.std()
    path = train(name, fold(layout(x), y), penalty=(0.3, 0.1, 0.05, 0.02, 0.01))
    for penalty, fit, predicted in zip(path.points, path.predictors, path.predictions, strict=True):
        l1, l2 = penalty * SHARES[name], penalty * (1 - SHARES[name])
        slopes = predicted - np.eye(CLASSES[task])[y] if CLASSES[task] else 2 * (predicted.T - y).T
        slopes = slopes[:, -len(fit.intercept) :] / len(y)
        gradient, is_active = x.T @ slopes + 2 * l2 * fit.weights, fit.weights != 0
        assert_allclose(gradient[is_active], -l1 * np.sign(fit.weights[is_active]), atol=1e-3)
        assert np.abs(gradient[~is_active]).max() <= l1 + 1e-3
        assert_allclose(slopes.sum(axis=0), 0, atol=1e-3)
    assert is_active.any()


def test_lasso_counts_its_non_zero_weights_and_starts_with_none():
    x, y = draw("regression", 300, 20)
    path = train("lasso", fold((x - x.mean(axis=0)) / x.std(axis=0), y))
    supports = [tuple(np.flatnonzero(each.weights)) for each in path.predictors]
    assert list(path.parameters) == [len(support) + 1 for support in supports]
    assert supports[0] == ()
    assert (0, 1, 2) in supports


@pytest.mark.parametrize("task", CLASSES)
def test_no_penalty_is_the_plain_fit(task):
    data = fold(*draw(task))
    plain = train("linear", data, penalty=(0.0,)).predictions[0]
    assert_allclose(train("lasso", data, penalty=(0.1, 0.0)).predictions[1], plain, atol=1e-6)
