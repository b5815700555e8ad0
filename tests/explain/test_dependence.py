import numpy as np
import pytest
from explained_models import known_model, known_table, quick_fit
from report_pages import Page

from surefit._explain.dependence import natural_order

GRADES = [f"{letter}{digit}" for letter in "ABCDEFG" for digit in range(1, 6)]


@pytest.mark.parametrize("keep_rows", [False, True])
def test_every_grade_is_shown_in_order_however_rare(keep_rows, tmp_path):
    codes = np.repeat(np.arange(35), np.geomspace(400, 16, 35).astype(int))
    noise = np.random.default_rng(0).normal(size=len(codes))
    table = {"grade": [GRADES[code] for code in codes], "y": codes + noise}
    model = quick_fit(table, "linear", keep_rows=keep_rows)
    found = model.partial_dependence("grade")
    assert found["value"].to_list() == GRADES
    assert found["prediction"][-1] - found["prediction"][0] > 25
    if not keep_rows:
        model.report(path := tmp_path / "r.html")
        assert [label for label in Page(path).drawn if label in GRADES][-35:] == GRADES


def test_of_very_many_levels_the_extreme_ones_are_kept():
    codes = np.repeat(np.arange(90), [20 if code in (7, 8) else 30 for code in range(90)])
    y = 9.0 * (codes == 7) - 9.0 * (codes == 8) + np.random.default_rng(0).normal(size=len(codes))
    model = quick_fit({"shop": [f"shop {code}" for code in codes], "y": y}, "linear")
    found = model.partial_dependence("shop").sort("prediction")
    assert (len(found), found["value"][0], found["value"][-1]) == (60, "shop 8", "shop 7")


@pytest.mark.parametrize(
    "labels",
    [
        ["< 1 year", "1 year", "2 years", "10+ years"],
        ["-3", "0.25", "0.5", "10", "none"],
        ["0-9", "10-19", "100-109"],
        ["Jan", "February", "Dec"],
        ["low", "Medium", "high"],
        ["", "apple", "Banana"],
    ],
)
def test_levels_have_a_natural_order(labels):
    backwards = labels[::-1]
    assert [backwards[place] for place in natural_order(backwards)] == labels


@pytest.mark.parametrize("method", ["linear", "lightgbm", "extra_trees"])
def test_what_is_signed_follows_the_positive_class(method, tmp_path):
    row = known_table("binary", 1, seed=3)
    row = row.with_columns(big=row["big"] * 0 + 104, small=row["small"] * 0)
    for positive, sign in (("yes", 1), ("no", -1)):
        model = known_model("binary", method, positive=positive)
        part = model.explain(row.with_columns(big=row["big"] + 20)).row(0, named=True)
        assert sign * part["contribution"] > 0 and f'"{positive}"' in part["scale"]
        local = model.approximate(row).filter(column="big").row(0, named=True)
        assert sign * local["slope"] > 0 and f'"{positive}"' in local["scale"]
    if method == "linear":
        model.report(tmp_path / "r.html")
        page = Page(tmp_path / "r.html")
        assert 'Finding "no"' in page.text and 'Probability of "no"' in page.drawn
