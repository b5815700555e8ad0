"""Standard errors of coefficients, against statsmodels."""

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm

import surefit

ROWS = 400
FIGURES = ["estimate", "std_error", "low", "high"]
links = sm.families.links


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    age, dose, noise = rng.normal(size=(3, ROWS))
    score = age - 0.7 * dose
    return pl.DataFrame(
        {
            "age": 50 + 10 * age,
            "dose": 0.01 * dose,
            "noise": noise,
            "amount": score + rng.normal(size=ROWS),
            "count": rng.poisson(np.exp(2 + 0.3 * score)),
            "flag": np.where(score + rng.logistic(size=ROWS) > 0, "yes", "no"),
            "w": rng.uniform(0.5, 3, ROWS),
            "clinic": rng.integers(0, 40, ROWS),
            "day": np.arange(ROWS),
        }
    )


def fitted(table, target, method="linear", settings=None, **options):
    roles = [options[role] for role in ("weight", "group", "order_by") if role in options]
    data = table.select("age", "dose", "noise", target, *roles)
    methods = {method: {"penalty": 0} if settings is None else settings}
    model = surefit.fit(data, target, methods=methods, trials=1, jobs=1, folds=2, **options)
    is_test = np.isin(np.arange(ROWS), model.test_rows)
    return model, table.filter(~is_test), table.filter(is_test)


def design(rows, columns=("age", "dose", "noise")):
    return sm.add_constant(rows.select(columns).to_numpy())


def assert_matches(frame, result):
    expected = np.column_stack([result.params, result.bse, result.conf_int()])
    np.testing.assert_allclose(frame.select(FIGURES).to_numpy(), expected, rtol=1e-5)


def test_least_squares_equals_statsmodels_after_loading(table, tmp_path):
    model, train, _ = fitted(table, "amount")
    model.save(tmp_path / "m.surefit")
    loaded = surefit.load(tmp_path / "m.surefit")
    assert_matches(loaded.coefficients, sm.OLS(train["amount"].to_numpy(), design(train)).fit())
    assert loaded.coefficients["odds_ratio"].is_null().all()
    assert "320 training rows" in loaded.coefficients_note


@pytest.mark.parametrize(
    ("method", "link", "positive"),
    [
        ("linear", links.Logit, "no"),
        ("probit", links.Probit, "yes"),
        ("cloglog", links.CLogLog, "no"),
    ],
)
def test_two_classes_equal_statsmodels(table, method, link, positive):
    model, train, _ = fitted(table, "flag", method, positive=positive)
    y = (train["flag"] == positive).to_numpy().astype(float)
    result = sm.GLM(y, design(train), sm.families.Binomial(link())).fit(tol=1e-13)
    assert_matches(model.coefficients, result)
    ratios = model.coefficients["odds_ratio"].to_numpy()
    expected = [np.nan, *np.exp(result.params[1:])] if method == "linear" else [np.nan] * 4
    np.testing.assert_allclose(ratios, expected, rtol=1e-4)


def test_counts_get_robust_errors(table):
    model, train, _ = fitted(table, "count", "poisson", task="regression")
    result = sm.GLM(train["count"].to_numpy(), design(train), sm.families.Poisson()).fit(
        cov_type="HC0"
    )
    expected = result.bse * np.sqrt(len(train) / result.df_resid)
    np.testing.assert_allclose(model.coefficients["std_error"], expected, rtol=1e-5)


@pytest.mark.filterwarnings("ignore:The test rows come from only")
@pytest.mark.parametrize("role", ["weight", "group", "order_by"])
def test_weights_groups_and_time_get_sandwiches(table, role):
    column = {"weight": "w", "group": "clinic", "order_by": "day"}[role]
    model, train, _ = fitted(table, "amount", **{role: column})
    weights = train["w"].to_numpy() if role == "weight" else 1.0
    clusters = train["clinic"] if role == "group" else np.arange(len(train)) * 10 // len(train)
    kind = {"cov_type": "cluster", "cov_kwds": {"groups": np.asarray(clusters)}}
    terms = model.coefficients["term"][1:].to_list()
    result = sm.WLS(train["amount"].to_numpy(), design(train, terms), weights).fit(
        use_t=True, **({"cov_type": "HC1"} if role == "weight" else kind)
    )
    assert_matches(model.coefficients, result)


def test_selected_terms_are_estimated_on_the_test_rows(table):
    model, _, test = fitted(table, "amount", "subset", {"size": 2})
    frame = model.coefficients
    result = sm.OLS(test["amount"].to_numpy(), design(test, ["age", "dose"]))
    assert_matches(frame[:3], result.fit(cov_type="HC1", use_t=True))
    assert frame.select(FIGURES).row(3) == (None,) * 4
    assert "80 test rows" in model.coefficients_note


def test_a_penalty_with_no_test_rows_gives_the_reason(table):
    model, *_ = fitted(table, "amount", settings={"penalty": 0.5}, protocol="bbc")
    assert model.coefficients["std_error"].is_null().all()
    assert "no rows were held out" in model.coefficients_note


def test_a_term_that_separates_the_classes_has_none(table):
    sure = (pl.col("flag") == "yes") & (pl.col("day") % 8 == 0)
    model, *_ = fitted(
        table.with_columns(noise=sure.cast(float)), "flag", settings={"penalty": 0.01}, test=0.5
    )
    test = table[model.test_rows].filter(~sure)
    result = sm.Logit((test["flag"] == "yes").to_numpy(), design(test, ["age", "dose"])).fit(disp=0)
    assert model.coefficients["estimate"].to_list()[:3] == pytest.approx(result.params, 1e-4)
    assert model.coefficients["estimate"][3] is None


def test_levels_are_compared_with_the_commonest_under_an_exposure(table):
    ward = np.array(list("abbc"))[np.arange(ROWS) % 4]
    counts = np.random.default_rng(0).poisson(table["w"].to_numpy() * np.where(ward == "a", 9, 3))
    data = table.select("w", count=counts, ward=ward)
    methods = {"poisson": {"penalty": 0}}
    model = surefit.fit(data, "count", exposure="w", methods=methods, trials=1, jobs=1, folds=2)
    train = data.filter(~np.isin(np.arange(ROWS), model.test_rows))
    x = design(
        train.with_columns(a=(pl.col("ward") == "a") * 1, c=(pl.col("ward") == "c") * 1), ["a", "c"]
    )
    result = sm.GLM(
        train["count"].to_numpy(), x, sm.families.Poisson(), exposure=train["w"].to_numpy()
    ).fit(cov_type="HC0")
    found = model.coefficients.filter(pl.col("term") != "ward = b")
    np.testing.assert_allclose(found["estimate"], result.params, rtol=1e-5)
    np.testing.assert_allclose(found["std_error"], result.bse * np.sqrt(320 / 317), rtol=1e-5)
    assert 'difference from "ward = b"' in model.coefficients_note
