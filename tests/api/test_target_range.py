import may_warn
import numpy as np
import pytest

import surefit
from surefit import SurefitError, SurefitWarning

LINE = {"methods": ["linear"], "trials": 1, "jobs": 1}
FAR = {"x": [-30.0, 30.0]}


def prices(rows, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=rows)
    return {"x": x, "y": np.exp(3 + x + rng.normal(0, 0.5, rows))}


def line(low, high, rows=300):
    rng = np.random.default_rng(0)
    x = rng.random(rows)
    return {"x": x, "y": low + (high - low) * (0.95 * x + 0.05 * rng.random(rows))}


@pytest.mark.parametrize("protocol", ["holdout", "refit", "bbc"])
@may_warn.of_a_leak
@may_warn.of_odd_rows
def test_a_share_stays_a_share_when_saved(protocol, tmp_path):
    surefit.fit(line(0, 1), "y", protocol=protocol, **LINE).save(tmp_path / "share.surefit")
    model = surefit.load(tmp_path / "share.surefit")
    assert model.predict(FAR).tolist() == [0, 1]
    ends = model.predict_interval(FAR)
    assert (ends.min(), ends.max()) == (0, 1)
    assert model.coefficients["term"].to_list() == ["(intercept)", "x"]


def test_the_risk_is_that_of_the_clipped_predictions():
    table = prices(400)
    with pytest.warns(SurefitWarning, match="outside the bounds 0 to 50 in"):
        model = surefit.fit(table, "y", bounds=(0, 50), **LINE)
    predicted = model.predict(table)[model.test_rows]
    assert (predicted.min(), predicted.max()) == (0, 50)
    errors = predicted - table["y"][model.test_rows]
    assert model.risk.estimate == pytest.approx(np.sqrt(np.mean(errors**2)))


@may_warn.of_a_leak
@may_warn.of_odd_rows
def test_bounds_override_or_are_refused():
    assert surefit.fit(line(0, 1), "y", bounds=(None, None), **LINE).predict(FAR)[0] < 0
    with pytest.raises(SurefitError, match="no row of it is within"):
        surefit.fit(line(5, 50), "y", bounds=(0, 1), **LINE)
    with pytest.raises(SurefitError, match="bounds is for a number"):
        surefit.fit({"x": range(60), "y": ["a", "b"] * 30}, "y", bounds=(0, 1), **LINE)


def test_intervals_of_a_skewed_target_cover_low_and_high_predictions():
    model = surefit.fit(prices(3000), "y", methods=["tree"], trials=1, jobs=1)
    fresh = prices(20_000, 1)
    predicted, (low, high) = model.predict(fresh), model.predict_interval(fresh).T
    held = (low <= fresh["y"]) & (fresh["y"] <= high)
    for part in np.array_split(np.argsort(predicted), 5):
        assert held[part].mean() == pytest.approx(0.9, abs=0.05)
    assert low.min() >= 0
    assert np.median((high - predicted) / (predicted - low)) > 1.3
