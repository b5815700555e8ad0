import dataclasses

import numpy as np
import polars as pl
import pytest
from explained_models import ODD_LEVEL, ODD_NAME, known_model, known_table, media_model, quick_fit

import surefit
from surefit._explain.importance import Evidence, measure_importance, permutation_importance
from surefit._explain.probing import Probe
from surefit._record.run import RowSample
from surefit._schema.columns import Rows


@pytest.mark.parametrize(
    ("task", "method"),
    [("regression", "linear"), ("regression", "extra_trees"), ("binary", "lightgbm"),
     ("multiclass", "linear")],
)  # fmt: skip
def test_noise_columns_rank_last(task, method):
    found = known_model(task, method).importance(seconds=0.5)
    assert found.columns == ["column", "importance", "low", "high"]
    assert found["column"][0] == "big"
    assert set(found["column"][-2:]) == {"noise", "noise_level"}
    assert found["low"][0] > found["high"][-2]
    assert ((found["low"] <= found["importance"]) & (found["importance"] <= found["high"])).all()


def test_a_metric_for_which_higher_is_better_keeps_the_sign():
    found = known_model("binary", "linear", metric="auc").importance(seconds=0.2)
    assert found["column"][0] == "big"
    assert 0.2 < found["importance"][0] < 0.5


def test_intervals_hold_the_true_importance():
    model = known_model("regression", "linear")
    # Shuffling adds twice the variance of a term to the squared error.
    truth = np.sqrt(0.3**2 + 2 * 1.2**2) - 0.3
    held = []
    for seed in range(1, 41):
        found = model.importance(known_table(rows=150, seed=seed))
        _, _, low, high = found.row(by_predicate=pl.col("column") == "small")
        held.append(low <= truth <= high)
        assert high - low < 0.7
    assert np.mean(held) >= 0.9


def test_text_and_dates_are_measured_as_whole_columns():
    assert media_model().importance(seconds=0.2)["column"].to_list() == ["note", "sent", "noise"]


@pytest.mark.parametrize("task", ["regression", "binary"])
def test_a_saved_model_without_rows_gives_what_its_test_rows_would(task, tmp_path):
    known_model(task, "lightgbm").save(tmp_path / "m.surefit")
    model = surefit.load(tmp_path / "m.surefit")
    stored, fresh = model.importance(), model.importance(known_table(task)[model.test_rows])
    both = stored.join(fresh, on="column")
    assert both["importance_right"].is_between(both["low"] - 0.01, both["high"] + 0.01).all()
    assert stored.equals(quick_fit(known_table(task), "lightgbm").importance())


@pytest.mark.parametrize(
    "options", [{}, {"keep_rows": True}, {"protocol": "bbc"}, {"protocol": "refit"}]
)
def test_with_few_test_rows_a_memorised_column_does_not_seem_to_matter(options):
    x = np.random.default_rng(0).normal(size=(3, 300))
    table = {"signal": x[0], "noise": x[1], "y": x[0] + x[2]}
    model = quick_fit(table, "extra_trees", **options)
    assert "out-of-fold rows" in permutation_importance(model._run).note
    signal, noise = model.importance().iter_rows(named=True)
    assert signal["low"] > 0.2 and noise["low"] < 0
    seen = permutation_importance(model._run, Evidence(RowSample(Rows(x[:2].T), table["y"]), "row"))
    assert seen.table[1].low > noise["importance"]


def test_where_the_fit_had_no_time_made_up_rows_serve_and_it_says_so():
    model = known_model("binary", "linear")
    bare = surefit.Model(dataclasses.replace(model._run, importance=None))
    with pytest.warns(surefit.SurefitWarning, match="made-up rows"):
        found = bare.importance()
    assert found["column"][0] == "big"
    assert model.importance()["low"][0] < found["importance"][0] < model.importance()["high"][0]


def test_no_column_is_begun_after_the_deadline():
    run = known_model("regression", "linear", keep_rows=True)._run
    evidence = Evidence(run.held_out, "test row")
    assert len(measure_importance(Probe.of(run), evidence, 1).table) == 5
    assert not measure_importance(Probe.of(run), evidence, 1, deadline=0).table


def test_too_little_time_measures_the_likeliest_columns_and_says_so():
    x = np.random.default_rng(0).normal(size=(300, 60))
    table = {f"x{j}": x[:, j] for j in range(60)} | {"y": 3 * x[:, 47] + x[:, 3]}
    model = quick_fit(table, "linear")
    with pytest.warns(surefit.SurefitWarning, match="40 of the 60 columns were not measured"):
        found = model.importance(table | {"x0": -x[:, 0]}, seconds=1e-6)
    assert found["column"][0] == "x47"
    assert found["importance"][20:].null_count() == 40


def test_the_note_says_which_rows_were_used():
    assert "100 test rows" in permutation_importance(known_model("regression", "linear")._run).note
    small = quick_fit(known_table(rows=100), "linear", keep_rows=True)._run
    assert "80 out-of-fold rows" in permutation_importance(small).note
    with pytest.warns(surefit.SurefitWarning, match="training rows. The model has seen"):
        surefit.Model(dataclasses.replace(small, importance=None)).importance()


def test_partial_dependence_recovers_the_slope_and_the_levels():
    model = known_model("regression", "linear")
    curve = model.partial_dependence("big")
    assert np.polyfit(curve["value"], curve["prediction"], 1)[0] == pytest.approx(0.3, rel=0.02)
    means = dict(model.partial_dependence(ODD_NAME).iter_rows())
    assert means[ODD_LEVEL] - means["a"] == pytest.approx(3, abs=0.1)
    with pytest.raises(surefit.SurefitError, match='Did you mean "big"'):
        model.partial_dependence("bigg")


def test_partial_dependence_is_the_mean_of_the_models_own_predictions():
    model, rows = known_model("multiclass", "lightgbm"), known_table("multiclass", 15, seed=1)
    for value, *means in model.partial_dependence("small", background=rows).iter_rows():
        expected = model.predict_proba(rows.with_columns(small=pl.lit(value))).mean(axis=0)
        np.testing.assert_allclose(means, expected)


def test_partial_dependence_on_dates_and_text():
    by_date = media_model().partial_dependence("sent")
    assert by_date["value"].dtype.is_temporal()
    assert by_date["prediction"][-1] - by_date["prediction"][0] > 5
    by_text = media_model().partial_dependence("note")
    assert all(("broken" in text) == (mean > 6) for text, mean in by_text.iter_rows())


def test_a_metric_of_decisions_gives_way_to_a_smooth_one_unless_it_is_named():
    model, new = known_model("binary", "linear", metric="error"), known_table("binary", seed=1)
    assert permutation_importance(model._run).metric == "Log loss"
    assert model.importance(new).equals(model.importance(new, metric="log_loss"))
    # With its main column shuffled, the model is right little more often than a coin.
    assert 0.3 < model.importance(new, metric="error")["importance"][0] < 0.5
    with pytest.raises(surefit.SurefitError, match="give labelled rows"):
        model.importance(metric="auc")
    with pytest.raises(surefit.SurefitError, match="not defined"):
        model.importance(new, metric="rmse")


@pytest.mark.parametrize("options", [{}, {"keep_rows": True}])
def test_every_reader_gets_the_figures_that_the_fit_measured(options):
    model = known_model("binary", "linear", **options)
    assert model.importance(seconds=1e-6).equals(model.importance())
