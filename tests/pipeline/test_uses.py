"""The risk for the use that a table suggests, with `group` and `order_by` unset."""

import json
from datetime import date, timedelta

import numpy as np
import pytest
from click.testing import CliRunner

import surefit
from surefit._pipeline import dependence, other_uses
from surefit.cli.main import main

ROWS = 600
QUICK = {"methods": {"lightgbm": {"rounds": 60, "learning_rate": 0.2}}, "trials": 1, "folds": 3}

pytestmark = pytest.mark.filterwarnings("ignore:.*(come from only|not seen in training)")


def subjects(seed=0, effect=2.0, count=60, rows=ROWS, spelling="K{}".format):
    """`trait` is the same in all of a subject's rows, so a model can recognise the subject."""
    rng = np.random.default_rng(seed)
    who, x = rng.integers(count, size=rows), rng.normal(size=rows)
    y = x + effect * rng.normal(size=count)[who] + rng.normal(0, 0.5, rows)
    ref = [spelling(10_000 * seed + number) for number in who]
    return {"ref": ref, "trait": rng.normal(size=count)[who], "x": x, "y": y}


def drifting(slope=8.0, start=0.0, end=1.0):
    rng = np.random.default_rng(round(start))
    time, x = np.linspace(start, end, ROWS), rng.normal(size=ROWS)
    made = [date(2020, 1, 1) + timedelta(round(1000 * each)) for each in time]
    return {"made": made, "x": x, "y": x + slope * time + rng.normal(0, 0.5, ROWS)}


def rmse(model, table):
    return np.sqrt(np.mean((model.predict(table, allow_broken=True) - table["y"]) ** 2))


@pytest.fixture(scope="module")
def by_subject():
    with pytest.warns(surefit.SurefitWarning, match='"ref" acts as a subject'):
        return surefit.fit(subjects(), "y", **QUICK)


def test_the_risk_is_that_on_new_subjects(by_subject):
    uses = by_subject.risk_by_use
    assert list(uses) == ["same_source", "new_groups"]
    assert by_subject.risk == uses["new_groups"] == by_subject.risks["rmse"]
    assert 'new groups of "ref"' in by_subject.risk.claim
    truth = rmse(by_subject, subjects(1, count=2000, rows=2000))
    assert uses["same_source"].estimate < by_subject.risk.low < truth < by_subject.risk.high
    assert uses["same_source"].high < min(truth, by_subject.risk.estimate)


def test_intervals_for_a_row_hold_on_new_subjects(by_subject):
    new = subjects(1, count=2000, rows=2000)
    low, high = by_subject.predict_interval(new).T
    assert np.mean((low <= new["y"]) & (new["y"] <= high)) > 0.85


def test_intervals_on_new_subjects_are_not_far_too_wide():
    # Subjects with too few rows to be named are the only ones with large errors out of fold.
    with pytest.warns(surefit.SurefitWarning, match='"ref" acts as a subject'):
        table = subjects(effect=7.0, count=50, rows=400)
        model = surefit.fit(table, "y", methods=["linear"], trials=1, folds=2, jobs=1)
    new = subjects(1, effect=7.0, count=2000, rows=2000)
    low, high = model.predict_interval(new).T
    needed = 2 * np.quantile(np.abs(model.predict(new) - new["y"]), 0.9)
    assert 0.7 * needed < np.median(high - low) < 2 * needed


def test_the_model_still_knows_its_own_subjects(by_subject):
    assert "ref" in by_subject.columns
    assert by_subject.risk_by_use["same_source"].estimate < 0.8 * by_subject.risk.estimate


def test_each_use_is_in_the_summary_the_json_and_the_file(by_subject, tmp_path):
    by_subject.save(tmp_path / "m.surefit")
    loaded = surefit.load(tmp_path / "m.surefit")
    assert loaded.risk_by_use == by_subject.risk_by_use
    assert list(loaded.to_dict()["risk_by_use"]) == ["same_source", "new_groups"]
    assert "more rows from the same source: RMSE" in str(loaded)
    assert 'new groups of "ref": RMSE' in str(loaded)


@pytest.mark.parametrize(
    ("spelling", "options"),
    [(int, {}), (lambda number: f"Ann {'abcdefgh'[number % 8]}{'klmnopqr'[number // 8]}", {}),
     ("K{}".format, {"ignore": ["ref"]})],
)  # fmt: skip
def test_a_subject_is_found_however_it_is_written_and_if_it_is_no_input(spelling, options):
    with pytest.warns(surefit.SurefitWarning, match='"ref" acts as a subject'):
        model = surefit.fit(subjects(spelling=spelling), "y", **QUICK, **options)
    assert model.risk == model.risk_by_use["new_groups"]


