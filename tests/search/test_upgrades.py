"""Fits to all the training rows replace a blend's fold models, as far as time allows."""

import numpy as np
import pytest
from made_tables import made_table

import surefit
from surefit._execution.trial import Candidate
from surefit._pipeline import select
from surefit._search.attempt import Attempt, Proposal, Score
from surefit._search.upgrades import UPGRADE_MARGIN, upgrade_seconds, upgraded, upgrades

pytestmark = pytest.mark.filterwarnings("ignore::surefit.SurefitWarning")


def member(method="lightgbm", seconds=1.0, folds=5, status="ok", share=1.0):
    score, candidate = Score(0, 0.0, [None], list(range(folds)), [0.0], 0.0), Candidate(method)
    return Attempt(
        Proposal(candidate), candidate, share, status, refit_seconds=seconds, score=score
    )


def counts(weights, seconds=100.0):
    found = upgrades(weights, seconds, slots=2)
    return [found[each] for each in weights]


def test_refits_go_by_weight_and_never_outnumber_the_fold_models():
    assert counts({member(): 0.65, member("mlp"): 0.3, member(): 0.05}) == [4, 2, 0]
    assert counts({member(folds=2): 1.0}) == [2]


def test_no_time_goes_on_repeating_a_fit_or_on_a_member_that_was_short_of_it():
    assert counts({member("linear"): 0.5, member(status="cut short"): 0.5}) == [1, 0]
    assert counts({member("baseline"): 0.5, member(share=0.5): 0.5}) == [0, 0]


def test_a_slow_member_leaves_its_time_to_a_quick_one():
    assert counts({member(seconds=3): 0.5, member(): 0.5}, 2 * UPGRADE_MARGIN) == [0, 3]


@pytest.mark.parametrize("seed", range(20))
def test_the_refits_fit_in_the_time(seed):
    rng = np.random.default_rng(seed)
    weights = {member(seconds=rng.exponential()): weight for weight in rng.dirichlet(np.ones(4))}
    seconds = rng.exponential(2)
    assert upgrade_seconds(upgrades(weights, seconds, 2), 2) <= seconds


def test_a_refit_stands_for_two_fold_models_or_for_all_of_a_steady_method():
    assert upgraded(member(), [0, 1, 2, 3, 4], ["a"]) == ["a", 2, 3, 4]
    assert upgraded(member(), [0, 1, 2], ["a", "b"]) == ["a", "b"]
    assert upgraded(member("linear"), [0, 1, 2, 3, 4], ["a"]) == ["a"]


def line_fitted(rows, **options):
    """The predictions, and those of least squares on exactly the training rows."""
    rng = np.random.default_rng(0)
    x = rng.standard_t(3, rows)
    y = x + rng.normal(size=rows)
    methods = {"linear": {"penalty": 0, "numbers": "standard"}}
    options = {"choose": "ensemble", "strategy": "grid", "jobs": 1, **options}
    model = surefit.fit({"x": x, "y": y}, "y", methods=methods, **options)
    train = np.setdiff1d(np.arange(rows), model.test_rows)
    at = np.array([-1.0, 2.0])
    return model.predict({"x": at}), np.polyval(np.polyfit(x[train], y[train], 1), at)


def test_on_a_large_table_the_predictor_has_seen_every_training_row_and_no_test_row():
    np.testing.assert_allclose(*line_fitted(4000), atol=1e-6)


@pytest.mark.parametrize(("rows", "options"), [(1000, {}), (4000, {"trials": 1})])
def test_a_small_table_or_a_run_without_a_clock_keeps_its_fold_models(rows, options):
    found, of_all_rows = line_fitted(rows, **options)
    assert 1e-6 < np.abs(found - of_all_rows).max() < 0.01


def test_refits_that_do_not_finish_leave_the_fold_models(monkeypatch):
    table = made_table("regression", rows=4000)
    options = {"methods": {"linear": {"penalty": 1}}, "choose": "ensemble", "folds": 5, "jobs": 1}
    options |= {"strategy": "grid", "repeats": 1}
    monkeypatch.setattr(select, "refit", lambda *_: {})
    timed, untimed = (surefit.fit(table, "y", **options, **more) for more in ({}, {"trials": 1}))
    np.testing.assert_array_equal(timed.predict(table), untimed.predict(table))
