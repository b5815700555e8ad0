"""Through `fit`: costs, priors, weights, thresholds and resampling, where the truth is known."""

import numpy as np
import pytest
from scipy.special import expit

import surefit

pytestmark = pytest.mark.filterwarnings("ignore::surefit.SurefitWarning")

LINEAR = {"methods": ["linear"], "trials": 1}
GRID = {"x": np.linspace(-2, 2, 41)}


def patients(rows=1500, seed=0):
    """The log-odds of "ill" are 2x - 2, which makes about 22% ill."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=rows)
    return {"x": x, "y": np.where(rng.random(rows) < expit(2 * x - 2), "ill", "well")}


def chance_of_ill(model):
    return model.predict_proba(GRID)[:, model.classes.index("ill")]


@pytest.mark.parametrize(
    "costs",
    [{"well": 1, "ill": 5}, {"ill": {"well": 5}, "well": {"ill": 1}}],
    ids=["flat", "nested"],
)
def test_costs_move_the_decision_once_and_leave_the_probabilities(costs):
    model = surefit.fit(patients(), "y", costs=costs, **LINEAR)
    chance = chance_of_ill(model)
    assert np.abs(chance - expit(2 * GRID["x"] - 2)).max() < 0.08
    assert np.array_equal(model.predict(GRID) == "ill", chance > 1 / 6)
    fresh = patients(20_000, 1)
    cost = np.mean((model.predict(fresh) != fresh["y"]) * np.where(fresh["y"] == "ill", 5, 1))
    assert model.risk.metric == "cost" and model.risk.exact
    assert model.risk.low < cost < model.risk.high


@pytest.mark.parametrize("resample", ["none", "under"])
def test_priors_shift_the_probabilities_once_and_reach_the_risk(resample):
    priors, fresh = {"ill": 0.6, "well": 0.4}, patients(20_000, 1)
    model = surefit.fit(patients(), "y", priors=priors, resample=resample, **LINEAR)
    is_ill = fresh["y"] == "ill"
    shift = np.log(0.6 / 0.4) - np.log(is_ill.mean() / (~is_ill).mean())
    assert np.abs(chance_of_ill(model) - expit(2 * GRID["x"] - 2 + shift)).max() < 0.08
    wrong, risk = model.predict(fresh) != fresh["y"], model.risks["error"]
    assert risk.exact
    assert risk.low < 0.6 * wrong[is_ill].mean() + 0.4 * wrong[~is_ill].mean() < risk.high


@pytest.mark.parametrize("resample", ["under", "over", "smote"])
def test_resampling_leaves_the_probabilities_true(resample):
    model = surefit.fit(patients(), "y", resample=resample, **LINEAR)
    assert np.abs(chance_of_ill(model) - expit(2 * GRID["x"] - 2)).max() < 0.08


def test_weights_reach_the_training_and_the_risk():
    rng = np.random.default_rng(0)
    x, counts = rng.normal(size=600), rng.random(600) < 0.3
    table = {"x": x, "w": np.where(counts, 1000.0, 1.0), "y": np.where(counts, x, -x)}
    model = surefit.fit(table, "y", weight="w", **LINEAR)
    assert model.predict({"x": [1.0]})[0] == pytest.approx(1, abs=0.05)
    assert model.risk.high < 0.3 and list(model.columns) == ["x"]


def test_shift_weights_bring_the_stated_risk_near_that_of_the_new_population():
    rng = np.random.default_rng(0)
    x, shifted = rng.normal(size=1500), rng.normal(0.8, 0.6, size=1500)
    table = {"x": x, "y": x**2 + rng.normal(0, 0.3, 1500)}
    weights = surefit.shift_weights(table, {"x": shifted}, "y")
    plain = surefit.fit(table, "y", **LINEAR)
    weighted = surefit.fit(table | {"w": weights}, "y", weight="w", **LINEAR)
    before, after = (
        np.sqrt(np.mean((model.predict({"x": shifted}) - shifted**2) ** 2) + 0.09)
        for model in (plain, weighted)
    )
    assert after < 0.7 * before
    assert weighted.risk.estimate == pytest.approx(after, rel=0.3)


def test_a_wanted_sensitivity_is_for_the_named_class_and_holds_on_new_rows():
    model = surefit.fit(patients(), "y", positive="ill", threshold={"sensitivity": 0.9}, **LINEAR)
    fresh = patients(20_000, 1)
    found = np.mean(model.predict(fresh)[fresh["y"] == "ill"] == "ill")
    assert found == pytest.approx(0.9, abs=0.04)
    assert model.risks["sensitivity"].low < found < model.risks["sensitivity"].high
    assert np.array_equal(model.predict(GRID) == "ill", chance_of_ill(model) >= model.threshold)


def test_balanced_error_cuts_near_the_share_of_the_positive_class():
    model = surefit.fit(patients(), "y", positive="ill", metric="balanced_error", **LINEAR)
    assert 0.12 < model.threshold < 0.35


def test_the_users_own_loss_is_the_risk():
    def capped(truth, predicted):
        return np.minimum(np.abs(truth - predicted), 1)

    x, noise = np.random.default_rng(0).normal(size=(2, 300))
    model = surefit.fit({"x": x, "y": x + noise}, "y", metric=(capped, (0, 1)), **LINEAR)
    losses = capped(x + noise, model.predict({"x": x}))[model.test_rows]
    assert (model.risk.metric, model.risk.exact) == ("capped", True)
    assert model.risk.estimate == pytest.approx(losses.mean())
