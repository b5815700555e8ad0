import numpy as np
import polars as pl
import pytest
from explained_models import (
    ODD_LEVEL,
    ODD_NAME,
    known_model,
    known_table,
    media_model,
    media_table,
    quick_fit,
)

import surefit


@pytest.mark.parametrize(
    "model",
    [
        lambda: known_model("binary", "lightgbm"),
        lambda: known_model("binary", "linear", threshold=0.9),
        lambda: known_model("binary", "linear", keep_rows=False),
        lambda: known_model("multiclass", "extra_trees"),
    ],
)
def test_every_alternative_really_changes_the_prediction(model):
    model = model()
    for row in known_table(rows=5, seed=1).drop("y").iter_rows(named=True):
        found = model.what_if(row, fixed=["small"])
        assert found.height
        assert found["prediction"].to_list() == model.predict(found).tolist()
        assert (found["prediction"] != model.predict(row)[0]).all()
        assert (found["small"] == row["small"]).all()
        for line in found.iter_rows(named=True):
            assert all((f"{name}: " in line["change"]) == (line[name] != row[name]) for name in row)


def test_the_change_is_no_larger_than_it_must_be():
    model = known_model("binary", "linear")
    row = {"noise": 0, "big": 90, "small": 0, ODD_NAME: "a", "noise_level": "p"}
    best = model.what_if(row).row(0, named=True)
    # The classes part where 0.3 * (big - 100) is 1.
    assert best["change"].startswith("big: 90 -> ")
    assert ";" not in best["change"]
    assert 103 < best["big"] < 104.5


@pytest.mark.parametrize(("big", "margin"), [(90, None), (115, None), (90, 0.08)])
def test_the_threshold_is_passed_by_a_margin_in_one_class_s_probability(big, margin):
    model = known_model("binary", "linear", threshold=0.9)
    row = {"noise": 0, "big": big, "small": 0, ODD_NAME: "a", "noise_level": "p"}
    found = model.what_if(row, margin=margin)
    np.testing.assert_allclose(found["probability"], model.predict_proba(found)[:, 1])
    assert set(found["probability_of"]) == {"yes"}
    assert ((found["probability"] - 0.9).abs() >= (margin or 0.01)).all()


def test_new_values_keep_to_what_is_allowed():
    model = known_model("binary", "linear")
    row = {"noise": 0, "big": 96, "small": 0, ODD_NAME: "a", "noise_level": "p"}
    free = model.what_if(row, count=9)
    assert free["big"].max() > 102 and free["small"].max() > 0 and ODD_LEVEL in free[ODD_NAME]
    found = model.what_if(row, allow={"big": (None, 102), "small": "down"}, count=9)
    assert found.height and found["big"].max() <= 102 and found["small"].max() <= 0
    found = model.what_if(row, allow={"big": [150, 160], ODD_NAME: ["b"]}, fixed="small")
    assert found.select("big", ODD_NAME).rows() == [(150, "a")]


def test_a_given_class_or_value_is_reached():
    row = {"noise": 0, "big": 85, "small": 0, ODD_NAME: "a", "noise_level": "p"}
    classifier, regressor = known_model("multiclass", "linear"), known_model("regression", "linear")
    assert set(classifier.predict(classifier.what_if(row, to="top"))) == {"top"}
    assert 2 <= regressor.predict(regressor.what_if(row, to=2)).min() < 2.5


def test_columns_that_go_together_change_together():
    rng = np.random.default_rng(0)
    grade = rng.integers(0, 2, 400)
    table = {"grade": grade, "title": np.array(["junior", "senior"])[grade], "y": grade > 0}
    found = quick_fit(table, "tree").what_if({"grade": 0, "title": "junior"})
    assert found.select("grade", "title", "plausible").row(0) == (1, "senior", True)


def test_dates_change_and_text_does_not():
    model, row = media_model(), media_table().sort("sent")[0]
    found = model.what_if(row, to=model.predict(row)[0] + 3)
    assert (found["note"] == row["note"][0]).all()
    assert found["change"][0].startswith(f"sent: {row['sent'][0]} -> 202")
    np.testing.assert_allclose(model.predict(found), found["prediction"])


def test_no_way_out_gives_no_lines_and_a_warning():
    row = known_table(rows=1).with_columns(big=pl.lit(125.0))
    with pytest.warns(surefit.SurefitWarning, match="No change"):
        found = known_model("binary", "linear").what_if(row, fixed=["big", "small", ODD_NAME])
    assert found.height == 0


@pytest.mark.parametrize(
    ("task", "rows", "options", "message"),
    [
        ("binary", 2, {}, "takes one row"),
        ("binary", 1, {"fixed": ["smal"]}, 'Did you mean "small"'),
        ("binary", 1, {"count": 0}, "1 or more"),
        ("binary", 1, {"margin": 5}, "a probability"),
        ("binary", 1, {"allow": {"big": "higher"}}, 'Give "up", "down"'),
        ("binary", 1, {"allow": {"big": (120, 80)}}, "the least and the greatest"),
        ("binary", 1, {"allow": {"noise_level": "up"}}, "not a level"),
        ("regression", 1, {}, "Give `to`"),
    ],
)
def test_bad_requests_are_refused(task, rows, options, message):
    with pytest.raises(surefit.SurefitError, match=message):
        known_model(task, "linear").what_if(known_table(rows=rows), **options)
