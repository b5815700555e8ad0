"""The budget is kept, on a clock that only training moves."""

import math
import time

import numpy as np
import pytest

import surefit
from surefit._execution import runner
from surefit._pipeline import session
from surefit._search.costs import declared_seconds

BUDGET = 100.0


@pytest.fixture
def clock(monkeypatch):
    """Each fit takes `slowdown` times what its method declares, or until it is told to stop."""

    class Clock:
        now, slowdown = 0.0, 1.0

    def slow_set_up(fit, number, *arguments):
        setup = set_up(fit, number, *arguments)
        seconds = Clock.slowdown * declared_seconds(fit.trial.candidate, fit.dataset.shape)
        # Real workers are killed at their deadline, whether or not the method looks at the clock.
        left = fit.clock.left() if fit.method.reads_columns else math.inf
        Clock.now += min(seconds * fit.method.reads_columns, max(left, 0))
        if seconds > left and not fit.method.anytime:
            raise TimeoutError
        return setup

    set_up = runner._Fit._set_up
    monkeypatch.setattr(runner._Fit, "_set_up", slow_set_up)
    monkeypatch.setattr(session, "_is_brief", lambda _: True)
    for name in ("monotonic", "perf_counter"):
        monkeypatch.setattr(time, name, lambda: Clock.now)
    return Clock


@pytest.mark.parametrize("slowdown", [120, 400])
@pytest.mark.parametrize(
    "options", [{}, {"protocol": "refit"}, {"choose": "best"}, {"order_by": "t"}]
)
@pytest.mark.filterwarnings("ignore:.*did not finish")
def test_the_call_uses_its_budget_and_no_more(clock, slowdown, options):
    clock.slowdown = slowdown
    rng = np.random.default_rng(0)
    x = rng.normal(size=200)
    table = {"x": x, "t": rng.normal(size=200), "y": np.sin(2 * x) + rng.normal(0, 0.5, 200)}
    methods = {"linear": {}, "tree": {}, "lightgbm": {"rounds": 30}}
    model = surefit.fit(table, "y", budget=BUDGET, methods=methods, folds=3, **options)
    assert 0.5 * BUDGET < clock.now <= 1.05 * BUDGET + 1
    assert model.risk.estimate < model.baseline_risks["rmse"].estimate


def test_a_run_in_which_every_candidate_fails_is_an_error(monkeypatch):
    def broken(fit, *arguments):
        if fit.method.reads_columns:
            raise OSError("libgomp is missing")
        return set_up(fit, *arguments)

    set_up = runner._Fit._set_up
    monkeypatch.setattr(runner._Fit, "_set_up", broken)
    table = {"x": np.arange(50) % 7, "y": np.arange(50) % 3 / 2}
    with pytest.raises(surefit.SurefitError, match=r"The first, linear, .* libgomp is missing"):
        surefit.fit(table, "y", trials=3)
