"""The promises of the holdout protocol."""

import json

import numpy as np
import polars as pl
import pytest
from made_tables import QUICK, made_table, outputs_of
from sklearn import metrics

import surefit

TASKS = ["binary", "multiclass", "regression"]
VARIED = {"methods": ["linear", "knn", "extra_trees", "lightgbm", "mlp"], "trials": 5, "folds": 2}
pytestmark = pytest.mark.filterwarnings("ignore::surefit.SurefitWarning")


@pytest.fixture(scope="module", params=TASKS)
def fitted(request):
    table = made_table(request.param)
    return table, surefit.fit(table, "y", **VARIED)


def test_changed_test_rows_change_no_prediction(fitted):
    table, model = fitted
    is_test = pl.int_range(pl.len()).is_in(model.test_rows.tolist())
    targets = table["y"].to_numpy().copy()
    targets[model.test_rows] = targets[model.test_rows[::-1]]
    changed = table.with_columns(
        pl.when(is_test).then(1e4).otherwise("a").alias("a"),
        pl.when(is_test).then(None).otherwise("noise").alias("noise"),
        pl.when(is_test).then(pl.lit("mauve")).otherwise("colour").alias("colour"),
        pl.Series("y", targets.tolist()),
    )
    other = surefit.fit(changed, "y", **VARIED)
    assert np.array_equal(other.test_rows, model.test_rows)
    assert np.array_equal(outputs_of(other, table), outputs_of(model, table))
    assert np.array_equal(other.predict(table), model.predict(table))
    assert other.risk.estimate > model.risk.estimate


def test_a_prediction_does_not_depend_on_its_batch(fitted):
    table, model = fitted
    alone = np.concatenate([outputs_of(model, row) for row in table[:25].to_dicts()])
    assert np.allclose(alone, outputs_of(model, table)[:25], rtol=1e-9, atol=1e-12)
    assert np.allclose(alone, outputs_of(model, table[:25].reverse())[::-1], rtol=1e-9, atol=1e-12)


def test_the_estimate_is_the_saved_models_loss_on_the_test_rows(fitted, tmp_path):
    table, model = fitted
    model.save(tmp_path / "model.surefit")
    loaded = surefit.load(tmp_path / "model.surefit")
    assert np.array_equal(outputs_of(loaded, table), outputs_of(model, table))
    assert loaded.to_dict() == model.to_dict() == json.loads(json.dumps(model.to_dict()))
    test = table[loaded.test_rows]
    truth, predicted = test["y"].to_numpy(), loaded.predict(test)
    if loaded.classes is None:
        expected = {
            "rmse": metrics.root_mean_squared_error(truth, predicted),
            "mae": metrics.mean_absolute_error(truth, predicted),
            "r2": metrics.r2_score(truth, predicted),
        }
    else:
        expected = {
            "log_loss": metrics.log_loss(truth, loaded.predict_proba(test), labels=loaded.classes),
            "error": 1 - metrics.accuracy_score(truth, predicted),
            "balanced_error": 1 - metrics.balanced_accuracy_score(truth, predicted),
        }
    assert {name: loaded.risks[name].estimate for name in expected} == pytest.approx(expected)
    assert loaded.evaluate(test)[loaded.risk.metric].estimate == pytest.approx(loaded.risk.estimate)


def test_it_learns_and_accounts_for_every_candidate(fitted):
    _, model = fitted
    board = model.leaderboard
    assert model.risk.high < model.baseline_risks[model.risk.metric].estimate
    assert sorted(board["method"]) == sorted(["baseline", *VARIED["methods"]])
    assert board["weight"].sum() == pytest.approx(1)
    assert board["cv"].is_sorted()
    assert board["could_be_best"][0]
    assert not board.filter(method="baseline")["could_be_best"][0]
    assert model.columns == {"a": "number", "b": "number", "colour": "category", "noise": "number"}


@pytest.mark.parametrize("task", ["binary", "regression"])
def test_pure_noise_is_predicted_no_better_than_by_the_baseline(task):
    rng = np.random.default_rng(1)
    table = pl.DataFrame(rng.normal(size=(400, 200)))
    y = rng.integers(2, size=400) if task == "binary" else rng.normal(size=400)
    methods = {"linear": {"select": 5}, "knn": {"select": 5}, "lightgbm": {"leaves": 4}}
    model = surefit.fit(table.with_columns(y=y), "y", methods=methods, trials=3, folds=3)
    baseline = model.baseline_risks[model.risk.metric].estimate
    assert model.risk.estimate > 0.98 * baseline
    # Columns picked outside the folds would make the winner look far better than the baseline.
    cv = model.leaderboard["cv"]
    assert cv.min() > 0.98 * model.leaderboard.filter(method="baseline")["cv"][0]


@pytest.mark.parametrize(
    ("task", "metric"),
    [("binary", name) for name in ("error", "balanced_error", "brier", "auc", "f1")]
    + [("multiclass", name) for name in ("error", "balanced_error", "brier", "auc", "f1")]
    + [("regression", name) for name in ("mae", "poisson", "r2")],
)
def test_every_metric_can_be_chosen(task, metric):
    table = made_table(task)
    if metric == "poisson":
        table = table.with_columns((pl.col("y") / 2).exp().round())
    model = surefit.fit(table, "y", metric=metric, folds=2, **QUICK)
    risk, baseline = model.risk, model.baseline_risks[metric]
    assert risk.metric == metric
    assert risk.low <= risk.estimate <= risk.high
    assert (risk.estimate > baseline.estimate) == risk.higher_is_better
    assert model.leaderboard["cv"].is_sorted(descending=risk.higher_is_better)