def test_the_risk_is_that_of_the_next_period():
    with pytest.warns(surefit.SurefitWarning, match='"made" acts as a time'):
        model = surefit.fit(drifting(), "y", **QUICK)
    assert model.risk == model.risk_by_use["later"]
    truth = rmse(model, drifting(start=1.0, end=1.2))
    assert model.risk_by_use["same_source"].high < truth
    assert model.risk.low < truth < model.risk.high
    # It has learnt the latest period too.
    assert rmse(model, drifting(start=0.9)) < 0.8


@pytest.mark.parametrize("table", [subjects(effect=0), drifting(slope=0)])
def test_a_harmless_column_leaves_the_exact_interval_and_gives_no_warning(table):
    labelled = table | {"y": table["y"] > 0}
    model = surefit.fit(labelled, "y", metric="error", **QUICK)
    assert list(model.risk_by_use) == ["same_source"] and model.risk.exact


@pytest.mark.parametrize(("table", "flag"), [(subjects(), "group"), (drifting(), "order-by")])
def test_false_says_that_a_use_will_not_arise(table, flag, tmp_path):
    model = surefit.fit(table, "y", **QUICK, **{flag.replace("-", "_"): False})
    assert list(model.risk_by_use) == ["same_source"]
    surefit.read(table).write_csv(tmp_path / "t.csv")
    words = f"--target y --methods linear --trials 1 --no-{flag} --json".split()
    files = [str(tmp_path / "t.csv"), "-o", str(tmp_path / "m.surefit")]
    result = CliRunner().invoke(main, ["fit", *files, *words])
    assert list(json.loads(result.stdout)["risk_by_use"]) == ["same_source"]


def test_a_named_group_is_the_only_use():
    assert list(surefit.fit(subjects(), "y", group="ref", **QUICK).risk_by_use) == ["new_groups"]


def test_measures_and_ordinary_categories_cost_no_check(monkeypatch):
    monkeypatch.setattr(dependence, "quick_outputs", lambda *_: pytest.fail("it was checked"))
    rng = np.random.default_rng(0)
    town = np.minimum(rng.geometric(0.17, ROWS), 26) - 1
    table = {
        "age": rng.normal(45, 12, ROWS).round(),
        "town": [f"{'abcdefghijklmnopqrstuvwxyz'[each]}ton" for each in town],
        "y": rng.normal(size=26)[town] + rng.normal(size=ROWS),
    }
    assert list(surefit.fit(table, "y", **QUICK).risk_by_use) == ["same_source"]


def test_a_use_that_there_was_no_time_for_is_in_the_claim(monkeypatch):
    monkeypatch.setattr(other_uses, "run_trials", lambda *_: {})
    with pytest.warns(surefit.SurefitWarning, match="acts as a subject"):
        model = surefit.fit(subjects(), "y", **QUICK)
    assert 'does not hold for new values of "ref"' in model.risk.claim


def test_a_leak_enters_the_claim_with_the_figure_without_it():
    rng = np.random.default_rng(0)
    x, noise = rng.normal(size=(2, ROWS))
    with pytest.warns(surefit.SurefitWarning, match='Without "paid"') as caught:
        model = surefit.fit({"x": x, "paid": 3 * (x + noise), "y": x + noise}, "y", **QUICK)
    assert '"paid", a suspected leak' in model.risk.claim
    figure = str(caught[0].message).split()[-1].rstrip(".")
    assert float(figure) == pytest.approx(noise.std(), rel=0.1)
    assert figure in str(model)


def test_parkinsons_patients(shared_data):
    table = shared_data / "parkinsons_telemonitoring.csv.gz"
    with pytest.warns(surefit.SurefitWarning, match="acts as a"):
        model = surefit.fit(table, "total_UPDRS", **QUICK)
    assert model.risk == model.risk_by_use["new_groups"]
    assert model.risk.low > 3 * model.risk_by_use["same_source"].high


def test_rows_of_one_moment_help_each_other_and_do_not_flatter_the_risk():
    def moments(year):
        rng = np.random.default_rng(year)
        minutes, which = np.sort(rng.integers(500_000, size=250)), rng.integers(250, size=3000)
        when = np.datetime64(f"{year}-01-01T00:00:00", "us") + minutes[which].astype("m8[m]")
        x = rng.normal(size=3000)
        return {"when": when, "x": x, "y": x + 2 * rng.normal(size=250)[which]}

    methods = {"linear": {"codes": True}}
    with pytest.warns(surefit.SurefitWarning, match='"when" acts as a time'):
        model = surefit.fit(moments(2020), "y", methods=methods, trials=1, jobs=1)
    assert model.risk_by_use["same_source"].estimate < 1.2
    assert model.risk.low < rmse(model, moments(2021)) < model.risk.high
