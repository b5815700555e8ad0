import json

import numpy as np
import polars as pl
import pytest
from explained_models import ODD_LEVEL, ODD_NAME, known_model, known_table, quick_fit

import surefit
from surefit._explain.fairness import compare_groups


def with_sites(task, sites):
    return known_table(task, len(sites), seed=1).with_columns(site=pl.Series(sites))


@pytest.mark.filterwarnings("ignore::surefit.SurefitWarning")
@pytest.mark.parametrize("task", ["binary", "multiclass", "regression"])
def test_each_group_gets_what_evaluate_would_give_it(task):
    model, rows = known_model(task, "linear"), with_sites(task, [1, 2, 2, None] * 60)
    found = model.evaluate_by(rows, "site")
    assert found.rows == {1: 60, 2: 120, None: 60}
    alone = model.evaluate(rows.filter(site=2))
    assert {name: found.groups[2][name] for name in alone} == alone
    assert json.loads(json.dumps(found.to_dict(), allow_nan=False))["rows"]["(missing)"] == 60


def test_a_real_gap_is_found_and_a_small_group_is_not_judged():
    model, rows = (
        known_model("binary", "linear"),
        with_sites("binary", ["a", "b"] * 300 + ["c"] * 9),
    )
    rows = rows.with_columns(y=pl.when(site="a").then("y").otherwise(pl.lit("yes")))
    found = model.evaluate_by(rows, "site")
    gap, errors = found.gaps["error"], [found.groups[site]["error"].estimate for site in "ab"]
    assert (gap.highest, gap.lowest, found.small) == ("b", "a", ("c",))
    assert 0.3 < gap.low < gap.estimate == pytest.approx(errors[1] - errors[0])
    assert found.gaps["selection_rate"].low == 0
    selected = (model.predict(rows.filter(site="a")) == "yes").mean()
    assert found.groups["a"]["selection_rate"].estimate == pytest.approx(selected)
    assert "specificity" not in found.gaps
    assert "too small to judge" in str(found)
    assert '"b" above "a". Some groups do differ' in str(found)


@pytest.mark.parametrize("rates", [[0.3] * 5, [0.2, 0.4]])
def test_the_interval_for_the_widest_gap_holds_the_true_one(rates, monkeypatch):
    from surefit._explain.fairness import SelectionRate

    monkeypatch.setattr("surefit._explain.fairness.group_metrics", lambda _: [SelectionRate()])
    run, rng = known_model("binary", "linear")._run, np.random.default_rng(0)
    sites, held = np.repeat(np.arange(len(rates)), 80), []
    for _ in range(150):
        selected = (rng.random(len(sites)) < np.take(rates, sites)) * 1
        outcomes = run.outcomes(selected, np.eye(2)[selected])
        gap = compare_groups(run, outcomes, pl.Series(sites), "site").gaps["selection_rate"]
        held.append(gap.low <= np.ptp(rates) <= gap.high)
        assert gap.high - gap.low < 0.5
    assert np.mean(held) >= 0.94


def test_priors_do_not_force_every_group_to_the_same_class_shares():
    model = quick_fit(known_table("binary"), "linear", priors={"no": 0.8, "yes": 0.2})
    rows = known_table("binary", 600, seed=1)
    groups = model.evaluate_by(rows.with_columns(site=pl.col("big") > 105), "site").groups
    assert groups[True]["selection_rate"].estimate > 3 * groups[False]["selection_rate"].estimate


def test_numbers_are_cut_into_bands_and_names_are_printed_as_typed():
    model, rows = known_model("regression", "linear"), known_table(rows=300, seed=1)
    bands = model.evaluate_by(rows, "big").rows
    assert len(bands) == 5
    assert next(iter(bands)).startswith("up to 9")
    assert all(58 <= count <= 62 for count in bands.values())
    printed = str(model.evaluate_by(rows, ODD_NAME))
    assert ODD_NAME in printed
    assert ODD_LEVEL in printed


def test_a_column_that_makes_no_groups_is_refused():
    model = known_model("binary", "linear")
    rows = with_sites("binary", [f"id{i}" for i in range(600)])
    with pytest.raises(surefit.SurefitError, match="600 different values"):
        model.evaluate_by(rows, "site")
    with pytest.raises(surefit.SurefitError, match='Did you mean "site"'):
        model.evaluate_by(rows, "sites")
