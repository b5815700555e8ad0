import json

import numpy as np
import polars as pl
import pytest
from made_tables import made_table

import surefit
from surefit._execution.trial import Candidate
from surefit._models.base import PREPROCESSING, ProblemShape
from surefit._models.registry import get_method
from surefit._options.groups import STRATEGIES
from surefit._search.attempt import Proposal
from surefit._search.costs import CostModel
from surefit._search.strategies.portfolio import SIZES, candidates, orders

pytestmark = pytest.mark.filterwarnings("ignore::surefit.SurefitWarning")


def tried(model):
    board = model.leaderboard.filter(pl.col("method") != "baseline")
    return [
        (method, json.loads(settings)) for method, settings in board["method", "settings"].rows()
    ]


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_each_strategy_tries_as_many_candidates_as_asked_and_repeats_itself(strategy):
    table = made_table("regression", rows=400)
    options = {"methods": ["knn", "tree"], "trials": 14, "folds": 2, "jobs": 1}
    first, second = (surefit.fit(table, "y", strategy=strategy, **options) for _ in range(2))
    assert len(tried(first)) == 14
    assert {method for method, _ in tried(first)} == {"knn", "tree"}
    assert tried(first) == tried(second)
    assert np.array_equal(first.predict(table), second.predict(table))
    assert first.risks["r2"].estimate > 0.6


def test_named_methods_take_turns():
    model = surefit.fit(made_table(), "y", methods=["knn", "tree"], trials=8, folds=2, jobs=1)
    assert sorted(method for method, _ in tried(model)) == ["knn"] * 4 + ["tree"] * 4


def test_a_grid_is_the_users_lists_and_a_path_is_one_candidate():
    listed = {
        "k": [3, 9],
        "weights": ["uniform", "distance"],
        "distance": ["manhattan", "euclidean"],
    }
    model = surefit.fit(made_table(), "y", methods={"knn": listed}, strategy="grid", trials=6)
    settings = [each for _, each in tried(model)]
    assert len(settings) == len({(s["weights"], s["distance"]) for s in settings}) == 4
    assert {each["k"] for each in settings} <= {3, 9}
    assert model.to_dict()["ended"] == "exhausted"


def test_halving_gives_more_rows_to_fewer_candidates():
    table = made_table("regression", rows=1500)
    model = surefit.fit(table, "y", methods=["knn"], strategy="halving", trials=13, folds=2, jobs=1)
    shares = sorted(round(each.get("share_of_rows", 1), 2) for _, each in tried(model))
    assert shares == [0.11] * 9 + [0.33] * 3 + [1]


def test_racing_stops_a_loser_but_not_under_bbc():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(600, 6))
    table = pl.DataFrame(x).with_columns(y=x.sum(axis=1) + rng.normal(0, 0.1, 600))
    options = {"methods": ["linear", "knn"], "trials": 7, "choose": "best", "jobs": 1}
    statuses = surefit.fit(table, "y", **options).leaderboard.filter(method="knn")["status"]
    assert "stopped early" in statuses
    assert set(surefit.fit(table, "y", protocol="bbc", **options).leaderboard["status"]) == {"ok"}


def test_the_search_goes_on_after_a_loser_is_stopped():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(600, 3))
    table = pl.DataFrame(x).with_columns(y=x.sum(axis=1) + rng.normal(0, 0.1, 600))
    options = {"choose": "best", "jobs": 2, "budget": 600}
    model = surefit.fit(table, "y", methods=["linear", "tree"], strategy="grid", **options)
    assert model.leaderboard.filter(status="stopped early").height > 3
    assert model.to_dict()["ended"] == "exhausted"


def test_exclude_leaves_a_method_out():
    model = surefit.fit(made_table(), "y", exclude=["linear"], trials=1, folds=2)
    assert [method for method, _ in tried(model)] == ["lightgbm"]


@pytest.mark.parametrize("entry", candidates().values(), ids=candidates())
def test_the_portfolio_names_real_settings(entry):
    known = {**PREPROCESSING, **get_method(entry["method"]).settings}
    settings = entry.get("settings", {})
    assert {name: known[name].accept(value) for name, value in settings.items()} == settings
    assert all(hasattr(ProblemShape("binary", 1, 1, 1), name) for name in entry.get("when", {}))


def test_every_order_holds_each_candidate_that_has_no_place_of_its_own():
    free = sorted(name for name, entry in candidates().items() if "place" not in entry)
    assert {size: sorted(order) for size, order in orders().items()} == dict.fromkeys(SIZES, free)


class TestCostModel:
    shape = ProblemShape("binary", rows=100_000, columns=20, width=20, classes=2, numbers=20)
    booster = Candidate("lightgbm")

    def test_it_learns_from_finished_folds(self):
        costs = CostModel(self.shape, memory=1e12)
        costs.observe(self.booster, 1.0, seconds=40.0)
        assert costs.seconds(self.booster, 1.0) == pytest.approx(40.0)

    def test_an_unfinished_fold_can_only_raise_a_cost(self):
        costs = CostModel(self.shape, memory=1e12)
        declared = costs.seconds(self.booster, 1.0)
        costs.observe(self.booster, 1.0, declared / 2, finished=False)
        assert costs.seconds(self.booster, 1.0) == declared
        costs.observe(self.booster, 1.0, 2 * declared, finished=False)
        assert costs.seconds(self.booster, 1.0) == pytest.approx(2 * declared)

    def test_a_busy_machine_slows_the_methods_not_yet_tried(self):
        costs, linear = CostModel(self.shape, memory=1e12), Candidate("linear")
        idle = costs.seconds(self.booster, 1.0)
        costs.observe(linear, 1.0, 4 * costs.seconds(linear, 1.0))
        costs.observe_load(seconds=400, processor_seconds=100)
        assert costs.seconds(self.booster, 1.0) == pytest.approx(4 * idle, rel=1e-3)

    def test_a_sample_does_not_save_the_features_of_the_validation_rows(self):
        shape = ProblemShape("binary", 40_000, 1, 30, classes=2, texts=1, text_length=2000)
        costs = CostModel(shape, memory=1e12, validation_rows=4000)
        assert costs.seconds(self.booster, 0.01) > costs.reading_seconds(self.booster, 4400) > 2
        assert costs.reading_seconds(Candidate("lightgbm", {"text": "words"}), 4400) < 2

    def test_it_raises_the_learning_rate_unless_the_user_fixed_it(self):
        costs = CostModel(self.shape, memory=1e12)
        third = costs.seconds(self.booster, 1.0) / 3
        candidate, share = costs.fit_in(Proposal(self.booster), third)
        assert (candidate.settings["learning_rate"], share) == (pytest.approx(0.18), 1.0)
        fixed = Proposal(self.booster, fixed=frozenset({"learning_rate"}))
        assert costs.fit_in(fixed, third).short_of == "time"

    def test_what_would_not_fit_in_memory_is_scaled_down_or_skipped(self):
        assert CostModel(self.shape, memory=2e7).fit_in(Proposal(self.booster), 1e9)[1] == 0.25
        assert "GB" in CostModel(self.shape, memory=10).fit_in(Proposal(self.booster), 1e9).reason
