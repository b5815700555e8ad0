import os
import signal
import subprocess
import sys
import textwrap
import weakref
from types import SimpleNamespace

import numpy as np
import psutil
import pytest
from fault_disk import files_limited_to
from scripted_trials import (
    DATA,
    LARGE_DATA,
    begun_in_time,
    drain,
    is_gone,
    outputs,
    pids_in,
    run,
    trial,
    until,
)

from surefit._execution import backends, slot
from surefit._execution.executor import InlineExecutor
from surefit._execution.local import LocalExecutor
from surefit._execution.workers import stop_idle_workers
from surefit._options.groups import ComputeOptions
from surefit._schema.columns import Rows

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
on_unix = pytest.mark.skipif(sys.platform == "win32", reason="needs the signals or files of Unix")


@pytest.fixture
def local():
    with LocalExecutor(DATA, run, 1) as executor:
        yield executor


@pytest.fixture(params=["inline", "local"])
def either(request):
    if request.param == "local":
        return request.getfixturevalue("local")
    return InlineExecutor(DATA, run)


def one(executor, wanted, **limits):
    executor.submit(wanted, **limits)
    (result,) = drain(executor)
    return result


def test_queued_trials_come_back_in_order(either):
    for number in range(5):
        either.submit(trial(number=number))
    assert either.running == 5
    assert [result.trial.candidate.settings["number"] for result in drain(either)] == [*range(5)]
    assert either.wait(60) == []


def test_a_trial_is_cut_short_at_its_deadline(either, tmp_path):
    assert begun_in_time(either, "watch_clock", tmp_path / "mark", "seconds").folds[0].cut_short


def test_a_trial_whose_time_ran_out_in_the_queue_never_starts(either, tmp_path):
    either.submit(trial("work", seconds=0.2))
    either.submit(trial(mark=str(tmp_path / "mark")), seconds=0.1)
    first, second = drain(either)
    assert first.failure is None
    assert second.timed_out
    assert not (tmp_path / "mark").exists()


def test_running_out_of_memory_twice_is_explained(either, tmp_path):
    result = one(either, trial("exhaust_memory", mark=str(tmp_path / "mark")))
    assert result.failure == "its worker ran out of memory, twice"
    assert len(pids_in(tmp_path / "mark")) == 2


def test_the_queue_moves_on_without_the_caller(local, tmp_path):
    for name in "abc":
        local.submit(trial(mark=str(tmp_path / name)))
    until((tmp_path / "c").exists)
    assert len(drain(local)) == 3


def test_slots_run_at_once_and_calling_off_ends_them(tmp_path):
    mark = tmp_path / "mark"
    with LocalExecutor(DATA, run, 2) as executor:
        for number in range(3):
            executor.submit(trial("watch_clock", mark=str(mark), number=number))
        until(lambda: len(set(pids_in(mark))) == 2)
        assert executor.wait(0.01) == []
        executor.call_off()
        results = drain(executor)
        assert sorted(result.timed_out for result in results) == [False, False, True]
        assert not one(executor, trial()).folds[0].cut_short


def test_a_running_trials_deadline_can_be_brought_forward(local, tmp_path):
    local.submit(trial("watch_clock", mark=str(tmp_path / "mark")))
    until(lambda: pids_in(tmp_path / "mark"))
    local.kill_within(0)
    (result,) = drain(local)
    assert result.timed_out
    assert one(local, trial()).folds


def test_idle_workers_are_kept_and_busy_ones_killed(tmp_path):
    with LocalExecutor(DATA, run, 1) as executor:
        (pid,) = outputs(one(executor, trial()))
    stop_idle_workers(3600)
    assert not is_gone(int(pid))
    stop_idle_workers()
    assert is_gone(int(pid))
    with LocalExecutor(DATA, run, 1) as executor:
        executor.submit(trial("sleep", mark=str(tmp_path / "mark")))
        (busy,) = until(lambda: pids_in(tmp_path / "mark"))
    until(lambda: is_gone(busy))