def test_best_delivers_the_leader_refitted_on_all_training_rows():
    table = made_table("regression").drop("b", "colour")
    model = surefit.fit(table, "y", methods={"linear": {"penalty": 0}}, trials=1, choose="best")
    train = table.filter(~pl.int_range(pl.len()).is_in(model.test_rows.tolist()))
    design = np.column_stack([np.ones(len(train)), train["a"], train["noise"]])
    expected = np.linalg.lstsq(design, train["y"].to_numpy())[0]
    assert model.coefficients["coefficient"].to_numpy() == pytest.approx(expected)


def test_a_failing_candidate_is_a_row_and_the_run_goes_on(monkeypatch):
    def explode(*_):
        raise RuntimeError("no luck")

    monkeypatch.setattr("surefit._models.boosting.methods.lightgbm.LightGBM.train", explode)
    model = surefit.fit(made_table(), "y", **QUICK)
    assert (
        model.leaderboard.filter(method="lightgbm")["status"][0] == "failed: RuntimeError: no luck"
    )
    assert model.leaderboard.filter(method="linear")["weight"][0] == 1
    with pytest.raises(surefit.SurefitError, match="lightgbm, failed: RuntimeError: no luck"):
        surefit.fit(made_table(), "y", methods=["lightgbm"], trials=1)


def test_a_budget_too_short_for_any_method_gives_the_baseline_and_says_so():
    with pytest.warns(surefit.SurefitWarning, match="only the baseline"):
        model = surefit.fit(made_table(), "y", budget=1e-3)
    assert model.risk.estimate == pytest.approx(model.baseline_risks["log_loss"].estimate)


def test_a_skewed_target_learnt_as_its_logarithm_keeps_its_mean():
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 2, 3000)
    table = {"x": x, "y": np.exp(x + rng.normal(0, 0.7, len(x)))}
    model = surefit.fit(table, "y", methods={"linear": {"target_transform": "log"}}, trials=1)
    assert model.predict({"x": 1.0})[0] == pytest.approx(np.exp(1 + 0.7**2 / 2), rel=0.06)


def test_monotone_holds_through_the_ensemble():
    table = made_table("binary", rows=500)
    grid = {
        "b": np.linspace(-3, 3, 50),
        "a": [0.0] * 50,
        "noise": [0.0] * 50,
        "colour": ["red"] * 50,
    }
    free = surefit.fit(table, "y", **QUICK).predict_proba(grid)[:, 1]
    held = surefit.fit(table, "y", monotone={"b": 1}, **QUICK).predict_proba(grid)[:, 1]
    flipped = surefit.fit(table, "y", monotone={"b": 1}, positive="no", **QUICK).predict_proba(grid)
    assert np.diff(free).min() < -0.01
    assert np.diff(held).min() >= -1e-12
    assert np.diff(flipped[:, 0]).min() >= -1e-12


def test_keep_rows_false_leaves_no_row_in_the_file(tmp_path):
    import zipfile

    table = made_table("regression").drop("colour")
    values = [value.tobytes() for value in table["noise"].to_numpy()]

    def rows_found(keep_rows):
        model = surefit.fit(table, "y", trials=4, folds=2, keep_rows=keep_rows)
        model.save(tmp_path / "model.surefit")
        with zipfile.ZipFile(tmp_path / "model.surefit") as archive:
            content = b"".join(archive.read(name) for name in archive.namelist())
        return sum(value in content for value in values), model

    found, model = rows_found(keep_rows=False)
    # Quantiles are values of single rows.
    assert found < 20
    assert "no row of the data" in str(model)
    assert not model.to_dict()["holds_rows"]
    assert rows_found(keep_rows=True)[0] == len(table)


def test_latency_leaves_out_what_is_too_slow():
    with pytest.warns(surefit.SurefitWarning, match="latency"):
        model = surefit.fit(made_table(), "y", latency=1e-7, **QUICK)
    assert set(model.leaderboard.filter(weight=0)["status"]) == {"too slow to predict"}


def test_a_separate_test_table_is_used_whole_and_may_hold_a_new_class():
    train = made_table("binary")
    test = made_table("binary", rows=50, seed=1)
    test[0, "y"] = "maybe"
    model = surefit.fit(train, "y", test=test, **QUICK)
    assert model.classes == ["maybe", "no", "yes"]
    assert (model.risk.rows, len(model.test_rows)) == (50, 0)
    assert model.risks["error"].estimate == np.mean(model.predict(test) != test["y"].to_numpy())


def test_names_appear_as_typed_in_a_notebook():
    table = made_table().rename({"y": "<b>$y$"})
    page = surefit.fit(table, "<b>$y$", methods=["linear"], trials=1)._repr_html_()
    assert "&lt;b&gt;$y$" in page
    assert "<b>" not in page
