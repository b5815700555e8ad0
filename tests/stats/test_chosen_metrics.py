"""The metrics that are measured only when chosen, from the user's side."""

import json

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner
from sklearn import metrics as reference

import surefit
from surefit.cli.main import main

RNG = np.random.default_rng(0)
X = RNG.uniform(0, 2, 1500)
AMOUNTS = pl.DataFrame({"x": X, "y": np.exp(1 + X) * RNG.gamma(2, 0.5, len(X))})
CLASSES = pl.DataFrame({"x": X, "y": (RNG.random(len(X)) < X / 5).astype(int)})
QUICK = {"trials": 1, "folds": 2, "jobs": 1, "methods": ["lightgbm"], "choose": "best"}


@pytest.mark.parametrize(
    ("metric", "options", "factor"),
    [
        # The best prediction over the mean, for a gamma distribution of shape 2.
        ("pinball", {"quantile": 0.9}, 1.945),
        ("mape", {}, 0.347),
        ("rmsle", {}, 0.83),
        ("tweedie", {"power": 1.2}, 1.0),
        ("gamma", {}, 1.0),
    ],
)
def test_the_prediction_is_the_one_that_the_metric_asks_for(metric, options, factor):
    model = surefit.fit(AMOUNTS, "y", metric=metric, **options, **QUICK)
    assert np.median(model.predict(AMOUNTS) / np.exp(1 + X)) == pytest.approx(factor, rel=0.12)
    assert set(model.risks) == {metric, "rmse", "mae", "poisson", "r2"}


def test_the_parameter_steers_the_cut_and_is_saved(tmp_path):
    surefit.fit(CLASSES, "y", metric="fbeta", beta=3, **QUICK).save(tmp_path / "model.surefit")
    model, fresh = surefit.load(tmp_path / "model.surefit"), CLASSES.with_columns(x=0.99 * X)
    expected = reference.fbeta_score(fresh["y"], model.predict(fresh), beta=3)
    assert model.evaluate(fresh)["fbeta"].estimate == pytest.approx(expected)
    assert model.threshold < 0.18
    assert "beta 3" in str(model)


def test_the_command_line_takes_a_parameter(tmp_path):
    AMOUNTS.write_csv(path := tmp_path / "rows.csv")
    flags = "--truth y --prediction x --metric pinball --quantile 0.9 --json"
    risk = json.loads(CliRunner().invoke(main, ["certify", str(path), *flags.split()]).stdout)
    assert risk["estimate"] == pytest.approx(
        reference.mean_pinball_loss(AMOUNTS["y"], X, alpha=0.9)
    )
    assert "quantile is 0.9" in risk["claim"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"metric": "f1", "beta": 2}, 'beta is for the metric "fbeta"'),
        ({"quantile": 0.9}, 'quantile is for the metric "pinball"'),
        ({"metric": "tweedie", "power": 3}, "from 1 to 2"),
        ({"metric": "mape"}, '"y" has zeros'),
        ({"metric": "gamma"}, '"y" has zeros'),
        ({"metric": "recall"}, "Give a rate to reach"),
        ({"metric": "zzz"}, 'Choose from "log_loss".*"gamma"'),
    ],
)
def test_what_cannot_be_scored_is_refused(options, message):
    with pytest.raises(surefit.SurefitError, match=message):
        surefit.fit(CLASSES, "y", **options)


def test_grades_in_words_need_their_order():
    grades = ["low", "mid", "high"]
    truth, given = grades * 20, ["mid", "mid", "high"] * 20
    with pytest.warns(surefit.SurefitWarning, match='in the order "high", "low", "mid"'):
        surefit.certify(truth, given, "quadratic_kappa")
    expected = reference.cohen_kappa_score(truth, given, labels=grades, weights="quadratic")
    risk = surefit.certify(truth, given, "quadratic_kappa", classes=grades)
    assert risk.estimate == pytest.approx(expected)
