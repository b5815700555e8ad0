"""Discriminant analysis and naive Bayes against scikit-learn and SciPy."""

import numpy as np
import pytest
from linear_folds import draw, fold, some_weights, train
from numpy.testing import assert_allclose
from scipy import sparse, special, stats
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.naive_bayes import BernoulliNB, CategoricalNB, GaussianNB, MultinomialNB

from surefit._features.base import Feature
from surefit._storage.codec import decode, encode


@pytest.mark.parametrize("task", ["binary", "multiclass"])
@pytest.mark.parametrize(("rows", "width"), [(200, 6), (30, 60)])
def test_lda_path_agrees_with_scikit_learn(task, rows, width):
    x, y = draw(task, 2 * rows, width)
    path = train("lda", fold(x[:rows], y[:rows], valid=(x[rows:], y[rows:])))
    for shrinkage, predicted in zip(path.points, path.predictions, strict=True):
        model = LinearDiscriminantAnalysis("lsqr", shrinkage).fit(x[:rows], y[:rows])
        assert_allclose(predicted, model.predict_proba(x[rows:]), atol=1e-5)


@pytest.mark.parametrize("pooling", [0.0, 0.4])
def test_qda_path_agrees_with_normal_densities(pooling):
    x, y = draw("multiclass")
    priors = np.bincount(y) / len(y)
    own = np.array([np.cov(x[y == k].T, bias=True) for k in range(3)])
    pooled = np.tensordot(priors, own, 1)
    path = train("qda", fold(x, y), shrinkage=(1.0, 0.3, 0.0), pooling=pooling)
    for shrinkage, fit, predicted in zip(
        path.points, path.predictors, path.predictions, strict=True
    ):
        covariances = (1 - shrinkage) * ((1 - pooling) * own + pooling * pooled)
        covariances += shrinkage * pooled.trace() / 6 * np.eye(6)
        normals = [stats.multivariate_normal(x[y == k].mean(0), covariances[k]) for k in range(3)]
        logs = np.column_stack([normal.logpdf(x) for normal in normals]) + np.log(priors)
        assert_allclose(predicted, special.softmax(logs, axis=1), atol=1e-8)
        assert_allclose(fit.predict(x), predicted)


@pytest.mark.parametrize("name", ["lda", "qda"])
def test_a_weight_counts_as_repeated_rows(name):
    x, y = draw("multiclass")
    counts = np.arange(len(y)) % 3
    weighted = train(name, fold(x, y, counts / counts.mean()))
    repeated = train(name, fold(x.repeat(counts, axis=0), y.repeat(counts), valid=(x, y)))
    assert_allclose(weighted.predictions, repeated.predictions, atol=1e-9)


def mixed_columns():
    x, y = draw("multiclass")
    words = np.random.default_rng(0).poisson(1 + np.eye(3)[y]).astype(float)
    parts = [x[:, :2], (x[:, 2:3] > 0) * 1.0, np.digitize(x[:, :1], [-1, 0, 1]) * 1.0, words]
    kinds = ["number", "number", "number", "category", "count", "count", "count"]
    return parts, y, [Feature(f"x{j}", (min(j, 4),), kind) for j, kind in enumerate(kinds)]


@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
def test_naive_bayes_is_the_product_of_scikit_learns_four(layout):
    parts, y, features = mixed_columns()
    weight = some_weights(len(y))
    data = fold(layout(np.hstack(parts)), y, weight, features=features)
    path = train("naive_bayes", data, smoothing=(3.0, 0.1), added_variance=0.0)
    for alpha, predicted in zip(path.points, path.predictions, strict=True):
        models = [GaussianNB(var_smoothing=0)]
        models += [kind(alpha=alpha) for kind in (BernoulliNB, CategoricalNB, MultinomialNB)]
        logs = sum(
            m.fit(x, y, weight).predict_log_proba(x) for m, x in zip(models, parts, strict=True)
        )
        expected = special.softmax(logs - 3 * np.log(np.bincount(y, weight)), axis=1)
        assert_allclose(predicted, expected, atol=1e-9)


@pytest.mark.parametrize("name", ["naive_bayes", "kde_bayes"])
def test_a_missing_value_or_unseen_level_counts_as_an_absent_column(name):
    parts, y, features = mixed_columns()
    x = np.hstack(parts)
    fitted = train(name, fold(x, y, features=features)).predictors[0]
    without = train(name, fold(x[:, 1:2], y)).predictions[0]
    x[:, [0, 2]], x[:, 3], x[:, 4:] = np.nan, 17, 0
    assert_allclose(fitted.predict(x), without, atol=1e-6)


def test_kde_bayes_tells_apart_classes_with_one_mean_and_variance():
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=600)
    x = np.where(y, rng.choice([-1, 1], 600) + 0.1 * rng.normal(size=600), rng.normal(size=600))
    x[0] = 1e9
    data = fold(x[:400, None], y[:400], valid=(x[400:, None], y[400:]))
    path = train("kde_bayes", data)
    assert np.mean(path.predictions[-1].argmax(axis=1) == y[400:]) > 0.8
    alone = train("kde_bayes", data, bandwidth=(path.points[3],))
    assert_allclose(alone.predictions[0], path.predictions[3])


@pytest.mark.parametrize("name", ["lda", "qda", "naive_bayes", "kde_bayes"])
def test_a_lone_row_a_constant_and_an_absurd_input_give_valid_saved_predictions(name):
    x, y = draw("binary", 40)
    x[:, 3], y[0] = 2.0, 2
    new = np.vstack([x, np.full(6, 1e200)])
    for fitted in train(name, fold(x, y)).predictors:
        assert_allclose(fitted.predict(new).sum(axis=1), 1)
        assert np.array_equal(decode(*encode(fitted)).predict(new), fitted.predict(new))
