"""The final refit of a time-ordered run: the time kept for it, and what stands in for it."""

import dataclasses

import numpy as np
import pytest

import surefit
from surefit._execution import runner
from surefit._pipeline import select
from surefit._search.attempt import Attempt
from surefit._search.budget import REFIT_MARGIN, refit_seconds
from surefit._search.costs import declared_seconds
from surefit._utils.errors import SurefitWarning

ROWS = 1000


def drifting():
    time = np.arange(ROWS)
    rng = np.random.default_rng(0)
    return {"t": time, "x": rng.normal(size=ROWS), "y": time + rng.normal(size=ROWS)}


def fit(**options):
    return surefit.fit(drifting(), "y", order_by="t", trials=1, jobs=1, **options)


@pytest.mark.parametrize("choose", ["ensemble", "best"])
def test_without_its_refit_a_member_is_its_latest_folds_model(monkeypatch, choose):
    monkeypatch.setattr(select, "refit", lambda *_: {})
    with pytest.warns(SurefitWarning, match="the latest fold's model is delivered"):
        model = fit(methods={"lightgbm": {"rounds": 60, "learning_rate": 0.3}}, choose=choose)
    # Trees carry their last level forward. The latest fold trains on 88% of the training period,
    # and the five folds on 64% of it on average.
    reached = model.predict({"t": [ROWS], "x": [0.0]})[0] / model.test_rows.min()
    assert reached == pytest.approx(0.88, abs=0.03)


@pytest.mark.parametrize("folds", [2, 5])
def test_the_time_kept_covers_a_fit_to_all_rows(monkeypatch, folds):
    """Every fit reports the time that its method declares for its rows."""
    result, refit, seen = runner._Fit._result, select.refit, {}

    def timed(self, number, setup, path, seconds):
        shape = dataclasses.replace(self.dataset.shape, rows=len(setup.training.y))
        return result(self, number, setup, path, declared_seconds(self.trial.candidate, shape))

    def watched(*arguments):
        seen.update(refit(*arguments))
        return seen

    monkeypatch.setattr(runner._Fit, "_result", timed)
    monkeypatch.setattr(select, "refit", watched)
    fit(methods={"kernel_ridge": {"kernel": "linear"}}, choose="best", folds=folds, keep_rows=True)
    ((attempt, (whole,)),) = seen.items()
    assert attempt.refit_seconds == pytest.approx(whole.seconds)
    assert whole.seconds > 1.5 * attempt.fit_seconds


def test_refits_that_do_not_divide_among_the_workers_take_a_whole_further_turn(monkeypatch):
    plans, make_plan = [], select.make_plan
    monkeypatch.setattr(select, "make_plan", lambda *a: plans.append(make_plan(*a)) or plans[-1])
    fit(methods=["linear"])
    members = [Attempt(None, None, 1.0, refit_seconds=1.0) for _ in range(3)]
    assert refit_seconds(members, plans[0], slots=2) == pytest.approx(2 * REFIT_MARGIN)
