"""What a Dask cluster costs and gives: python benchmarks/cluster.py [--rows N] [--trials N]

Starts a scheduler and single-threaded workers on 127.0.0.1, and runs the same trials on one worker,
on two, and on one local process. The coordinator's cost is the processor time that this process
and the scheduler spend for each further trial: the difference between a long and a short run.
That includes their polling while they wait, so the estimate of workers errs on the low side.
"""

import argparse
import time
from dataclasses import dataclass

import numpy as np
import psutil
from distributed import Client, LocalCluster
from scale import synthetic

import surefit


@dataclass
class Timing:
    wall: float
    # Processor seconds of this process, which also runs the scheduler, and of all the others.
    coordinator: float
    workers: float
    predictions: np.ndarray


def workers_seconds():
    children = psutil.Process().children(recursive=True)
    return sum(sum(child.cpu_times()[:2]) for child in children)


def timed(table, trials, **compute):
    wall, coordinator, workers = time.perf_counter(), time.process_time(), workers_seconds()
    model = surefit.fit(table, "y", trials=trials, methods=["lightgbm"], progress=False, **compute)
    spent = time.perf_counter() - wall, time.process_time() - coordinator
    return Timing(*spent, workers_seconds() - workers, model.predict_proba(table.head(1000)))


def on_cluster(table, trials):
    """Timings of a short and a long run on one worker, and of the long run on two."""
    local_only = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    local_only["worker_dashboard_address"] = "127.0.0.1:0"
    with (
        LocalCluster(n_workers=1, threads_per_worker=1, processes=True, **local_only) as cluster,
        Client(cluster) as client,
    ):
        timed(table, 1, cluster=client)
        short, one = (timed(table, count, cluster=client) for count in (trials // 4, trials))
        cluster.scale(2)
        client.wait_for_workers(2)
        timed(table, 2, cluster=client)
        return short, one, timed(table, trials, cluster=client)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=5_000)
    parser.add_argument("--trials", type=int, default=12)
    arguments = parser.parse_args()
    table, trials = synthetic(arguments.rows, columns=20), max(4, arguments.trials)
    short, one, two = on_cluster(table, trials)
    timed(table, 1, jobs=1)
    local = timed(table, trials, jobs=1)
    further = trials - trials // 4
    cost = (one.coordinator - short.coordinator) / further
    work = (one.workers - short.workers) / further
    is_same = all(np.array_equal(run.predictions, local.predictions) for run in (one, two))
    print(f"{trials} LightGBM candidates on {arguments.rows:,} rows × 20 columns\n")
    print("| Measure | Value |\n|---|---|")
    print(f"| One local worker | {local.wall:.1f} s |")
    print(f"| One Dask worker | {one.wall:.1f} s ({one.wall / local.wall:.2f} × local) |")
    print(f"| Two Dask workers | {two.wall:.1f} s (speed-up {one.wall / two.wall:.2f}) |")
    print(f"| Same predictions as the local run | {'yes' if is_same else 'NO'} |")
    print(f"| Coordinator and scheduler, per candidate | {1000 * cost:.0f} ms |")
    print(f"| Worker, per candidate | {work:.2f} s |")
    print(f"| Workers that one coordinator can keep busy (an estimate) | {work / cost:.0f} |")


if __name__ == "__main__":
    main()
