"""Workers that go wrong under a real `fit`."""

import os
import signal
import sys

import numpy as np
import psutil
import pytest
from fault_injection import table
from scripted_trials import is_gone, until

import surefit
from surefit._execution import slot

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(sys.platform == "win32", reason="needs the signals of Unix"),
]
TABLE = table()


def statuses(model):
    return dict(model.leaderboard.select("method", "status").rows())


def test_a_first_fault_costs_nothing_and_jobs_change_nothing(stage, monkeypatch):
    monkeypatch.setattr(slot, "STALL_SECONDS", 2.0)
    options = {"methods": ["linear", "lightgbm", "knn", "mlp"], "trials": 6, "folds": 2}
    stage.cue(linear="killed once", lightgbm="exhaust_memory once", knn="sleep once")
    troubled = surefit.fit(TABLE, "y", jobs=2, **options)
    attempts = [key for _, _, key in stage.started()]
    assert len(attempts) >= len(set(attempts)) + 3
    calm = surefit.fit(TABLE, "y", jobs=1, **options)
    np.testing.assert_array_equal(troubled.predict_proba(TABLE), calm.predict_proba(TABLE))


def test_a_second_fault_costs_that_candidate_alone(stage):
    stage.cue(knn="segfault", lda="exhaust_memory")
    model = surefit.fit(TABLE, "y", methods=["knn", "lda", "linear"], trials=3, folds=2, jobs=2)
    assert statuses(model) == {
        "linear": "ok",
        "baseline": "ok",
        "knn": "failed: its worker crashed (Segmentation fault), twice",
        "lda": "failed: its worker ran out of memory, twice",
    }
    assert model.risk.estimate < model.baseline_risks["log_loss"].estimate


def test_a_stuck_worker_cannot_hold_up_the_budget(stage):
    stage.cue(knn="hold_the_gil")
    with pytest.warns(surefit.SurefitWarning, match="only the baseline"):
        model = surefit.fit(TABLE, "y", methods=["knn"], budget=4, jobs=2)
    assert model.leaderboard.filter(weight=1)["method"].to_list() == ["baseline"]
    until(lambda: all(is_gone(pid) for pid, _, _ in stage.started()))


CTRL_C_SCRIPT = """
model = surefit.fit(table(), "y", methods=["linear", "knn"], trials=2, folds=2, jobs=2)
print(*model.leaderboard.filter(status="ok")["method"])
"""


def test_ctrl_c_once_finishes_with_what_is_there(stage):
    stage.cue(knn="watch_clock")
    script = stage.script(CTRL_C_SCRIPT)
    until(lambda: len(stage.started("knn")) == 2)
    os.killpg(script.pid, signal.SIGINT)
    assert script.communicate(timeout=120) == ("linear baseline\n", "")
    assert script.returncode == 0


@pytest.mark.parametrize("signals", [[signal.SIGINT, signal.SIGINT], [signal.SIGTERM]])
def test_quitting_leaves_no_worker_and_no_file(stage, signals):
    stage.cue(knn="hold_the_gil")
    # The pause keeps the first Ctrl-C from finishing the fit before the second arrives.
    pause = (
        "import pathlib, time, surefit._pipeline.select as training\n"
        "training.choose = lambda *_: (pathlib.Path('finishing').touch(), time.sleep(600))\n"
    )
    script = stage.script(pause + CTRL_C_SCRIPT)
    until(lambda: stage.started("knn"))
    family = [child.pid for child in psutil.Process(script.pid).children()]
    script.send_signal(signals[0])
    if signals[1:]:
        until((stage.folder / "finishing").exists)
        script.send_signal(signals[1])
    assert script.communicate(timeout=120)[0] == ""
    assert script.returncode == -signals[-1]
    until(lambda: all(map(is_gone, family)))
    assert not any((stage.folder / "temp").iterdir())
