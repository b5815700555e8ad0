"""Where a subject was found to matter, all that is said later is true of the stated risk."""

import numpy as np
import polars as pl
import pytest
from report_pages import Page, skip_drawing

import surefit


def visits(seed, subjects=40):
    rng = np.random.default_rng(seed)
    who = np.repeat(np.arange(subjects), 15)
    x, own = rng.normal(size=len(who)), 3 * rng.normal(size=subjects)
    y = x + own[who] + 0.3 * rng.normal(size=len(who))
    return pl.DataFrame({"patient": [f"p{seed}-{k}" for k in who], "x": x, "y": y})


@pytest.fixture(scope="module")
def model():
    with pytest.warns(surefit.SurefitWarning, match="subject"):
        return surefit.fit(visits(0), "y", methods=["linear"], trials=1, jobs=1)


def test_the_report_tells_the_test_rows_from_those_behind_the_risk(model, tmp_path, monkeypatch):
    skip_drawing(monkeypatch)
    model.report(tmp_path / "r.html")
    text = Page(tmp_path / "r.html").text
    assert len(model.test_rows) != model.risk.rows
    assert f"{len(model.test_rows)} rows, drawn at random" in text
    assert f'pictures were measured on {model.risk.rows} rows from groups of "patient"' in text


@pytest.mark.filterwarnings("ignore:.*not seen in training:surefit.SurefitWarning")
def test_new_rows_are_evaluated_by_subject(model):
    new = visits(1)
    risk = model.evaluate(new)["mae"]
    # Numbered as `evaluate` numbers them, so that the bootstrap draws the same subjects.
    options = {"metric": "mae", "group": new["patient"].rank("dense")}
    expected = surefit.certify(new["y"], model.predict(new), **options)
    assert (risk.low, risk.high) == pytest.approx((expected.low, expected.high))
    assert 'none of these groups of "patient"' in risk.claim
    with pytest.warns(surefit.SurefitWarning, match="has gaps"):
        ungrouped = model.evaluate(new.with_columns(new["patient"].scatter(0, None)))["mae"]
    assert ungrouped.high - ungrouped.low < (risk.high - risk.low) / 2


def test_the_test_rows_do_not_pass_for_new_subjects(model):
    with pytest.warns(surefit.SurefitWarning, match="only its"):
        risk = model.evaluate(visits(0))["rmse"]
    same = model.risk_by_use["same_source"]
    assert (risk.low, risk.high) == pytest.approx((same.low, same.high))
    assert 'does not hold for new values of "patient"' in risk.claim


@pytest.mark.filterwarnings("ignore:.*not seen in training:surefit.SurefitWarning")
def test_new_subjects_are_no_news_to_the_monitor(model):
    found = model.monitor(visits(2))
    assert (found.drifted, found.predictions.drifted, found.alarm) == ([], False, False)
    known = visits(0)[model.test_rows].drop("y")
    assert model.monitor(known).predictions.psi < 0.01
    worse = visits(3, subjects=120).with_columns(pl.col("y") + 12)
    assert model.monitor(worse).alarm
