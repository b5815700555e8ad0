"""Mean pinball loss beside AutoGluon's quantile mode, on the regression sets of a folder.

    python benchmarks/quantiles.py DATA_FOLDER --autogluon ENV/bin/python
    python benchmarks/quantiles.py DATA_FOLDER --trials 4 --sets concrete,abalone

AutoGluon runs in its own environment (see peers.py), at the same budget. LightGBM's quantile
models, one for each level and stopped early, are always shown. The split is that of accuracy.py.
"""

import argparse
import subprocess
import tempfile
import time
import warnings
from pathlib import Path
from statistics import geometric_mean

import numpy as np
from peers import CORES, import_libraries
from sklearn.metrics import mean_pinball_loss
from splits import benchmark_sets, read_split

LEVELS = [0.1, 0.5, 0.9]


def with_surefit(train, target, rows, arguments):
    import surefit

    warnings.simplefilter("ignore", surefit.SurefitWarning)
    limit = {"trials": arguments.trials} if arguments.trials else {"budget": arguments.budget}
    model = surefit.fit(train, target, quantiles=LEVELS, jobs=arguments.jobs, **limit)
    return model.predict_quantiles(rows)


def with_lightgbm(train, target, rows, arguments):
    import lightgbm

    kinds = {
        name: train[name].astype("category").dtype for name in rows.select_dtypes(exclude="number")
    }
    x, y, held = train.drop(columns=target).astype(kinds), train[target], len(train) // 5
    columns = []
    for level in LEVELS:
        settings = {"objective": "quantile", "alpha": level, "learning_rate": 0.05, "verbosity": -1}
        booster = lightgbm.train(
            settings | {"num_threads": arguments.jobs},
            lightgbm.Dataset(x[held:], y[held:]),
            2000,
            [lightgbm.Dataset(x[:held], y[:held])],
            callbacks=[lightgbm.early_stopping(50, verbose=False)],
        )
        columns.append(booster.predict(rows.astype(kinds)))
    return np.sort(np.column_stack(columns))


def with_autogluon(train, target, rows, arguments):
    from autogluon.tabular import TabularPredictor

    import_libraries("autogluon")
    with tempfile.TemporaryDirectory() as folder:
        predictor = TabularPredictor(
            target, problem_type="quantile", quantile_levels=LEVELS, path=folder, verbosity=0
        )
        # This preset does no bagging, so it starts no Ray.
        predictor.fit(train, presets="medium_quality", time_limit=arguments.budget, num_cpus=CORES)
        return predictor.predict(rows).to_numpy()


def measure(tool, entry, arguments):
    """The loss, and the seconds that fitting and predicting took."""
    (train, test), target = read_split(arguments.folder, entry, arguments.split), entry["target"]
    started = time.perf_counter()
    pairs = zip(tool(train, target, test.drop(columns=target), arguments).T, LEVELS, strict=True)
    loss = np.mean([mean_pinball_loss(test[target], column, alpha=q) for column, q in pairs])
    return float(loss), time.perf_counter() - started


def in_its_environment(entry, arguments):
    command = [
        arguments.autogluon,
        __file__,
        arguments.folder,
        "--as-peer",
        "--sets",
        entry["name"],
    ]
    command += ["--budget", str(arguments.budget), "--split", str(arguments.split)]
    output = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
    return tuple(map(float, output.split()[-2:]))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--budget", type=float, default=30)
    parser.add_argument("--trials", type=int, help="for surefit, in place of the budget")
    parser.add_argument("--sets", help="comma-separated names; default: every regression set")
    parser.add_argument("--split", type=int, default=0)
    parser.add_argument("--jobs", type=int, default=CORES)
    parser.add_argument("--autogluon", metavar="PYTHON", help="that of AutoGluon's environment")
    parser.add_argument("--as-peer", action="store_true", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    sets = [
        e for e in benchmark_sets(arguments.folder, arguments.sets) if e["task"] == "regression"
    ]
    if arguments.as_peer:
        print(*measure(with_autogluon, sets[0], arguments))
        return
    ratios = {name: [] for name in ["LightGBM", "AutoGluon"][: 2 if arguments.autogluon else 1]}
    print(
        "| Data set | Loss | Seconds |" + "".join(f" ÷ {name} | Its seconds |" for name in ratios)
    )
    print("|---" * (3 + 2 * len(ratios)) + "|")
    for entry in sets:
        loss, seconds = measure(with_surefit, entry, arguments)
        rivals = {"LightGBM": measure(with_lightgbm, entry, arguments)}
        if arguments.autogluon:
            rivals["AutoGluon"] = in_its_environment(entry, arguments)
        line = f"| {entry['name']} | {loss:.5g} | {seconds:.0f} |"
        for name, (its_loss, its_seconds) in rivals.items():
            ratios[name].append(loss / its_loss)
            line += f" {loss / its_loss:.3f} | {its_seconds:.0f} |"
        print(line, flush=True)
    print(
        "| Geometric mean | | |" + "".join(f" {geometric_mean(r):.3f} | |" for r in ratios.values())
    )


if __name__ == "__main__":
    main()
