"""A real Dask scheduler and workers, each a process of its own, all bound to 127.0.0.1."""

import json
import os
import subprocess
import sys

from scripted_trials import until


class Cluster:
    def __init__(self, folder):
        self.folder, self.processes = folder, []
        card = folder / "scheduler.json"
        self.scheduler = self._start("scheduler", "--port=0", f"--scheduler-file={card}")
        until(lambda: card.exists() and card.read_text().endswith("}"))
        self.address = json.loads(card.read_text())["address"]

    def add_worker(self, *search_first):
        options = ["--nthreads=1", "--no-nanny", f"--local-directory={self.folder}"]
        return self._start("worker", self.address, *options, search_first=search_first)

    def _start(self, role, *options, search_first=()):
        command = [sys.executable, "-m", f"distributed.cli.dask_{role}", *options]
        command += ["--host=127.0.0.1", "--no-dashboard", "--dashboard-address=127.0.0.1:0"]
        path = os.pathsep.join(map(str, [*search_first, *sys.path]))
        process = subprocess.Popen(
            command,
            cwd=self.folder,
            env={**os.environ, "PYTHONPATH": path, "TMPDIR": str(self.folder)},
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
        self.processes.append(process)
        return process

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self.processes:
            process.kill()
            process.wait()
