"""surefit in the children of other programs: gunicorn, Celery, `multiprocessing.Pool`."""

import json
import os
import subprocess
import sys

import pytest

HEAD = """
import contextlib, json, multiprocessing, os, sys, warnings
import psutil, surefit
from fault_injection import table

warnings.simplefilter("ignore")
TABLE = table()

def fit(jobs=1):
    return surefit.fit(TABLE, "y", methods=["lightgbm"], trials=1, folds=2, jobs=jobs)

def fit_in_workers():
    return fit(jobs=2).predict_proba(TABLE).tolist()

def in_forked_child(code):
    sys.stdout.flush()
    if not (pid := os.fork()):
        try:
            exec(code)
        except surefit.SurefitError as error:
            os._exit(3) if "spawn" in str(error) else sys.exit(str(error))
        # Few children exit in full, which takes a while.
        (sys.exit if code == "pass" else os._exit)(0)
    # Unlike a slow child, one that hangs uses no processor time.
    child, used = psutil.Process(pid), None
    while used != (used := sum(child.cpu_times()[:2])):
        with contextlib.suppress(psutil.TimeoutExpired):
            return {0: "works", 3: "is refused"}.get(child.wait(10), "fails")
    child.kill()
    child.wait()
    return "hangs"
"""

AFTER_A_FORK = """
import pandas as pd, polars as pl
if sys.platform == "linux":
    # Importing polars does no harm.
    assert in_forked_child("surefit.read(TABLE)") == "works"
model = fit(jobs=2)
model.save("model.surefit")
pl.DataFrame(TABLE).write_csv("table.csv")
expected, row = model.predict_proba(TABLE), {"a": 1.0, "b": None, "shade": "p"}
frame, array = pd.DataFrame(TABLE), pd.DataFrame(TABLE).to_numpy()[:, :3]
running = lambda: {c.pid for c in psutil.Process().children() if c.status() != "zombie"}
workers = running()
outcomes = {code: in_forked_child(code) for code in json.loads(sys.argv[1])}
assert in_forked_child("pass") == "works" and running() == workers
print(json.dumps(outcomes))
"""

MUST_WORK = [
    "assert (model.predict_proba(TABLE) == expected).all()",
    "assert (model.predict_proba(frame) == expected).all()",
    "assert (model.predict_proba(array) == expected).all()",
    "model.predict(row), model.predict([row, row]), model.predict_set(row)",
    "model.predict({**row, 'a': '1.5', 'shade': 'unseen'})",
    "surefit.load('model.surefit').predict(row)",
    "str(model), model.to_dict(), model.leaderboard, model.save('again.surefit')",
]
MUST_NOT_HANG = [
    "fit()",
    "model.predict('table.csv')",
    "model.predict(pl.DataFrame(TABLE))",
    "model.evaluate(table(seed=1))",
    "model.explain(row)",
    "model.importance()",
    "model.partial_dependence('a')",
    "model.what_if(row)",
    "model.monitor(TABLE)",
    "model.report('report.html')",
    "surefit.inspect(TABLE)",
]


def run_script(folder, body, *arguments):
    (folder / "script.py").write_text(HEAD + body)
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)}
    command = [sys.executable, "script.py", *arguments]
    return json.loads(subprocess.check_output(command, cwd=folder, env=environment, timeout=900))


@pytest.mark.skipif(not hasattr(os, "fork"), reason="there is no fork here")
def test_a_forked_child_predicts_and_never_hangs(tmp_path):
    outcomes = run_script(tmp_path, AFTER_A_FORK, json.dumps(MUST_WORK + MUST_NOT_HANG))
    assert [code for code in MUST_WORK if outcomes[code] != "works"] == []
    assert [code for code in MUST_NOT_HANG if outcomes[code] in ("hangs", "fails")] == []
    assert outcomes["fit()"] == "is refused"


def test_a_child_of_any_other_start_method_fits_with_workers_of_its_own(tmp_path):
    body = """
if __name__ == "__main__":
    results = [fit().predict_proba(TABLE).tolist()]
    # Python 3.14 lists loky's methods too, which cannot run a function of the main script.
    for method in sorted({"spawn", "forkserver"} & set(multiprocessing.get_all_start_methods())):
        multiprocessing.set_start_method(method, force=True)
        with multiprocessing.Pool(1) as pool:
            results.append(pool.apply(fit_in_workers))
    print(json.dumps(results))
"""
    here, *in_children = run_script(tmp_path, body)
    assert in_children
    assert all(result == here for result in in_children)
