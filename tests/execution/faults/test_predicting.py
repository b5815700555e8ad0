import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from fault_injection import table

import surefit

TABLE = table()

WATCHED_SCRIPT = """
import os, sys
WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT
def watch(event, details):
    is_writing = event == "open" and details[2] & WRITING
    if is_writing or event.startswith(("os.mkdir", "pickle.", "socket.")):
        print(event, details)
sys.addaudithook(watch)
import surefit
print(*surefit.load(sys.argv[1]).predict({"a": [3.0, -3.0], "b": [0, 0], "shade": ["p", "q"]}))
import psutil
print(psutil.Process().children(), sum(os.times()[2:4]))
"""


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    """A stack has every candidate in it, so each shape of predictor takes part."""
    methods = ["linear", "lightgbm", "knn", "mlp", "random_forest", "kernel_ridge"]
    model = surefit.fit(TABLE, "y", methods=methods, trials=6, folds=2, jobs=1, choose="stack")
    path = tmp_path_factory.mktemp("saved") / "model.surefit"
    model.save(path)
    return path, model.predict_proba(TABLE)


def test_many_threads_predict_from_one_model(saved):
    path, expected = saved
    model, threads = surefit.load(path), 8
    start = threading.Barrier(threads)

    def predict(first):
        start.wait()
        for end in (first + 1, first + 40, None) * 3:
            rows = {name: values[first:end] for name, values in TABLE.items()}
            np.testing.assert_allclose(model.predict_proba(rows), expected[first:end], rtol=1e-9)

    before = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(threads) as pool:
            list(pool.map(predict, range(threads)))
    finally:
        sys.setswitchinterval(before)


def test_loading_and_predicting_start_no_process_and_write_no_file(saved):
    command = [sys.executable, "-B", "-c", WATCHED_SCRIPT, saved[0]]
    assert subprocess.check_output(command, text=True) == "yes no\n[] 0.0\n"