@on_linux
def test_data_is_mapped_and_then_released(tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    with LocalExecutor(LARGE_DATA, run, 1) as executor:
        assert outputs(one(executor, trial("is_mapped"))) == [1, LARGE_DATA.sum()]
        worker = psutil.Process(int(outputs(one(executor, trial()))[0]))
        (file,) = tmp_path.iterdir()
        assert file.stat().st_mode & 0o777 == 0o600
    assert not file.exists()
    until(lambda: not any(file.name in region.path for region in worker.memory_maps()))


@on_linux
def test_with_no_room_for_a_shared_copy_the_data_is_sent(tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    with files_limited_to(1000):
        executor = LocalExecutor(LARGE_DATA, run, 1)
    with executor:
        assert outputs(one(executor, trial("is_mapped"))) == [0, LARGE_DATA.sum()]
        assert not any(tmp_path.iterdir())


@on_unix
def test_the_caller_gives_up_its_own_copy_of_large_rows():
    rows = Rows(np.arange(1e6).reshape(-1, 10))
    own_copy = weakref.ref(rows.values)
    with LocalExecutor(SimpleNamespace(rows=rows), run, 1) as executor:
        executor.share(rows)
    assert own_copy() is None
    np.testing.assert_array_equal(rows.values, np.arange(1e6).reshape(-1, 10))


def test_a_large_result_arrives_whole(local):
    predictions = one(local, trial("large")).folds[0].predictions
    np.testing.assert_array_equal(predictions, np.arange(3_000_000))
    assert predictions.flags.writeable


def test_pytorch_and_lightgbm_never_share_a_worker(local):
    acts = ["lightgbm", "convnet", "lightgbm", "convnet"]
    pids, has_lightgbm = zip(*(outputs(one(local, trial(act))) for act in acts), strict=True)
    assert pids[0] == pids[2] != pids[1] == pids[3]
    assert has_lightgbm == (1, 0, 1, 0)


@pytest.mark.parametrize(
    ("platform", "kind"), [("linux", InlineExecutor), ("darwin", LocalExecutor)]
)
def test_on_macos_with_pytorch_even_a_small_job_goes_to_workers(monkeypatch, platform, kind):
    monkeypatch.setattr(backends, "sys", SimpleNamespace(platform=platform))
    monkeypatch.setattr(backends, "find_spec", lambda name: name)
    dataset = SimpleNamespace(rows=Rows(np.ones((9, 2))))
    with backends.open_executor(dataset, ComputeOptions(jobs=1), in_process=True) as executor:
        assert type(executor) is kind


def test_every_thread_pool_is_held_to_the_trials_threads(local):
    for threads in (2, 1):
        counts = outputs(one(local, trial("count_threads"), threads=threads))
        assert len(counts) >= 2
        assert set(counts) == {threads}


def test_an_overdue_trial_is_killed_and_the_slot_lives_on(local, tmp_path):
    one(local, trial())
    assert begun_in_time(local, "hold_the_gil", tmp_path / "mark", "kill_after").timed_out
    (pid,) = pids_in(tmp_path / "mark")
    until(lambda: is_gone(pid))
    assert outputs(one(local, trial())) != [pid]


def test_one_crash_costs_nothing(local, tmp_path):
    result = one(local, trial("killed", mark=str(tmp_path / "mark"), once=True))
    first, second = pids_in(tmp_path / "mark")
    assert outputs(result) == [second] != [first]


@on_unix
def test_a_second_crash_costs_that_trial_alone(local):
    local.submit(trial("segfault"))
    local.submit(trial())
    crashed, following = drain(local)
    assert crashed.failure == "its worker crashed (Segmentation fault), twice"
    assert not crashed.timed_out
    assert following.failure is None


def test_a_hang_is_told_from_slow_work(local, tmp_path, monkeypatch):
    one(local, trial())
    monkeypatch.setattr(slot, "STALL_SECONDS", 1.0)
    assert one(local, trial("work", seconds=1.5, mark=str(tmp_path / "slow"))).failure is None
    assert len(pids_in(tmp_path / "slow")) == 1
    assert one(local, trial("sleep", mark=str(tmp_path / "hung"), once=True)).failure is None
    assert len(pids_in(tmp_path / "hung")) == 2


@on_linux
def test_a_worker_that_died_while_idle_costs_no_attempt(local, tmp_path):
    (pid,) = outputs(one(local, trial()))
    os.kill(int(pid), signal.SIGKILL)
    until(lambda: is_gone(int(pid)) and not os.listdir(f"/proc/{pid:.0f}/task")[1:])
    assert one(local, trial("exit", mark=str(tmp_path / "mark"), once=True)).failure is None


def start_script(tmp_path, body):
    """A script with no main guard, in a process group and a temporary folder of its own."""
    (tmp_path / "temp").mkdir()
    head = "from scripted_trials import *\nfrom surefit._execution.local import LocalExecutor\n"
    (tmp_path / "script.py").write_text(head + textwrap.dedent(body))
    return subprocess.Popen(
        [sys.executable, "script.py"],
        cwd=tmp_path,
        env={
            **os.environ,
            "PYTHONPATH": os.pathsep.join(sys.path),
            "TMPDIR": "temp",
        },
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        start_new_session=True,
    )


@on_linux
def test_nothing_outlives_a_killed_parent(tmp_path):
    script = start_script(
        tmp_path,
        """
        executor = LocalExecutor(LARGE_DATA, run, 1)
        executor.submit(trial("hold_the_gil", mark="mark"))
        executor.wait()
        """,
    )
    until(lambda: pids_in(tmp_path / "mark"))
    children = [child.pid for child in psutil.Process(script.pid).children()]
    assert any((tmp_path / "temp").iterdir())
    script.kill()
    until(lambda: all(map(is_gone, children)))
    script.communicate()
    assert not any((tmp_path / "temp").iterdir())


@on_unix
def test_workers_are_silent_deaf_to_ctrl_c_and_no_bar_to_exit(tmp_path):
    script = start_script(
        tmp_path,
        """
        import signal
        signal.signal(signal.SIGINT, lambda *_: None)
        executor = LocalExecutor(DATA, run, 1)
        executor.submit(trial("shout", mark="mark"))
        while not (results := executor.wait(0.01)):
            os.killpg(0, signal.SIGINT)
        print(results[0].failure, len(pids_in(Path("mark"))))
        executor.submit(trial("hold_the_gil", mark="stuck"))
        until(lambda: pids_in(Path("stuck")))
        """,
    )
    assert script.communicate(timeout=120)[0] == "None 1\n"
    assert script.returncode == 0
    until(lambda: is_gone(*pids_in(tmp_path / "stuck")))
