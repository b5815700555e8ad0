"""Through `fit`: what is sealed, how groups and time are kept, and what each protocol claims."""

import numpy as np
import polars as pl
import pytest
from made_tables import made_table

import surefit

pytestmark = pytest.mark.filterwarnings("ignore::surefit.SurefitWarning")

LINEAR = {"methods": ["linear"], "trials": 1}


def structured(task="binary", rows=300):
    rng = np.random.default_rng(1)
    return made_table(task, rows).with_columns(
        site=rng.integers(60, size=rows),
        day=rng.integers(100, size=rows),
        w=rng.gamma(3, size=rows),
    )


@pytest.mark.parametrize(
    "options",
    [
        {"group": "site", "metric": "f1"},
        {"order_by": "day", "gap": 5, "threshold": {"sensitivity": 0.9}},
        {"weight": "w", "priors": {"yes": 0.2}, "resample": "smote"},
        {"choose": "bic"},
        {"choose": "simplest", "costs": {"yes": 4, "no": 1}},
    ],
    ids=str,
)
def test_test_rows_steer_nothing_and_certify_repeats_their_risk(options):
    table = structured()
    model = surefit.fit(table, "y", **LINEAR, **options)
    is_test = pl.int_range(pl.len()).is_in(model.test_rows.tolist())
    flipped = pl.col("y").replace({"yes": "no", "no": "yes"})
    changes = {"y": flipped, "a": pl.col("a") * 50, "colour": pl.lit("mauve"), "w": pl.lit(9.0)}
    spoilt = table.with_columns(
        pl.when(is_test).then(change).otherwise(name).alias(name)
        for name, change in changes.items()
    )
    other = surefit.fit(spoilt, "y", **LINEAR, **options)
    assert np.array_equal(other.predict_proba(table), model.predict_proba(table))
    assert other.threshold == model.threshold

    test = table[model.test_rows]
    context = {
        name: test[options[name]] for name in ("group", "order_by", "weight") if name in options
    }
    context |= {name: options[name] for name in ("costs", "priors") if name in options}
    again = surefit.certify(
        test["y"],
        model.predict_proba(test),
        model.risk.metric,
        threshold=model.threshold,
        **context,
    )
    risk = model.risk
    assert (again.estimate, again.claim) == (pytest.approx(risk.estimate), risk.claim)
    # The groups are numbered differently, and so resampled differently.
    assert (again.low, again.high) == pytest.approx((risk.low, risk.high), rel=0.03)


def test_groups_stop_a_model_from_being_praised_for_remembering_them():
    rng = np.random.default_rng(0)
    person = rng.integers(80, size=480)
    table = {
        "person": person,
        "mark": rng.normal(size=80)[person],
        "y": rng.normal(size=80)[person],
    }
    fitting = {"methods": ["knn"], "trials": 1, "metric": "r2"}
    naive = surefit.fit(table, "y", ignore=["person"], group=False, **fitting)
    honest = surefit.fit(table, "y", group="person", **fitting)
    assert naive.risk.low > 0.7
    assert honest.risk.estimate < 0.2 and honest.leaderboard["cv"].max() < 0.2
    assert not set(person[honest.test_rows]) & set(np.delete(person, honest.test_rows))
    assert "new groups" in honest.risk.claim and "person" not in honest.columns


def test_time_tests_on_the_end_and_never_learns_from_the_gap():
    table, options = structured("regression"), {"order_by": "day", "gap": 10, **LINEAR}
    model = surefit.fit(table, "y", **options)
    start = table["day"][model.test_rows].min()
    assert np.array_equal(model.test_rows, np.flatnonzero(table["day"] >= start))
    in_gap = pl.col("day").is_between(start - 9, start - 1)
    spoilt = table.with_columns(y=pl.when(in_gap).then(1e6).otherwise("y"))
    assert np.array_equal(surefit.fit(spoilt, "y", **options).predict(table), model.predict(table))
    assert "no drift" in model.risk.claim


