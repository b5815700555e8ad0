"""Runs a peer on the benchmark's split, and records its errors and times in runs.json.

Each peer needs an environment of its own, with pandas and scikit-learn, and with its bytecode
compiled, as pip does unasked:

    pip install "autogluon.tabular[lightgbm,catboost,xgboost,fastai]"
    python benchmarks/peers.py DATA_FOLDER autogluon --preset medium_quality

    pip install "flaml[automl]" catboost
    python benchmarks/peers.py DATA_FOLDER flaml
"""

import argparse
import tempfile
import time
from importlib import import_module
from importlib.metadata import version
from pathlib import Path

from runs import REFERENCE_BUDGET, record
from splits import SETS_HELP, benchmark_sets, error_of, median_seconds, read_split

CORES = 2
LIBRARIES = {
    "autogluon": ["autogluon.tabular", "lightgbm", "catboost", "xgboost", "fastai.tabular.all"],
    "flaml": ["flaml.automl", "lightgbm", "catboost", "xgboost"],
}


def import_libraries(peer: str) -> None:
    """Those that it would otherwise import on the clock."""
    for library in LIBRARIES[peer]:
        import_module(library)


def autogluon(train, entry, arguments, folder):
    """Fits, and returns the seconds that took, a function that predicts, and its classes."""
    from autogluon.tabular import TabularPredictor

    is_regression = entry["task"] == "regression"
    started = time.perf_counter()
    predictor = TabularPredictor(
        entry["target"],
        problem_type=entry["task"],
        eval_metric="rmse" if is_regression else "log_loss",
        path=folder,
        verbosity=0,
    )
    predictor.fit(train, presets=arguments.preset, time_limit=arguments.budget, num_cpus=CORES)
    seconds = time.perf_counter() - started
    print("Trained:", *predictor.model_names())
    predictor.persist()
    if is_regression:
        return seconds, lambda rows: predictor.predict(rows).to_numpy(), None
    classes = sorted(predictor.class_labels)
    return seconds, lambda rows: predictor.predict_proba(rows)[classes].to_numpy(), classes


def flaml(train, entry, arguments, folder):
    from flaml import AutoML

    is_regression, target = entry["task"] == "regression", entry["target"]
    started = time.perf_counter()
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
    seconds = time.perf_counter() - started
    if is_regression:
        return seconds, automl.predict, None
    return seconds, automl.predict_proba, list(automl.classes_)


def measure(fit, entry: dict, arguments: argparse.Namespace) -> dict:
    train, test = read_split(arguments.folder, entry, arguments.split)
    rows = test.drop(columns=entry["target"])
    row = rows.iloc[:1]
    with tempfile.TemporaryDirectory() as folder:
        seconds, predict, classes = fit(train, entry, arguments, folder)
        return {
            "error": error_of(test[entry["target"]], predict(rows), classes),
            "seconds": seconds,
            "row_seconds": median_seconds(lambda: predict(row)),
            "batch_seconds": median_seconds(lambda: predict(rows), runs=1),
        }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("peer", choices=["autogluon", "flaml"])
    parser.add_argument("--preset", default="medium_quality", help="AutoGluon's")
    parser.add_argument("--budget", type=int, default=REFERENCE_BUDGET)
    parser.add_argument("--split", type=int, default=0)
    parser.add_argument("--sets", help=SETS_HELP)
    arguments = parser.parse_args()
    if arguments.peer == "autogluon":
        fit, tool = autogluon, f"AutoGluon {version('autogluon.tabular')} {arguments.preset}"
    else:
        fit, tool = flaml, f"FLAML {version('flaml')}"

    import_libraries(arguments.peer)
    for entry in benchmark_sets(arguments.folder, arguments.sets):
        try:
            result = measure(fit, entry, arguments)
        except Exception as error:
            print(f"{entry['name']}: failed with {error!r}", flush=True)
            continue
        print(f"{entry['name']}: {result['error']:.5g} after {result['seconds']:.0f} s", flush=True)
        record(tool, arguments.budget, arguments.split, entry["name"], result)


if __name__ == "__main__":
    main()
