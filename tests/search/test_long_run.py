import json

import pytest
from made_tables import made_table

import surefit
from surefit._execution.trial import Candidate
from surefit._models.base import ProblemShape
from surefit._models.registry import get_method
from surefit._search.attempt import Attempt, Proposal
from surefit._search.board import Board
from surefit._search.budget import SearchPlan
from surefit._search.space import Arm
from surefit._search.strategies import auto as long_run
from surefit._search.strategies.auto import auto, portfolio
from surefit._search.strategies.base import SearchContext

SHAPE = ProblemShape("regression", 5000, 8, 8)


def context_after(spent, weights, listed=None, protocol="holdout", trials=None):
    """A search in which each method's defaults have taken so many seconds."""
    board = Board(objective=None, blends=True)
    for method, seconds in spent.items():
        candidate = Candidate(method)
        attempt = Attempt(Proposal(candidate), candidate, 1.0, "stopped early", seconds)
        board.attempts.append(attempt)
        if method in weights:
            board.weights[attempt] = weights[method]
    arms = [Arm(get_method(name), SHAPE, (listed or {}).get(name, {}), False) for name in spent]
    plan = SearchPlan(
        "ensemble", protocol, "auto", 0, 0.0, 600.0, trials, None, None, False, 0, 1.0
    )
    return SearchContext(arms, board, plan, SHAPE, may_repeat=False)


def offered(context):
    return {proposal.candidate.method for proposal in portfolio(context)}


def test_a_long_search_passes_over_a_method_that_took_much_time_for_nothing():
    spent, weights = {"lightgbm": 40, "mlp": 30, "extra_trees": 2}, {"mlp": 1.0}
    assert offered(context_after(spent, weights)) == {"mlp", "extra_trees"}
    brief = {method: seconds / 2 for method, seconds in spent.items()}
    assert offered(context_after(brief, weights)) == spent.keys()


@pytest.mark.parametrize("terms", [{"protocol": "bbc"}, {"trials": 50}])
def test_the_clock_does_not_steer_a_search_that_must_repeat_itself(terms):
    context = context_after({"lightgbm": 400, "mlp": 300}, {"mlp": 1.0}, **terms)
    assert offered(context) == {"lightgbm", "mlp"}
    assert next(auto(context)).candidate.settings == {}


def test_a_long_search_trains_its_heaviest_member_harder_but_keeps_what_the_user_fixed():
    spent, weights = {"lightgbm": 40, "mlp": 30}, {"lightgbm": 0.3, "mlp": 0.7}
    assert next(auto(context_after(spent, weights))).candidate.settings == {
        "length": 2,
        "width": 192,
    }
    narrow = context_after(spent, weights, listed={"mlp": {"width": (128,)}})
    assert next(auto(narrow)).candidate.settings == {"length": 2, "width": 128}


@pytest.mark.parametrize("name", ["lightgbm", "xgboost", "catboost", "mlp", "deep"])
def test_a_costlier_candidate_is_valid_and_takes_a_few_times_as_long(name):
    method = get_method(name)
    usual = method.with_defaults({})
    changes = method.costlier(usual)
    assert {key: method.settings[key].accept(value) for key, value in changes.items()} == changes
    assert 2 < method.seconds({**usual, **changes}, SHAPE) / method.seconds(usual, SHAPE) < 6


@pytest.mark.filterwarnings("ignore::surefit.SurefitWarning")
def test_fit_runs_the_costlier_candidates(monkeypatch):
    monkeypatch.setattr(long_run, "is_long", lambda context: True)
    monkeypatch.setattr("surefit._search.scheduler.BATCH", 1)
    table = made_table("regression", rows=300)
    model = surefit.fit(table, "y", methods=["lightgbm"], trials=2, folds=2, jobs=1)
    board = model.leaderboard.filter(method="lightgbm", status="ok")
    rates = {json.loads(settings).get("learning_rate") for settings in board["settings"]}
    assert rates == {None, 0.024}
