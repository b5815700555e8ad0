import itertools
import math

import may_warn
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
from scipy.special import logit, ndtri

import surefit


def totals(parts):
    sums = parts.group_by("row", maintain_order=True).agg(
        pl.col("contribution").sum() + pl.col("base").first()
    )
    return sums["contribution"].to_numpy()


def on_scale(model, rows, scale):
    if model.classes is None:
        return np.log(model.predict(rows)) if scale.startswith("log of") else model.predict(rows)
    chances = model.predict_proba(rows)
    if len(model.classes) == 2:
        links = {"log-odds": logit, "probit": ndtri, "probability": np.asarray}
        return links[scale.split()[0]](chances[:, 1])
    if scale.startswith("probability"):
        return chances.max(axis=1)
    return np.log(chances).max(axis=1) - np.log(chances).mean(axis=1)


@pytest.mark.parametrize(
    ("task", "methods", "choose", "scale", "exact"),
    [
        ("regression", ["linear"], "best", "y", True),
        ("regression", ["linear", "lightgbm"], "ensemble", "y", True),
        ("regression", ["linear", "lightgbm"], "stack", "y", True),
        ("regression", ["catboost"], "best", "y", True),
        ("regression", ["extra_trees"], "ensemble", "y", False),
        ("binary", ["xgboost"], "best", 'log-odds of "yes"', True),
        ("binary", ["catboost"], "best", 'log-odds of "yes"', True),
        ("binary", ["linear", "lightgbm"], "ensemble", 'probability of "yes"', False),
        ("multiclass", ["lightgbm"], "best", "log-probability of", True),
        ("multiclass", ["extra_trees"], "best", "probability of", False),
    ],
)
def test_contributions_add_up_on_the_stated_scale(task, methods, choose, scale, exact):
    for extra in {"catboost", "xgboost"}.intersection(methods):
        pytest.importorskip(extra)
    model = known_model(task, *methods, choose=choose)
    rows = known_table(task, 6, seed=1).with_columns(
        small=pl.Series([None, 1, 2, 0, -1, 0.5], strict=False)
    )
    parts = model.explain(rows)
    assert parts.columns[:5] == ["row", "column", "value", "contribution", "base"]
    assert parts["scale"].str.starts_with(scale).all()
    assert (parts["exact"] == exact).all()
    np.testing.assert_allclose(totals(parts), on_scale(model, rows, scale), atol=1e-6)
    sizes = dict(parts.group_by("column").agg(pl.col("contribution").abs().mean()).iter_rows())
    assert sizes["big"] > 5 * max(sizes["noise"], sizes["noise_level"])
    alone = model.explain(rows[4])
    np.testing.assert_allclose(alone["contribution"], parts.filter(row=4)["contribution"], 0, 1e-9)


def test_other_links_state_their_own_scale():
    rng = np.random.default_rng(0)
    x = rng.normal(size=300)
    counts = pl.DataFrame({"x": x, "y": rng.poisson(np.exp(1 + x / 2))})
    for model, scale in (
        (quick_fit(counts, "poisson", task="regression", metric="poisson"), "log of y"),
        (quick_fit(counts.with_columns(y=pl.col("y") > 2), "probit"), "probit of"),
    ):
        parts = model.explain(counts[:4])
        assert parts["scale"][0].startswith(scale)
        np.testing.assert_allclose(totals(parts), on_scale(model, counts[:4], scale), atol=1e-6)


def test_a_linear_contribution_is_the_coefficient_times_the_departure():
    model, usual = known_model("regression", "linear"), known_table(rows=50, seed=2)
    parts = model.explain(usual[0], background=usual).filter(column="big")
    slope = model.coefficients.filter(term="big")["coefficient"].item()
    assert parts["contribution"].item() == pytest.approx(
        slope * (usual["big"][0] - usual["big"].mean())
    )


def test_sampled_values_are_close_to_those_from_every_coalition():
    model, usual = known_model("binary", "extra_trees"), known_table("binary", 120, seed=2)
    names, row = list(model.columns), usual.row(0, named=True)
    worth = {}
    for size in range(6):
        for known in itertools.combinations(names, size):
            mixed = usual.with_columns(**{name: pl.lit(row[name]) for name in known})
            worth[frozenset(known)] = model.predict_proba(mixed)[:, 1].mean()
    sampled = model.explain(row, background=usual)
    for name, found in sampled.select("column", "contribution").iter_rows():
        gains = (
            (worth[known | {name}] - value) / (5 * math.comb(4, len(known)))
            for known, value in worth.items()
            if name not in known
        )
        assert found == pytest.approx(sum(gains), abs=0.04)


