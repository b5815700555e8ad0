"""Runs a peer on the benchmark's split, and records its errors in peers.json.

Each peer needs an environment of its own, with pandas and scikit-learn:

    pip install "autogluon.tabular[lightgbm,catboost,xgboost,fastai]"
    python benchmarks/peers.py ../shared/data autogluon --preset medium_quality

    pip install "flaml[automl]" catboost
    python benchmarks/peers.py ../shared/data flaml
"""

import argparse
import json
import tempfile
import time
from importlib.metadata import version
from pathlib import Path

from splits import benchmark_sets, error_of, median_seconds, read_split

PEERS = Path(__file__).with_name("peers.json")
CORES = 2


def autogluon(train, test, entry, arguments):
    from autogluon.tabular import TabularPredictor

    is_regression = entry["task"] == "regression"
    with tempfile.TemporaryDirectory() as folder:
        predictor = TabularPredictor(
            entry["target"],
            problem_type=entry["task"],
            eval_metric="rmse" if is_regression else "log_loss",
            path=folder,
            verbosity=0,
        )
        predictor.fit(train, presets=arguments.preset, time_limit=arguments.budget, num_cpus=CORES)
        predictor.persist()
        row = test.iloc[:1]
        print(f"One row: {1000 * median_seconds(lambda: predictor.predict(row)):.1f} ms")
        if is_regression:
            return predictor.predict(test).to_numpy(), None
        shares = predictor.predict_proba(test).sort_index(axis=1)
        return shares.to_numpy(), list(shares.columns)


def flaml(train, test, entry, arguments):
    from flaml import AutoML

    is_regression, target = entry["task"] == "regression", entry["target"]
    automl = AutoML()
    automl.fit(
        train.drop(columns=target),
        train[target],
        task="regression" if is_regression else "classification",
        metric="rmse" if is_regression else "log_loss",
        time_budget=arguments.budget,
        n_jobs=CORES,
        verbose=0,
    )
    rows = test.drop(columns=target)
    if is_regression:
        return automl.predict(rows), None
    return automl.predict_proba(rows), list(automl.classes_)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("peer", choices=["autogluon", "flaml"])
    parser.add_argument("--preset", default="medium_quality", help="AutoGluon's")
    parser.add_argument("--budget", type=int, default=30)
    parser.add_argument("--split", type=int, default=0)
    parser.add_argument("--sets", help="comma-separated names; default: every benchmark set")
    arguments = parser.parse_args()
    if arguments.peer == "autogluon":
        run, tool = autogluon, f"AutoGluon {version('autogluon.tabular')} {arguments.preset}"
    else:
        run, tool = flaml, f"FLAML {version('flaml')}"

    runs = json.loads(PEERS.read_text())
    key = {"tool": tool, "budget": arguments.budget, "split": arguments.split}
    record = next((each for each in runs if key.items() <= each.items()), None)
    if record is None:
        runs.append(record := {**key, "errors": {}})
    for entry in benchmark_sets(arguments.folder, arguments.sets):
        train, test = read_split(arguments.folder, entry, arguments.split)
        started = time.perf_counter()
        error = error_of(test[entry["target"]], *run(train, test, entry, arguments))
        print(
            f"{entry['name']}: {error:.5g} after {time.perf_counter() - started:.0f} s", flush=True
        )
        record["errors"][entry["name"]] = float(f"{error:.5g}")
        PEERS.write_text(json.dumps(runs, indent=2) + "\n")


if __name__ == "__main__":
    main()
