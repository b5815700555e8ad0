"""How fast models predict, beside LightGBM and AutoGluon, on a folder with a datasets.json.

    python benchmarks/prediction.py DATA_FOLDER --peer-python AUTOGLUON_ENV/bin/python

Each tool fits its default model on two thirds of a set, under the same budget. The other third,
repeated up to BATCH_ROWS, is the batch. The measures are:

    kernel    the same 300 LightGBM trees, by its own `predict` and by ours, on one thread
    batch     the whole call, on a pandas frame
    row       the whole call, on a dict for surefit and a frame of one row for AutoGluon
    start     a new process that imports, loads the model and predicts one row

The peer's environment is as in peers.py. Without --peer-python, its figures are "nan". A set takes
a little over twice the budget. --models keeps the fitted models, so that a later run only times.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path
from statistics import median

import numpy as np
import pandas as pd
from runs import REFERENCE_BUDGET
from splits import benchmark_sets, error_of, median_seconds, read_split

BATCH_ROWS = 20_000
ROUNDS = 300
# Small and large, with and without categories, of each task.
USUAL_SETS = "adult,ames_housing,california_housing,concrete,credit_g,letter,phoneme,vehicle"
START = {
    "surefit": "import surefit; surefit.load(path).predict(row)",
    "autogluon": "import pandas; from autogluon.tabular import TabularPredictor;"
    "TabularPredictor.load(path).predict(pandas.DataFrame([row]))",
}


def repeated(rows: pd.DataFrame) -> pd.DataFrame:
    return rows.iloc[np.arange(BATCH_ROWS) % len(rows)].reset_index(drop=True)


def first_row(rows: pd.DataFrame) -> dict:
    return json.loads(rows.iloc[0].to_json())


def kernel_speedup(train: pd.DataFrame, test: pd.DataFrame, entry: dict) -> float:
    import lightgbm

    from surefit._models.boosting.conversion import from_lightgbm

    table = pd.concat([train, test])
    y = table.pop(entry["target"])[: len(train)]
    texts = table.select_dtypes(exclude="number").columns
    for name in texts:
        # As in surefit's own features, only the 254 commonest levels have a code.
        codes = {level: code for code, level in enumerate(table[name].value_counts().index[:254])}
        table[name] = table[name].map(codes)
    x = table.to_numpy(np.float32)
    settings = {"objective": entry["task"], "verbose": -1, "learning_rate": 0.03}
    if entry["task"] != "regression":
        y, labels = pd.factorize(y)
        settings["num_class"] = len(labels) if len(labels) > 2 else 1
    categories = [table.columns.get_loc(name) for name in texts]
    rounds = ROUNDS // settings.get("num_class", 1)
    data = lightgbm.Dataset(x[: len(train)], y, categorical_feature=categories)
    library = lightgbm.train(settings, data, rounds)
    ours = from_lightgbm(library.model_to_string(), "identity")
    batch = x[len(train) :][np.arange(BATCH_ROWS) % len(test)]

    def theirs() -> np.ndarray:
        return library.predict(batch, raw_score=True, num_threads=1)

    np.testing.assert_array_equal(ours.predict(batch), theirs().reshape(BATCH_ROWS, -1))
    return median_seconds(theirs, 3) / median_seconds(lambda: ours.predict(batch), 3)


def surefit_model(train: pd.DataFrame, entry: dict, budget: float, path: Path):
    """A function that predicts, its classes, and how it takes one row."""
    import surefit

    warnings.simplefilter("ignore", surefit.SurefitWarning)
    task = "regression" if entry["task"] == "regression" else "classification"
    if not path.exists():
        surefit.fit(train, entry["target"], task=task, budget=budget, progress=False).save(path)
    model = surefit.load(path)
    return model.predict_proba if model.classes else model.predict, model.classes, first_row


def autogluon_model(train: pd.DataFrame, entry: dict, budget: float, path: Path):
    from autogluon.tabular import TabularPredictor
    from peers import autogluon, import_libraries

    import_libraries("autogluon")
    if not path.exists():
        autogluon(train, entry, argparse.Namespace(preset="medium_quality", budget=budget), path)
    predictor = TabularPredictor.load(str(path))
    predictor.persist()
    classes = None if entry["task"] == "regression" else sorted(predictor.class_labels)

    def predict(rows: pd.DataFrame) -> np.ndarray:
        return (
            predictor.predict_proba(rows)[classes] if classes else predictor.predict(rows)
        ).values

    return predict, classes, lambda rows: rows.iloc[:1]


def measure(tool: str, entry: dict, arguments: argparse.Namespace) -> dict[str, float]:
    train, test = read_split(arguments.folder, entry, 0)
    truth, path = test.pop(entry["target"]), arguments.models / f"{entry['name']}.{tool}"
    fitted = surefit_model if tool == "surefit" else autogluon_model
    predict, classes, one_of = fitted(train, entry, arguments.budget, path)
    batch, row = repeated(test), one_of(test)
    script = f"import json, sys; path, row = sys.argv[1], json.loads(sys.argv[2]); {START[tool]}"
    command = [sys.executable, "-W", "ignore", "-c", script, path, json.dumps(first_row(test))]
    return {
        "error": error_of(truth, predict(test), classes),
        "batch": median_seconds(lambda: predict(batch), 3),
        "row": median_seconds(lambda: predict(row), 51),
        "start": median_seconds(lambda: subprocess.run(command, check=True), 3),
    }


def measure_peer(entry: dict, arguments: argparse.Namespace) -> dict[str, float]:
    if not arguments.peer_python:
        return dict.fromkeys(("error", "batch", "row", "start"), np.nan)
    options = ["--sets", entry["name"], "--budget", str(arguments.budget), "--as-peer"]
    command = [arguments.peer_python, __file__, arguments.folder, "--models", arguments.models]
    printed = subprocess.run([*command, *options], check=True, stdout=subprocess.PIPE, text=True)
    return json.loads(printed.stdout.splitlines()[-1])


def compare(entries: list[dict], arguments: argparse.Namespace) -> None:
    print("Each time is surefit's / AutoGluon's, then how many times faster surefit is.\n")
    print("| Data set | Kernel | Batch (s) | One row (ms) | Start (s) | Error ÷ AutoGluon's |")
    print("|---" * 6 + "|")
    ratios = []
    for entry in entries:
        kernel = kernel_speedup(*read_split(arguments.folder, entry, 0), entry)
        ours, peer = measure("surefit", entry, arguments), measure_peer(entry, arguments)
        units = {"batch": 1, "row": 1000, "start": 1}
        faster = {key: peer[key] / ours[key] for key in units}
        ratios.append([kernel, *faster.values(), ours["error"] / peer["error"]])
        times = (
            f"{unit * ours[key]:.3g} / {unit * peer[key]:.3g}: {faster[key]:.1f}×"
            for key, unit in units.items()
        )
        cells = [entry["name"], f"{kernel:.1f}×", *times, f"{ratios[-1][-1]:.3f}"]
        print(f"| {' | '.join(cells)} |", flush=True)
    *speedups, error = (median(column) for column in zip(*ratios, strict=True))
    print(f"| Median | {' | '.join(f'{ratio:.1f}×' for ratio in speedups)} | {error:.3f} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--sets", default=USUAL_SETS, help='comma-separated names, or "all"')
    parser.add_argument("--budget", type=int, default=REFERENCE_BUDGET)
    parser.add_argument("--peer-python", help="the Python of AutoGluon's environment")
    parser.add_argument("--models", type=Path, help="a folder in which to keep the models")
    parser.add_argument("--as-peer", action="store_true", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    entries = benchmark_sets(arguments.folder, None if arguments.sets == "all" else arguments.sets)
    if arguments.as_peer:
        print(json.dumps(measure("autogluon", entries[0], arguments)))
        return
    with tempfile.TemporaryDirectory() as scratch:
        arguments.models = arguments.models or Path(scratch)
        arguments.models.mkdir(parents=True, exist_ok=True)
        compare(entries, arguments)


if __name__ == "__main__":
    main()
