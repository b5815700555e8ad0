import json

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner

import surefit
from surefit import SurefitError, SurefitWarning
from surefit._models.fairness.solvers import fit_tilt
from surefit.cli.main import main

QUICK = {"methods": ["linear"], "trials": 1, "jobs": 1, "group": False, "order_by": False}
PARITY = {"column": "sex", "criterion": "demographic_parity", "gap": 0.08}


def applicants(rows, seed=0):
    rng = np.random.default_rng(seed)
    is_male = rng.random(rows) < 0.6
    skill, height = rng.normal(1.0 * is_male), rng.normal(3.0 * is_male)
    hired = rng.random(rows) < 1 / (1 + np.exp(1.5 - 2 * skill))
    sex = np.where(is_male, "male", "female")
    return pl.DataFrame({"skill": skill, "height": height, "sex": sex, "hired": hired})


def gap_among(model, table, *masks):
    selected, is_male = model.predict(table), (table["sex"] == "male").to_numpy()
    return max(abs(selected[m & is_male].mean() - selected[m & ~is_male].mean()) for m in masks)


TABLE, FRESH = applicants(3000), applicants(30_000, 1)
HIRED, ALL = FRESH["hired"].to_numpy(), np.ones(len(FRESH), bool)


@pytest.fixture(scope="module")
def model():
    return surefit.fit(TABLE, "hired", fairness=PARITY, **QUICK)


def test_the_gap_holds_on_new_rows_without_the_column(model):
    assert list(model.columns) == ["skill", "height"]
    assert 0.01 < gap_among(model, FRESH, ALL) < 0.08


def test_the_figures_are_those_of_the_rule_delivered(model, tmp_path):
    model.save(tmp_path / "m.surefit")
    loaded, test = surefit.load(tmp_path / "m.surefit"), TABLE[model.test_rows]
    plain = surefit.fit(TABLE, "hired", ignore="sex", **QUICK)
    stated, every = loaded.to_dict()["fairness"], np.ones(len(test), bool)
    error = np.mean(loaded.predict(test.drop("sex")) != test["hired"].to_numpy())
    assert loaded.risks["error"].estimate == pytest.approx(error)
    assert stated["gap"] == pytest.approx(gap_among(loaded, test, every))
    assert stated["unconstrained_gap"] == pytest.approx(gap_among(plain, test, every))
    assert stated["cost"]["estimate"] == pytest.approx(error - plain.risks["error"].estimate)
    assert stated["low"] <= gap_among(model, FRESH, ALL) <= stated["high"]
    assert '"sex" is not needed at prediction' in repr(loaded)
    loaded.report(tmp_path / "m.html")
    assert "demographic parity" in (tmp_path / "m.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("criterion", "positive", "masks"),
    [("equal_opportunity", False, [~HIRED]), ("equalized_odds", True, [HIRED, ~HIRED])],
)
def test_rates_within_a_class_are_held(criterion, positive, masks):
    fairness = {"column": "Sex", "criterion": criterion, "gap": 0.1, "use_column": positive}
    model = surefit.fit(TABLE, "hired", fairness=fairness, positive=positive, **QUICK)
    assert ("sex" in model.columns) == positive
    assert gap_among(model, FRESH, *masks) < 0.1 < model.to_dict()["fairness"]["unconstrained_gap"]


def test_a_refit_on_all_rows_keeps_the_constraint(model):
    again = model.refit(applicants(3000, 2), jobs=1, protocol="refit")
    assert gap_among(again, FRESH, ALL) < 0.08
    assert "a sibling's gap" in repr(again)


def test_the_command_takes_test_rows_apart_and_names_rows_without_a_group(tmp_path):
    TABLE.with_columns(sex=pl.when(pl.int_range(3000) > 9).then("sex")).write_csv(
        tmp_path / "a.csv"
    )
    FRESH[:900].write_csv(tmp_path / "b.csv")
    flags = ["--fairness", json.dumps(PARITY), "--test", str(tmp_path / "b.csv"), "--json"]
    flags += ["--methods", "linear", "--trials", "1", "--jobs", "1", "-o", str(tmp_path / "m")]
    result = CliRunner().invoke(main, ["fit", str(tmp_path / "a.csv"), "--target", "hired", *flags])
    assert 'In 10 training rows "sex" is missing' in result.stderr
    own = gap_among(surefit.load(tmp_path / "m"), FRESH[:900], ALL[:900])
    assert json.loads(result.stdout)["fairness"]["gap"] == pytest.approx(own)


def test_too_few_rows_for_the_gap_are_warned_of():
    with pytest.warns(SurefitWarning, match="true gap may be over 0.05"):
        surefit.fit(TABLE[:400], "hired", fairness=PARITY | {"gap": 0.05}, **QUICK)


@pytest.mark.parametrize(
    ("target", "options", "words"),
    [
        ("hired", {"fairness": {"column": "sex"}}, "fairness cannot be"),
        ("hired", {"fairness": PARITY | {"gap": 3}}, "between 0 and 1"),
        ("hired", {"fairness": PARITY | {"column": "height"}}, "2 to 8 groups"),
        ("hired", {"fairness": PARITY | {"column": "hired"}}, "both the target and fairness"),
        ("hired", {"fairness": PARITY, "protocol": "bbc"}, "no test rows"),
        ("skill", {"fairness": PARITY, "task": "regression"}, "fairness is for classes"),
    ],
)
def test_what_cannot_be_held_is_refused(target, options, words):
    with pytest.raises(SurefitError, match=words):
        surefit.fit(TABLE[:300], target, **QUICK, **options)


def test_nothing_drops_the_constraint_in_silence(model):
    with pytest.raises(SurefitError, match="only at this model's threshold"):
        model.with_threshold(0.2)
    with pytest.raises(SurefitError, match="not of compare"):
        surefit.compare(["linear", "lda"], TABLE, "hired", fairness=PARITY)


@pytest.mark.parametrize("seed", range(40))
def test_a_rule_that_decides_alike_for_all_is_not_tilted_to_certainty(seed):
    # Groups that the inputs cannot tell apart, and a gap that few other rules can hold.
    rng = np.random.default_rng(seed)
    chance, of_male = rng.uniform(0.02, 0.98, 200), rng.uniform(0.49, 0.51, 200)
    is_male, hired = rng.random(200) < 0.5, rng.random(200) < chance
    chances = np.column_stack([1 - chance, chance, 1 - of_male, of_male])
    pairs = [(rows & is_male, rows & ~is_male) for rows in (hired, ~hired)]
    contrasts = np.array([men / men.sum() - women / women.sum() for men, women in pairs])
    tilt = fit_tilt(chances, np.full(200, 0.005), contrasts, np.full(2, 1e-4), 0.5, 1)
    assert tilt.predict(chances).min() > 1e-10
