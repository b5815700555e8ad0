"""A runner whose trials do what their settings say, for testing executors in real processes."""

import ctypes
import os
import sys
import time
from pathlib import Path

import numpy as np
import psutil

from surefit._execution.trial import Candidate, FoldResult, Trial, TrialResult

DATA = np.arange(50_000.0)
# Large enough for workers to share.
LARGE_DATA = np.arange(600_000.0)


def trial(act="report", **settings):
    return Trial(Candidate(act, settings), (0,))


def run(data, trial, clock, threads):
    settings = trial.candidate.settings
    act = trial.candidate.method
    if "mark" in settings:
        marked_before = Path(settings["mark"]).exists()
        with open(settings["mark"], "a") as mark:
            print(os.getpid(), file=mark)
        if marked_before and settings.get("once"):
            act = "report"
    values = ACTS[act](data, clock, settings)
    predictions = np.asarray(values if values is not None else [os.getpid()], dtype=float)
    fold = FoldResult(0, (0.0,), (), predictions, 0.0, cut_short=clock.expired())
    return TrialResult(trial, (fold,))


def _watch_clock(data, clock, settings):
    while not clock.expired():
        time.sleep(0.005)


def _hold_the_gil(data, clock, settings):
    sum(range(10**12))


def _work(data, clock, settings):
    end = time.monotonic() + settings["seconds"]
    while time.monotonic() < end:
        # Busy enough to show in the processor time, whose steps are coarse.
        np.sort(data[::-1])
        time.sleep(0.001)


def _count_threads(data, clock, settings):
    import sklearn.cluster  # noqa: F401
    from threadpoolctl import threadpool_info

    return [pool["num_threads"] for pool in threadpool_info()]


def _shout(data, clock, settings):
    os.write(1, b"noise")
    os.write(2, b"noise")


def _is_mapped(data, clock, settings):
    address = data.__array_interface__["data"][0]
    for region in psutil.Process().memory_maps(grouped=False):
        start, end = (int(edge, 16) for edge in region.addr.split("-"))
        if start <= address < end:
            return [Path(region.path).name.startswith("surefit-"), data.sum()]
    return None


ACTS = {
    "report": lambda *_: None,
    "large": lambda data, clock, settings: np.arange(3_000_000),
    "watch_clock": _watch_clock,
    "hold_the_gil": _hold_the_gil,
    "sleep": lambda *_: time.sleep(600),
    "work": _work,
    "segfault": lambda *_: ctypes.string_at(0),
    "exit": lambda *_: os._exit(7),
    "killed": lambda *_: psutil.Process().kill(),
    "exhaust_memory": lambda *_: np.empty(1 << 58, np.uint8),
    "count_threads": _count_threads,
    "shout": _shout,
    "is_mapped": _is_mapped,
    "sum": lambda data, *_: [data.sum()],
    **dict.fromkeys(["lightgbm", "convnet"], lambda *_: [os.getpid(), "lightgbm" in sys.modules]),
}


def drain(executor):
    results = []
    while executor.running:
        ready = executor.wait(90)
        assert ready, "no trial came back"
        results += ready
    return results


def begun_in_time(executor, act, mark, limit):
    """The result of a trial that began before its `limit`, which a busy machine needs longer."""
    for seconds in (0.2, 1, 5, 25):
        executor.submit(trial(act, mark=str(mark)), **{limit: seconds})
        (result,) = drain(executor)
        if pids_in(mark):
            return result
    raise AssertionError("the trial never began")


def outputs(result):
    assert result.failure is None
    return result.folds[0].predictions.tolist()


def until(condition, seconds=90):
    """Wait for something that must happen. The limit only keeps a failure from hanging."""
    end = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < end, "it never happened"
        time.sleep(0.01)
    return value


def pids_in(mark):
    return [int(line) for line in mark.read_text().split()] if mark.exists() else []


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True
