import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from sklearn.metrics import mean_poisson_deviance

import surefit

GLM = {"methods": {"poisson": {"penalty": 0}}, "trials": 1, "jobs": 1, "exposure": "years"}


def policies(rows, seed):
    """Long policies go with high values of a, so that a model could mistake one for the other."""
    rng = np.random.default_rng(seed)
    a, b = rng.normal(size=(2, rows))
    years = rng.lognormal(0.5 * a, 0.8)
    claims = rng.poisson(years * np.exp(-0.5 + 0.4 * a - 0.6 * b))
    return pl.DataFrame({"a": a, "years": years, "b": b, "claims": claims})


TABLE, NEW = policies(800, 0), policies(2000, 1)


@pytest.fixture(scope="module")
def model():
    return surefit.fit(TABLE, "claims", **GLM)


def training_rows(model):
    return TABLE[np.setdiff1d(np.arange(len(TABLE)), model.test_rows)]


def test_it_is_the_poisson_glm_with_an_offset(model, tmp_path):
    a, years, b, claims = training_rows(model).to_numpy().T
    design = sm.add_constant(np.column_stack([a, b]))
    glm = sm.GLM(claims, design, sm.families.Poisson(), offset=np.log(years)).fit()
    assert model.coefficients["term"].to_list() == ["(intercept)", "a", "b"]
    np.testing.assert_allclose(model.coefficients["coefficient"], glm.params, atol=1e-4)
    model.save(tmp_path / "model.surefit")
    found = surefit.load(tmp_path / "model.surefit").predict(training_rows(model))
    np.testing.assert_allclose(found, glm.fittedvalues, rtol=1e-3)


def test_risks_are_of_counts_and_the_baseline_is_one_rate(model):
    train, test = training_rows(model), TABLE[model.test_rows]
    rate = train["claims"].sum() / train["years"].sum()
    assert model.baseline_risks["poisson"].estimate == pytest.approx(
        mean_poisson_deviance(test["claims"], rate * test["years"])
    )
    assert model.evaluate(NEW)["poisson"].estimate == pytest.approx(
        mean_poisson_deviance(NEW["claims"], model.predict(NEW))
    )
    low, high = model.predict_interval(NEW).T
    claims = NEW["claims"].to_numpy()
    assert np.mean((low <= claims) & (claims <= high)) > 0.85


def test_a_blend_is_in_proportion_to_the_exposure_even_past_the_largest_count():
    table = TABLE.with_columns(pl.col("claims").clip(0, 1))
    options = {"methods": ["lightgbm", "linear"], "trials": 2, "folds": 3, "jobs": 1}
    blend = surefit.fit(table, "claims", exposure="years", **options)
    longer = NEW.with_columns(pl.col("years") * 3)
    np.testing.assert_allclose(blend.predict(longer), 3 * blend.predict(NEW))
    assert blend.predict(longer).max() > 1


def test_under_squared_error_no_stack_adds_a_count_without_an_exposure(monkeypatch):
    monkeypatch.setattr("surefit._search.selection._better", lambda mean, stack, _: stack)
    # A step suits the booster and a slope the line, so the blend needs both.
    rate = 20 + 4 * pl.col("a") + 5 * (pl.col("b") > 0)
    table = TABLE.with_columns(claims=(rate * pl.col("years")).round())
    methods = {"lightgbm": {"rounds": 15}, "linear": {}}
    options = {"methods": methods, "trials": 2, "folds": 3, "jobs": 1}
    blend = surefit.fit(table, "claims", exposure="years", metric="rmse", **options)
    assert (blend.leaderboard["weight"] > 0).sum() == 2
    longer = NEW.with_columns(pl.col("years") * 3)
    np.testing.assert_allclose(blend.predict(longer), 3 * blend.predict(NEW))


def test_explanations_add_up_to_the_count(model):
    parts = model.explain(NEW[:1])
    total = parts["base"][0] + parts["contribution"].sum()
    assert total == pytest.approx(model.predict(NEW[:1])[0])


def test_refit_and_compare_keep_the_offset(model):
    rates = model.refit(NEW, jobs=1).predict({"a": [0, 0], "b": [0, 0], "years": [1, 2]})
    np.testing.assert_allclose(rates, np.exp(-0.5) * np.array([1, 2]), rtol=0.1)
    compared = surefit.compare(
        ["baseline", "linear"], TABLE, "claims", exposure="years", folds=3, jobs=1
    )
    rate = TABLE["claims"].sum() / TABLE["years"].sum()
    expected = mean_poisson_deviance(TABLE["claims"], rate * TABLE["years"])
    assert compared.table["cv"].max() == pytest.approx(expected, rel=0.03)


def test_an_update_learns_a_new_rate(model):
    doubled = NEW.with_columns(pl.col("claims") * 2)
    later = model.update(doubled)
    assert 1.3 < later.predict(NEW).sum() / model.predict(NEW).sum() < 2.1
    train = training_rows(model)
    expected = train["claims"].sum() / train["years"].sum() * NEW["years"]
    assert later.baseline_risks["poisson"].estimate == pytest.approx(
        mean_poisson_deviance(doubled["claims"], expected)
    )


@pytest.mark.parametrize("years", [0.0, -1.0, None])
def test_an_exposure_must_be_above_zero(model, years):
    table = TABLE.with_columns(TABLE["years"].clone().scatter(6, years))
    with pytest.raises(surefit.SurefitError, match=r'exposure column "years".*first in row 7'):
        surefit.fit(table, "claims", **GLM)
    with pytest.raises(surefit.SurefitError, match=r'exposure "years" is .* above 0'):
        model.predict(table)


def test_it_is_needed_to_predict_and_needs_a_metric_of_means(model):
    with pytest.raises(surefit.SurefitError, match='needs: "years"'):
        model.predict(NEW.drop("years"))
    with pytest.raises(surefit.SurefitError, match="expected count"):
        surefit.fit(TABLE, "claims", metric="mae", **GLM)
