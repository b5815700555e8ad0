"""Checkpoints under a real `fit`."""

import time

import numpy as np
import psutil
import pytest
from fault_disk import files_limited_to
from fault_injection import table
from scripted_trials import is_gone, until

import surefit
from surefit._execution.journal import _read_trial

TABLE = table()
OPTIONS = {"methods": ["linear", "lightgbm", "lda", "mlp", "knn"], "trials": 7, "folds": 2}
QUICK = {"methods": ["linear"], "trials": 1, "folds": 2, "jobs": 1}


def records(folder):
    return {path: path.stat().st_ino for path in folder.glob("trials/*.zip")}


@pytest.mark.slow
def test_a_killed_run_resumes_to_the_same_model(stage):
    folder = stage.folder / "checkpoint"
    stage.cue(knn="hold_the_gil")
    script = stage.script(
        f"surefit.fit(table(), 'y', checkpoint='checkpoint', jobs=2, **{OPTIONS})"
    )
    until(lambda: stage.started("knn") and len(records(folder)) >= 6)
    with pytest.raises(surefit.SurefitError, match="in use by another run"):
        surefit.fit(TABLE, "y", checkpoint=folder, jobs=1, **OPTIONS)
    family = [child.pid for child in psutil.Process(script.pid).children()]
    script.kill()
    assert script.communicate() == ("", "")
    until(lambda: all(map(is_gone, family)))
    assert not any((stage.folder / "temp").iterdir())

    torn, *whole = sorted(records(folder))
    torn_key, finished = _read_trial(torn).key, {_read_trial(path).key for path in whole}
    torn.write_bytes(torn.read_bytes()[:500])
    stage.cue()
    resumed = surefit.fit(TABLE, "y", checkpoint=folder, jobs=2, **OPTIONS)
    run_again = {key for _, _, key in stage.started()}
    assert len(finished) >= 5
    assert torn_key in run_again
    assert not finished & run_again

    unbroken = surefit.fit(TABLE, "y", jobs=1, **OPTIONS)
    np.testing.assert_array_equal(resumed.predict_proba(TABLE), unbroken.predict_proba(TABLE))
    assert resumed.risk == unbroken.risk


def test_more_effort_continues_the_search_and_the_claim_counts_the_looks(tmp_path, monkeypatch):
    # A clock that other programs' load does not move.
    monkeypatch.setattr(time, "monotonic", time.thread_time)
    options = {"methods": ["linear", "knn"], "folds": 2, "jobs": 1, "checkpoint": tmp_path}
    first = surefit.fit(TABLE, "y", trials=2, **options)
    before = records(tmp_path)
    second = surefit.fit(TABLE, "y", trials=3, progress=False, **options)
    assert before.items() < records(tmp_path).items()
    before = records(tmp_path)
    third = surefit.fit(TABLE, "y", budget=3, **options)
    assert before.items() <= records(tmp_path).items()
    assert len(first.leaderboard) < len(second.leaderboard) <= len(third.leaderboard)
    assert "looked at" not in first.risk.claim
    assert "looked at 2 times" in second.risk.claim
    assert "looked at 3 times" in third.risk.claim


@pytest.mark.parametrize(
    ("data", "change", "named"),
    [(table(seed=1), {}, "data"), (TABLE, {"seed": 1}, "seed"), (TABLE, {"test": 0.3}, "test")],
)
def test_another_run_is_refused(tmp_path, data, change, named):
    surefit.fit(TABLE, "y", checkpoint=tmp_path, **QUICK)
    with pytest.raises(surefit.SurefitError, match=f'differs in "{named}"'):
        surefit.fit(data, "y", checkpoint=tmp_path, **QUICK, **change)


def test_a_full_disk_costs_the_checkpoint_and_not_the_model(tmp_path):
    with (
        pytest.warns(surefit.SurefitWarning, match="cannot be kept up to date"),
        files_limited_to(3000),
    ):
        model = surefit.fit(TABLE, "y", checkpoint=tmp_path, **QUICK)
    assert model.risk == surefit.fit(TABLE, "y", **QUICK).risk
    assert not any(tmp_path.glob("trials/*"))