def test_forward_validation_does_not_interpolate_a_random_walk():
    table = {"day": np.arange(300), "y": np.random.default_rng(0).normal(size=300).cumsum()}
    table["clock"] = table["day"] + 0.5
    shuffled, forward = (
        surefit.fit(table, "y", methods=["knn"], trials=1, **options).leaderboard["cv"].min()
        for options in ({}, {"order_by": "day"})
    )
    assert forward > 2 * shuffled


@pytest.mark.parametrize(
    "options",
    [{"group": "site"}, {"order_by": "day"}, {"weight": "w"}, {"protocol": "bbc"}],
    ids=str,
)
def test_nothing_is_called_exact_that_is_not(options):
    model = surefit.fit(structured(), "y", **LINEAR, **options)
    assert not any(risk.exact or risk.bound is not None for risk in model.risks.values())


def test_each_protocol_has_its_own_claim():
    table = made_table()
    holdout, refit, bbc = (
        surefit.fit(table, "y", metric="error", protocol=protocol, **LINEAR)
        for protocol in ("holdout", "refit", "bbc")
    )
    assert holdout.risk.exact and "this predictor" in holdout.risk.claim
    assert (refit.risk.low, refit.risk.high) == (holdout.risk.low, holdout.risk.high)
    assert "sibling" in refit.risk.claim and "untested" in refit.risk.claim
    assert not np.allclose(refit.predict_proba(table), holdout.predict_proba(table))
    assert "procedure" in bbc.risk.claim and not len(bbc.test_rows)


def test_leave_one_out_equals_refitting_without_each_row():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(50, 2))
    y = x @ [1.0, -2.0] + rng.normal(size=50)
    table, methods = {"a": x[:, 0], "b": x[:, 1], "y": y}, {"linear": {"penalty": 1e-9}}
    model = surefit.fit(table, "y", methods=methods, trials=1, folds="loo")
    design = np.delete(np.column_stack([np.ones(50), x]), model.test_rows, axis=0)
    y = np.delete(y, model.test_rows)
    errors = [
        y[i] - design[i] @ np.linalg.lstsq(np.delete(design, i, 0), np.delete(y, i))[0]
        for i in range(len(y))
    ]
    assert model.leaderboard["cv"][0] == pytest.approx(np.sqrt(np.mean(np.square(errors))))


@pytest.mark.parametrize("rule", ["simplest", "one_se", "bic"])
def test_sparing_rules_keep_the_signal_and_drop_most_noise(rule):
    x = np.random.default_rng(0).normal(size=(300, 13))
    table = {f"x{j}": x[:, j] for j in range(12)} | {"y": 2 * x[:, 0] - x[:, 1] + x[:, 12]}
    model = surefit.fit(table, "y", methods=["lasso"], trials=1, choose=rule)
    terms = set(model.coefficients.filter(pl.col("coefficient") != 0)["term"]) - {"(intercept)"}
    assert {"x0", "x1"} <= terms and len(terms) <= 5


def test_intervals_widen_with_the_noise_and_cover_new_rows():
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 1, 6000)
    y = 3 * x + (0.1 + x) * rng.normal(size=6000)
    model = surefit.fit({"x": x[:2000], "y": y[:2000]}, "y", **LINEAR)
    x, y = x[2000:], y[2000:]
    low, high = model.predict_interval({"x": x}, 0.9).T
    assert np.mean((low <= y) & (y <= high)) == pytest.approx(0.9, abs=0.04)
    assert np.mean((high - low)[x > 0.8]) > 2 * np.mean((high - low)[x < 0.2])


def test_sets_cover_new_rows():
    model = surefit.fit(made_table("multiclass", 1500), "y", **LINEAR)
    fresh = made_table("multiclass", 3000, seed=1)
    sets = model.predict_set(fresh, 0.9)
    assert sets[fresh["y"].to_numpy()[:, None] == model.classes].mean() > 0.86
    assert sets.sum(axis=1).mean() < 2
