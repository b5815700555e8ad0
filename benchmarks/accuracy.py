"""Test error at a time budget, as a ratio to the best peer's, on a folder with a datasets.json.

    python benchmarks/accuracy.py DATA_FOLDER --budget 30
    python benchmarks/accuracy.py DATA_FOLDER --options '{"protocol": "refit"}'

Each set is split two to one, and the tool sees only the two thirds. The peers' figures come from
runs.json beside this file; --record adds this run to it, for results.py to show.
"""

import argparse
import json
import time
import warnings
from pathlib import Path
from statistics import geometric_mean, median

from runs import REFERENCE_BUDGET, best_peers, record
from splits import SETS_HELP, benchmark_sets, error_of, median_seconds, read_split

import surefit
from surefit._execution.limits import usable_cores


def measure(
    folder: Path, entry: dict, split: int, budget: float, options: dict, models: Path | None
) -> dict:
    train, test = read_split(folder, entry, split)
    is_regression = entry["task"] == "regression"
    task = "regression" if is_regression else "classification"
    started = time.perf_counter()
    model = surefit.fit(train, entry["target"], task=task, budget=budget, progress=False, **options)
    seconds = time.perf_counter() - started
    if models:
        model.save(models / f"{entry['name']}.surefit")
    predict = model.predict if is_regression else model.predict_proba
    rows = test.drop(columns=entry["target"])
    error = error_of(test[entry["target"]], predict(rows), model.classes)
    row = dict.fromkeys(rows.columns) | rows.iloc[0].dropna().to_dict()
    members = model.leaderboard.filter(model.leaderboard["weight"] > 0)
    return {
        "error": error,
        "seconds": seconds,
        "busy": model.leaderboard["seconds"].sum() / (seconds * usable_cores()),
        "row_seconds": median_seconds(lambda: predict(row)),
        "batch_seconds": median_seconds(lambda: predict(rows), runs=1),
        "candidates": (model.leaderboard["seconds"] > 0).sum() - 1,
        "members": members.select("method", "settings", "weight", "cv").rows(),
        "leaderboard": model.leaderboard.select(
            "method", "settings", "cv", "seconds", "status"
        ).rows(),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--budget", type=float, default=REFERENCE_BUDGET)
    parser.add_argument("--sets", help=SETS_HELP)
    parser.add_argument("--split", type=int, default=0, help="the split's random state")
    parser.add_argument("--options", type=json.loads, default={}, help="for fit, as JSON")
    parser.add_argument("--out", type=Path, help="also write the results as JSON")
    parser.add_argument("--against", type=Path, help="such a file, in place of the peers")
    parser.add_argument("--models", type=Path, help="a folder in which to keep the models")
    parser.add_argument("--record", metavar="TOOL", help='such as "surefit" or "surefit refit"')
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", surefit.SurefitWarning)
    # Imports are outside the clock, as they are for the peers.
    _ = surefit.fit

    peers, results = best_peers(arguments.split), {}
    if arguments.against:
        peers = {name: r["error"] for name, r in json.loads(arguments.against.read_text()).items()}
    rival = arguments.against.stem if arguments.against else "best peer"
    print(f"| Data set | Error | ÷ {rival} | Seconds | Cores busy | Candidates | One row (ms) |")
    print("|---" * 7 + "|")
    for entry in benchmark_sets(arguments.folder, arguments.sets):
        name = entry["name"]
        result = measure(
            arguments.folder,
            entry,
            arguments.split,
            arguments.budget,
            arguments.options,
            arguments.models,
        )
        results[name] = result
        ratio = f"{result['error'] / peers[name]:.3f}" if name in peers else ""
        print(
            f"| {name} | {result['error']:.5g} | {ratio} | {result['seconds']:.1f} "
            f"| {result['busy']:.0%} | {result['candidates']} "
            f"| {1000 * result['row_seconds']:.1f} |",
            flush=True,
        )
        if arguments.record:
            record(arguments.record, arguments.budget, arguments.split, name, result)
        if arguments.out:
            arguments.out.write_text(json.dumps(results, indent=1))

    ratios = [result["error"] / peers[name] for name, result in results.items() if name in peers]
    if ratios:
        print(f"\nGeometric mean {geometric_mean(ratios):.3f}; worst {max(ratios):.3f}.")
        print(f"Lower on {sum(ratio < 1 for ratio in ratios)} of {len(ratios)} sets.")
    print(f"Median for one row {1000 * median(r['row_seconds'] for r in results.values()):.1f} ms.")
    longest = max(result["seconds"] for result in results.values())
    print(f"Longest fit {longest:.1f} s, of {1.05 * arguments.budget + 1:.1f} s allowed.")


if __name__ == "__main__":
    main()
