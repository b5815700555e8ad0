import json
from typing import ClassVar

import numpy as np
import pandas as pd
import polars as pl
import pytest
from click.testing import CliRunner
from made_tables import made_table
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.compose import make_column_transformer
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression, RidgeClassifier
from sklearn.pipeline import make_pipeline

import surefit
from surefit import SurefitError, SurefitWarning, compare
from surefit.cli.main import main


class Spy(RegressorMixin, BaseEstimator):
    """Predicts a constant, and notes what each fold was given."""

    seen: ClassVar[list] = []

    def __init__(self, constant=0.0):
        self.constant = constant

    def fit(self, x, y, sample_weight=None):
        self.training_, self.weight_ = x, sample_weight
        return self

    def predict(self, x):
        self.seen.append((self.training_, x, self.weight_))
        return np.full(len(x), self.constant)


@pytest.fixture
def seen():
    Spy.seen.clear()
    return Spy.seen


@pytest.fixture
def table():
    rng = np.random.default_rng(0)
    columns = {
        "id": np.arange(200),
        "site": rng.integers(40, size=200),
        "w": rng.gamma(2, size=200),
    }
    return made_table("regression", 200).with_columns(**columns)


def only_a(estimator):
    return make_pipeline(make_column_transformer(("passthrough", ["a"])), estimator)


def test_folds_are_shared_and_respect_groups_and_weights(table, seen):
    frame = pd.DataFrame(table.to_dict(as_series=False)).astype({"colour": "category"})
    result = compare(
        {"near": Spy(), "far": Spy(3.0)}, frame, "y", group="site", weight="w", folds=4
    )
    for (training, valid, weight), (_, again, _) in zip(seen[:4], seen[4:], strict=True):
        assert valid.equals(again)
        assert valid.dtypes.equals(frame.drop(columns=["y", "site", "w"]).dtypes)
        assert not set(frame["site"][training["id"]]) & set(frame["site"][valid["id"]])
        assert np.corrcoef(weight, frame["w"][training["id"]])[0, 1] == pytest.approx(1)
    near, far = (np.sqrt(np.average((frame["y"] - c) ** 2, weights=frame["w"])) for c in (0, 3))
    assert result.table["cv"].to_list() == pytest.approx([near, far])
    assert result.table["could_be_best"].to_list() == [True, False]
    pair = result.pairs.row(0, named=True)
    assert 0 < pair["low"] < pair["difference"] == pytest.approx(far - near)


def test_time_trains_only_on_the_past(table, seen):
    compare([Spy()], table.sample(fraction=1, shuffle=True, seed=0), "y", order_by="id", gap=5)
    assert len(seen) == 5
    assert all(training["id"].max() + 5 < valid["id"].min() for training, valid, _ in seen)


def test_test_keeps_unseen_the_rows_that_fit_will_test_on(table, seen):
    compare([Spy()], table, "y", test=0.25, seed=3)
    model = surefit.fit(table, "y", test=0.25, seed=3, methods=["baseline"], trials=1)
    used = pl.concat([*seen[0][:2]])["id"].to_list()
    assert sorted([*used, *model.test_rows]) == list(range(200))


def test_repeats_do_not_pass_for_more_rows(table):
    once, thrice = (compare({"a": Spy(), "b": Spy(0.5)}, table, "y", repeats=n) for n in (1, 3))
    assert thrice.pairs.row(0) == pytest.approx(once.pairs.row(0))
    assert len(thrice.to_dict()["methods"][0]["fold_values"]) == 15


def test_leave_one_out_matches_the_hat_matrix(table):
    small = table[:25]
    design = np.column_stack([np.ones(25), small["a"]])
    hat = design @ np.linalg.pinv(design)
    residuals = (small["y"] - hat @ small["y"].to_numpy()) / (1 - np.diag(hat))
    result = compare([only_a(LinearRegression())], small, "y", folds="loo", metric="mae")
    assert result.table["cv"][0] == pytest.approx(np.abs(residuals).mean())


def test_a_search_tunes_inside_its_fold_so_noise_does_not_flatter_it():
    rng = np.random.default_rng(0)
    noise = {f"x{j}": rng.normal(size=90) for j in range(60)} | {"y": rng.normal(size=90)}
    options = {"methods": ["lasso", "knn"], "trials": 2, "folds": 3, "metric": "r2"}
    result = compare(["auto", {"knn": {"k": 1}}], noise, "y", **options)
    assert result.table["method"].to_list() == ["auto", "knn"]
    assert result.table["cv"][0] < 0.03
    assert result.table["cv"][1] < -0.3, "a named method stands for itself, not for the baseline"


def test_costs_and_priors_reach_an_estimators_decisions():
    table, options = made_table(), {"costs": {"yes": 1, "no": 9}, "folds": 2}
    result = compare([DummyClassifier(), "baseline"], table, "y", **options)
    assert result.table["cv"].to_list() == pytest.approx([(table["y"] == "yes").mean()] * 2)
    shifted = compare([DummyClassifier()], table, "y", priors={"yes": 0.1}, metric="error")
    assert shifted.table["cv"][0] == pytest.approx(0.1)


def test_a_failing_estimator_is_a_row_and_auc_says_what_it_is_tested_on():
    candidates = {"all": LogisticRegression(), "a": only_a(LogisticRegression())}
    with pytest.warns(SurefitWarning, match='"all" failed'):
        result = compare(candidates, made_table(), "y", metric="auc", folds=2)
    assert result.table["status"][1].startswith("failed: ValueError")
    assert "Brier" in str(result) and "all failed" in str(result)
    json.dumps(result.to_dict(), allow_nan=False)


@pytest.mark.parametrize(
    ("candidates", "options", "message"),
    [
        ([], {}, "nothing to compare"),
        (["linaer"], {}, 'Did you mean "linear"'),
        (["knn", "knn"], {}, 'Two candidates are called "knn"'),
        (["poisson"], {}, '"poisson" is for regression'),
        ([LogisticRegression], {}, "an instance"),
        ([LinearRegression()], {}, "not for classification"),
        ([RidgeClassifier()], {}, "gives no probabilities"),
        (["linear"], {"protocol": "bbc"}, "not of compare"),
        ([LogisticRegression()], {}, "Every candidate failed"),
    ],
)
@pytest.mark.filterwarnings("ignore::surefit.SurefitWarning")
def test_refusals(candidates, options, message):
    with pytest.raises(SurefitError, match=message):
        compare(candidates, made_table(), "y", **options)


def test_the_command(tmp_path):
    made_table().write_csv(data := tmp_path / "made.csv")
    report = tmp_path / "comparison.html"
    flags = f"--target y --methods baseline,linear --folds 2 --json --report {report}"
    result = CliRunner().invoke(main, ["compare", str(data), *flags.split()])
    best, worst = json.loads(result.stdout)["methods"]
    assert (best["method"], worst["could_be_best"]) == ("linear", False)
    assert worst["p_permutation"] < 0.01 and "linear" in report.read_text(encoding="utf-8")
