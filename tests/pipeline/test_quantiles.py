import io

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner
from scipy.stats import norm
from sklearn.linear_model import QuantileRegressor
from sklearn.metrics import mean_pinball_loss

import surefit
from surefit._models.predictors import SideBySide
from surefit._models.quantiles import Quantiles
from surefit._schema.columns import Rows
from surefit.cli.main import main

LEVELS = [0.1, 0.5, 0.9]
QUICK = {"trials": 1, "jobs": 1, "folds": 3}


def table(rows, seed):
    """The noise grows with b, which does not move the mean."""
    rng = np.random.default_rng(seed)
    a, b = rng.uniform(size=(2, rows))
    return pl.DataFrame({"a": a, "b": b, "y": 4 * a + (0.1 + 2 * b) * rng.normal(size=rows)})


def pinball(truth, predicted, levels=LEVELS):
    pairs = zip(predicted.T, levels, strict=True)
    return np.mean([mean_pinball_loss(truth, column, alpha=level) for column, level in pairs])


def best_possible(rows, levels=LEVELS):
    a, b = rows["a"].to_numpy()[:, None], rows["b"].to_numpy()[:, None]
    return pinball(rows["y"], 4 * a + (0.1 + 2 * b) * norm.ppf(levels), levels)


TRAIN, NEW = table(1000, 0), table(3000, 1)


@pytest.fixture(scope="module")
def model():
    return surefit.fit(TRAIN, "y", quantiles=LEVELS, methods=["linear"], choose="ensemble", **QUICK)


def test_quantiles_are_nearly_the_true_ones_and_predict_gives_the_median(model):
    found = model.predict_quantiles(NEW)
    assert pinball(NEW["y"], found) < 1.02 * best_possible(NEW)
    np.testing.assert_allclose((NEW[["y"]].to_numpy() <= found).mean(axis=0), LEVELS, atol=0.04)
    np.testing.assert_array_equal(found[:, 1], model.predict(NEW))
    assert model.predict_quantiles(NEW[:0]).shape == (0, 3)


def test_the_risk_is_the_mean_pinball_loss_on_the_test_rows(model):
    test = TRAIN[model.test_rows]
    found = model.predict_quantiles(test)
    assert model.risk.estimate == pytest.approx(pinball(test["y"], found))
    assert model.evaluate(NEW)["pinball"].estimate == pytest.approx(
        pinball(NEW["y"], model.predict_quantiles(NEW))
    )
    constants = np.tile(np.quantile(TRAIN["y"], LEVELS), (len(test), 1))
    assert model.baseline_risks["pinball"].estimate == pytest.approx(
        pinball(test["y"], constants), rel=0.02
    )
    share = np.mean(test["y"].to_numpy() <= found[:, 2])
    assert f"{share:.1%} for 0.9" in " ".join(repr(model).split())


def test_the_file_the_command_the_server_and_the_report_have_them(model, tmp_path):
    model.save(path := tmp_path / "model.surefit")
    NEW[:20].write_csv(rows := tmp_path / "rows.csv")
    expected = model.predict_quantiles(NEW[:20])
    np.testing.assert_array_equal(surefit.load(path).predict_quantiles(NEW[:20]), expected)
    output = CliRunner().invoke(main, ["predict", str(path), str(rows)]).stdout
    written = pl.read_csv(io.StringIO(output))
    assert written.columns == ["prediction", "quantile_0.1", "quantile_0.5", "quantile_0.9"]
    np.testing.assert_allclose(written.to_numpy()[:, 1:], expected)
    model.report(page := tmp_path / "report.html")
    assert "at or under each quantile" in page.read_text(encoding="utf-8")

    from served_models import answer, client_of

    sent = client_of(model).post("/predict", json={"rows": NEW[:1].drop("y").to_dicts()})
    served = answer(sent)["predictions"][0]["quantiles"]
    assert served == dict(zip(["0.1", "0.5", "0.9"], expected[0], strict=True))


def test_refit_keeps_the_quantiles_and_comparing_uses_them(model):
    again = model.refit(table(300, 2), protocol="refit", folds=2, jobs=1)
    losses = [pinball(NEW["y"], each.predict_quantiles(NEW)) for each in (model, again)]
    assert model.compare_with(again, NEW).estimate == pytest.approx(losses[0] - losses[1])


def test_many_quantiles_need_few_searches():
    levels = [round(0.05 * k, 2) for k in range(1, 20)]
    many = surefit.fit(TRAIN, "y", quantiles=levels, methods=["linear"], **QUICK)
    found = many.predict_quantiles(NEW)
    assert pinball(NEW["y"], found, levels) < 1.02 * best_possible(NEW, levels)
    assert np.all(np.diff(found) >= 0)


@pytest.mark.parametrize("levels", [(0.1, 0.3, 0.5, 0.8), (0.6, 0.7), (0.2,)])
def test_quantiles_never_cross_each_other_or_the_median(levels):
    rng = np.random.default_rng(0)
    median = rng.normal(size=(200, 1))
    quantiles = Quantiles(levels, SideBySide(()), rng.normal(size=(2, len(levels))))
    found = quantiles.predict(Rows(median), median)
    assert np.all(np.diff(found) >= 0)
    assert np.all((found - median) * (np.array(levels) - 0.5) >= 0)


def test_a_linear_model_is_quantile_regression():
    options = {"metric": "pinball", "quantile": 0.9, "methods": {"linear": {"penalty": 0}}}
    fitted = surefit.fit(TRAIN, "y", **options, **QUICK)
    train = TRAIN.with_row_index().filter(~pl.col("index").is_in(fitted.test_rows.tolist()))
    other = QuantileRegressor(quantile=0.9, alpha=0).fit(train["a", "b"].to_numpy(), train["y"])
    expected = [other.intercept_, *other.coef_]
    np.testing.assert_allclose(fitted.coefficients["coefficient"], expected, atol=0.12)


def test_a_forest_learns_the_spread_that_the_mean_does_not_show():
    forest = {"extra_trees": {"trees": 20, "min_leaf": 15}}
    options = {"metric": "pinball", "quantile": 0.9, "methods": forest, "choose": "best"}
    fitted = surefit.fit(TRAIN, "y", **options, **QUICK)
    calm, wild = fitted.predict({"a": [0.5, 0.5], "b": [0.1, 0.9]})
    assert wild - calm == pytest.approx(1.6 * norm.ppf(0.9), rel=0.4)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"quantiles": [0.9, 0.1]}, "rising fractions"),
        ({"quantiles": "10,90"}, "rising fractions"),
        ({"quantiles": []}, "rising fractions"),
        ({"quantiles": LEVELS, "metric": "rmse"}, "no other metric"),
        ({"quantiles": LEVELS, "protocol": "bbc"}, "neither protocol"),
    ],
)
def test_bad_options_are_refused(options, words):
    with pytest.raises(surefit.SurefitError, match=words):
        surefit.fit(TRAIN, "y", **options)
