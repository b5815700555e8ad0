"""The budget is kept, on a clock that only training moves."""

import json
import math
import time

import numpy as np
import pytest

import surefit
from surefit._execution import runner
from surefit._models.registry import METHOD_NAMES
from surefit._pipeline import session
from surefit._search.costs import declared_seconds, on_share

BUDGET = 100.0


@pytest.fixture
def clock(monkeypatch):
    """Each fit takes `slowdown` times what its method declares, or until it is told to stop.

    Of that, a factor of `load` is spent waiting for a core.
    """

    class Clock:
        now, slowdown, load = 0.0, 1.0, 1.0

    def slow_set_up(fit, number, *arguments):
        setup = set_up(fit, number, *arguments)
        shape = on_share(fit.dataset.shape, fit.trial.share)
        seconds = Clock.slowdown * declared_seconds(fit.trial.candidate, shape)
        # Real workers are killed at their deadline, whether or not the method looks at the clock.
        left = fit.clock.left() if fit.method.reads_columns else math.inf
        Clock.now += min(seconds * fit.method.reads_columns, max(left, 0))
        if seconds > left and not fit.method.anytime:
            raise TimeoutError
        return setup

    set_up = runner._Fit._set_up
    monkeypatch.setattr(runner._Fit, "_set_up", slow_set_up)
    monkeypatch.setattr(session, "_is_brief", lambda _: True)
    monkeypatch.setattr(session, "SMALL_ROWS", math.inf)
    monkeypatch.setattr(session, "SMALL_CELLS", math.inf)
    for name in ("monotonic", "perf_counter"):
        monkeypatch.setattr(time, name, lambda: Clock.now)
    monkeypatch.setattr(time, "process_time", lambda: Clock.now / Clock.load)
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


def long_texts(rng):
    words = np.array([f"{a}{b}word" for a in "abcdefghij" for b in "abcdefghij"])
    drawn, y = rng.integers(2, len(words), size=(400, 90)), rng.integers(2, size=400)
    drawn[:, 80] = y
    return {"text": [" ".join(row) for row in words[drawn]], "y": y}, "lasso"


def wide(rng):
    x = rng.normal(size=(80, 300))
    return {**{f"x{j}": x[:, j] for j in range(300)}, "y": 3 * x[:, 7] + x[:, 200]}, "lasso"


def many_classes(rng):
    y = np.arange(750) % 25
    x = 3 * rng.normal(size=(25, 6))[y] + rng.normal(size=(750, 6))
    return {**{f"x{j}": x[:, j] for j in range(6)}, "y": y.astype(str)}, "lda"


@pytest.mark.parametrize("make", [long_texts, wide, many_classes])
@pytest.mark.filterwarnings("ignore:.*test rows")
def test_the_cheapest_suitable_model_finishes_first_on_a_busy_machine(clock, make):
    table, suitable = make(np.random.default_rng(0))
    clock.slowdown = clock.load = 5
    task = "regression" if make is wide else "classification"
    model = surefit.fit(table, "y", task=task, budget=2.0, folds=2)
    board = model.leaderboard
    assert board.filter(method=suitable, status="ok").height
    assert board.filter(status="out of time").is_empty()
    assert model.risk.estimate < 0.4 * model.baseline_risks[model.risk.metric].estimate
    assert clock.now <= 2.1


def test_a_leader_that_won_on_a_sample_is_given_more_rows(clock):
    x = np.random.default_rng(0).normal(size=(4200, 30))
    table = {**{f"x{j}": x[:, j] for j in range(30)}, "y": x.sum(axis=1) + x[::-1, 0] > 0}
    others = [name for name in METHOD_NAMES if name not in ("baseline", "linear")]
    model = surefit.fit(table, "y", budget=0.45, folds=2, test=0.025, exclude=others)
    settings = [json.loads(each) for each in model.leaderboard.filter(method="linear")["settings"]]
    plain = [
        s.get("share_of_rows", 1) for s in settings if s.keys() <= {"penalty", "share_of_rows"}
    ]
    second_try, first_try = plain
    assert first_try < second_try == 1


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
