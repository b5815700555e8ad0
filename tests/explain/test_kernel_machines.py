"""Support vectors, margins and predictive variance, against scikit-learn."""

import numpy as np
import polars as pl
import pytest
from sklearn.gaussian_process import GaussianProcessRegressor, kernels
from sklearn.svm import SVC

import surefit

pytestmark = pytest.mark.filterwarnings("ignore:.*fewer than 10 test rows")


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    a, b, noise = rng.normal(size=(3, 150))
    score = np.sin(2 * a) + b + 0.4 * noise
    return pl.DataFrame(
        {"a": 50 + 10 * a, "b": b, "amount": score, "flag": np.where(score > 0, "yes", "no")}
    )


def reloaded(table, target, methods, tmp_path, **options):
    options = {"choose": "best", "trials": 1, "jobs": 1, "folds": 2} | options
    model = surefit.fit(table.select("a", "b", target), target, methods=methods, **options)
    model.save(tmp_path / "m.surefit")
    return surefit.load(tmp_path / "m.surefit"), np.delete(np.arange(150), model.test_rows)


def standardised(rows, train):
    x = train.select("a", "b").to_numpy()
    return (rows.select("a", "b").to_numpy() - x.mean(axis=0)) / x.std(axis=0)


def test_support_vectors_and_margin(table, tmp_path):
    svm = {"svm": {"kernel": "linear", "C": 1.0, "numbers": "standard"}}
    model, train = reloaded(table, "flag", svm, tmp_path, positive="yes")
    reference = SVC(kernel="linear", tol=1e-6)
    reference.fit(standardised(table[train], table[train]), table[train]["flag"])
    found, order = model.support_vectors(), np.argsort(reference.support_)
    assert found["row"].to_list() == train[reference.support_[order]].tolist()
    assert found.select("a", "b", "flag").equals(table[found["row"]].drop("amount"))
    np.testing.assert_allclose(found["multiplier"], reference.dual_coef_[0, order], atol=0.05)
    assert model.margin() == pytest.approx(1 / np.linalg.norm(reference.coef_), rel=0.01)
    with pytest.raises(surefit.SurefitError, match="Only a gaussian_process"):
        model.predict_variance(table)


def test_centres_are_not_passed_off_as_rows(table, tmp_path):
    model, _ = reloaded(table, "flag", {"svm": {"centres": True, "C": 1.0}}, tmp_path)
    assert model._run.support is None
    with pytest.raises(surefit.SurefitError, match="hold centres"):
        model.support_vectors()


@pytest.mark.parametrize(
    ("formula", "kernel"),
    [
        ("matern32", kernels.Matern(1.0, nu=1.5)),
        ("gaussian + 0.5 * linear", kernels.RBF(0.5) + 0.5 * kernels.DotProduct(0.0, "fixed")),
    ],
)
def test_predictive_variance(table, tmp_path, formula, kernel):
    process = {"gaussian_process": {"kernel": formula, "numbers": "standard"}}
    model, train = reloaded(table, "amount", process, tmp_path)
    core = next(model._run.predictor.cores())
    prior, stretch, y = core.prior, core.basis.space.stretch, table[train]["amount"].to_numpy()

    def reference(signal):
        process = GaussianProcessRegressor(
            signal * kernel, alpha=signal * prior.noise, optimizer=None
        )
        return process.fit(standardised(table[train], table[train]) * stretch, y - y.mean())

    fresh = pl.DataFrame({"a": [45.0, 52.0, 85.0], "b": [0.0, 1.0, -3.0]})
    x = standardised(fresh, table[train]) * stretch
    variance = reference(prior.signal).predict(x, return_std=True)[1] ** 2
    np.testing.assert_allclose(model.predict_variance(fresh, noise=False), variance, rtol=1e-6)
    assert model.predict_variance(fresh) - variance == pytest.approx([0.16] * 3, rel=0.4)
    evidence = [reference(prior.signal * f).log_marginal_likelihood_value_ for f in (0.97, 1, 1.03)]
    assert np.argmax(evidence) == 1
