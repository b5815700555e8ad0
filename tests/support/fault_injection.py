"""Makes the real workers of a real `fit` note their trials, and go wrong on cue."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np

SITE = """
import sys
if any("popen_loky" in word for word in sys.orig_argv):
    import fault_injection
    fault_injection.install(__file__)
"""


def table(rows=300, seed=0):
    rng = np.random.default_rng(seed)
    a, b, shade = rng.normal(size=rows), rng.normal(size=rows), rng.choice(list("pqr"), rows)
    y = np.where(a + b * (shade == "p") + 0.5 * rng.normal(size=rows) > 0, "yes", "no")
    return {"a": a.tolist(), "b": b.tolist(), "shade": shade.tolist(), "y": y.tolist()}


class Stage:
    """A folder whose `sitecustomize` reaches every worker started under `environment`."""

    def __init__(self, folder):
        self.folder = folder
        (folder / "temp").mkdir()
        (folder / "sitecustomize.py").write_text(SITE)
        path = os.pathsep.join([str(folder), *sys.path])
        self.environment = {"PYTHONPATH": path, "TMPDIR": str(folder / "temp")}
        self.cue()

    def cue(self, **acts):
        """By method: an act of `scripted_trials` to do before each trial, or "ACT once"."""
        (self.folder / "cues").write_text(json.dumps(acts))
        (self.folder / "log").write_text("")

    def started(self, method=None):
        """(worker, method, trial key) for each attempt since the last `cue`."""
        lines = (self.folder / "log").read_text().split("\n")[:-1]
        return [entry for entry in map(json.loads, lines) if method in (None, entry[1])]

    def script(self, text):
        """Run a script that has no main guard, in a process group of its own."""
        head = "import surefit\nfrom fault_injection import table\n"
        (self.folder / "script.py").write_text(head + text)
        return subprocess.Popen(
            [sys.executable, "script.py"],
            cwd=self.folder,
            env={**os.environ, **self.environment},
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            start_new_session=True,
        )


def install(site_file):
    from scripted_trials import ACTS

    from surefit._execution import runner

    folder, real = Path(site_file).parent, runner.run_trial

    def run_trial(dataset, trial, clock, threads):
        method = trial.candidate.method
        is_first = f'"{method}"' not in (folder / "log").read_text()
        with (folder / "log").open("a") as log:
            log.write(json.dumps([os.getpid(), method, trial.key]) + "\n")
        act, _, once = json.loads((folder / "cues").read_text()).get(method, "").partition(" ")
        if act and (is_first or not once):
            ACTS[act](None, clock, {})
        return real(dataset, trial, clock, threads)

    runner.run_trial = run_trial