def test_another_class_can_be_explained():
    rows = known_table("binary", 3, seed=1)
    for model in (known_model("binary", "linear"), known_model("binary", "extra_trees")):
        for_no, for_yes = (model.explain(rows, label=label) for label in ("no", "yes"))
        np.testing.assert_allclose(for_no["contribution"], -for_yes["contribution"], atol=1e-9)
        assert for_no["scale"][0].endswith('"no"')
    with pytest.raises(surefit.SurefitError, match="yes"):
        model.explain(rows, label="yess")


@pytest.mark.parametrize("method", ["linear", "extra_trees"])
def test_text_and_dates_contribute_as_whole_columns(method):
    model, rows = media_model(method), media_table()[:4]
    parts = model.explain(rows)
    np.testing.assert_allclose(totals(parts), model.predict(rows))
    for text, share in parts.filter(column="note").select("value", "contribution").iter_rows():
        assert share > 1 if "broken" in text else share < -1
    assert parts.filter(column="sent")["value"].to_list() == rows["sent"].cast(str).to_list()


@pytest.mark.parametrize("method", ["linear", "extra_trees"])
def test_a_model_without_rows_compares_with_made_up_ones(method):
    bare, full = (known_model("regression", method, keep_rows=keep) for keep in (False, True))
    row = known_table(rows=1, seed=3).with_columns(big=pl.lit(115.0))
    parts = bare.explain(row)
    np.testing.assert_allclose(totals(parts), bare.predict(row))
    assert parts["contribution"][0] == pytest.approx(full.explain(row)["contribution"][0], rel=0.05)


@may_warn.of_unseen_levels
def test_values_appear_as_typed_and_no_rows_give_no_lines():
    model = known_model("regression", "linear")
    rows = known_table(rows=2).with_columns(pl.Series(ODD_NAME, [ODD_LEVEL, "never seen"]))
    assert model.explain(rows).filter(column=ODD_NAME)["value"].to_list() == [
        ODD_LEVEL,
        "never seen",
    ]
    assert model.explain(rows[:0]).height == 0


def test_the_local_model_of_a_linear_model_is_that_model():
    model = known_model("regression", "linear")
    row = known_table(rows=1, seed=3).with_columns(pl.Series(ODD_NAME, [ODD_LEVEL]))
    found = model.approximate(row)
    slopes = dict(found.select("column", "slope").iter_rows())
    assert [slopes[name] for name in ("big", "small", ODD_NAME)] == pytest.approx(
        [0.3, 1.2, 3], 0.03
    )
    assert found["r2"][0] > 0.99
    assert found["prediction"][0] == pytest.approx(model.predict(row)[0])


def test_the_local_slope_follows_a_curve():
    x = np.linspace(-3, 3, 400)
    model = quick_fit({"x": x, "y": x**2}, "extra_trees")
    left, right = (model.approximate({"x": at})["slope"].item() for at in (-1.0, 1.0))
    assert (left, right) == pytest.approx((-2, 2), abs=0.4)


def test_rules_say_what_the_model_decides():
    table = known_table("binary")
    model = quick_fit(table, "tree", threshold=0.9)
    leaves = [line for line in model.rules().splitlines() if line.endswith(" rows")]
    assert any(f'{ODD_NAME} is "{ODD_LEVEL}"' in line for line in model.rules().splitlines())
    decided_yes = sum(int(line.split()[-2]) for line in leaves if '"yes"' in line)
    trained = table.filter(~pl.int_range(pl.len()).is_in(model.test_rows.tolist()))
    assert decided_yes == (model.predict(trained) == "yes").sum()
    assert known_model("binary", "linear").rules() is None


def test_rules_about_text_name_words():
    rules = media_model("tree").rules()
    assert '"broken" > 0' in rules
    assert "if sent <= 202" in rules


@pytest.mark.filterwarnings("error::RuntimeWarning", "ignore::surefit.SurefitWarning")
def test_infinite_and_huge_values_spoil_no_explanation():
    table = known_table("binary")
    table[[0, 5, 9, 30], "noise"] = np.inf
    table[[1, 6], "small"] = 1e300
    model = quick_fit(table, "extra_trees")
    for row in (table[0], table[1], table[2]):
        assert totals(model.explain(row)) == pytest.approx(model.predict_proba(row)[:, 1])
        assert model.approximate(row)["slope"].is_finite().all()
        assert model.what_if(row).height
    assert model.partial_dependence("noise")["value"].is_finite().all()
