import numpy as np
import polars as pl
import pytest
from explained_models import ODD_LEVEL, ODD_NAME, known_model, known_table, media_model, quick_fit

import surefit
from surefit.explain.importance import permutation_importance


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


def test_a_model_without_rows_takes_them_from_the_user():
    model = known_model("regression", "linear", keep_rows=False)
    with pytest.raises(surefit.SurefitError, match=r'keep_rows=False.*"y"'):
        model.importance()
    assert model.importance(known_table(seed=1))["column"][0] == "big"


def test_too_little_time_measures_the_likeliest_columns_and_says_so():
    x = np.random.default_rng(0).normal(size=(300, 60))
    table = {f"x{j}": x[:, j] for j in range(60)} | {"y": 3 * x[:, 47] + x[:, 3]}
    model = quick_fit(table, "linear")
    with pytest.warns(surefit.SurefitWarning, match="40 of the 60 columns were not measured"):
        found = model.importance(seconds=1e-6)
    assert found["column"][0] == "x47"
    assert found["importance"][20:].null_count() == 40


def test_the_note_says_which_rows_were_used():
    assert "100 test rows" in permutation_importance(known_model("regression", "linear")._run).note
    small = quick_fit(known_table(rows=100), "linear")
    assert "80 training rows. The model has seen" in permutation_importance(small._run).note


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
