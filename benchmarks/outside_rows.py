"""Promises checked on rows of real data sets that `surefit.fit` never saw.

    python benchmarks/outside_rows.py conformal [--seeds 5]
    python benchmarks/outside_rows.py costs [--seeds 10]

"conformal" measures how often 90% intervals and sets hold the truth. "costs" measures what giving
the conventional costs saves on credit_g.
"""

import argparse
import json
import warnings
from pathlib import Path

import numpy as np

import surefit

LEVEL = 0.9
MOST_INSIDE, MOST_OUTSIDE = 2500, 5000
CREDIT_COSTS = {"bad": 5, "good": 1}


def split(frame, seed):
    """Rows to fit on, and at least a quarter of all to judge by."""
    order = np.random.default_rng(seed).permutation(len(frame))
    inside = min(len(frame) * 3 // 4, MOST_INSIDE)
    return frame[order[:inside]], frame[order[inside : inside + MOST_OUTSIDE]]


def conformal_run(frame, about, seed):
    """The share of outside rows covered, and how large the intervals or sets are."""
    inside, outside = split(frame, seed)
    task = "regression" if about["task"] == "regression" else "classification"
    model = surefit.fit(
        inside, about["target"], task=task, methods=["linear", "tree"], trials=2, jobs=1, seed=seed
    )
    truth = outside[about["target"]].to_numpy()
    if task == "regression":
        low, high = model.predict_interval(outside, LEVEL).T
        return np.mean((low <= truth) & (truth <= high)), np.median(high - low) / truth.std()
    sets = model.predict_set(outside, LEVEL)
    is_true = truth[:, None] == np.array(model.classes)
    return (sets & is_true).any(axis=1).mean(), sets.sum(axis=1).mean()


def conformal(folder, seeds):
    print(
        "| Data set | Result | Covered | Lowest seed | Highest seed | Size |\n" + "|---" * 6 + "|"
    )
    covered = {"interval": [], "set": []}
    for about in json.loads((folder / "datasets.json").read_text()):
        if about["role"] == "benchmark":
            frame = surefit.read(folder / about["file"])
            shares, sizes = np.transpose([conformal_run(frame, about, s) for s in range(seeds)])
            kind = "interval" if about["task"] == "regression" else "set"
            covered[kind].append(shares.mean())
            print(
                f"| {about['name']} | {kind} | {shares.mean():.1%} | {shares.min():.1%} "
                f"| {shares.max():.1%} | {sizes.mean():.2f} |",
                flush=True,
            )
    for kind, shares in covered.items():
        print(f"| **Mean** | {kind} | **{np.mean(shares):.1%}** | | | |")


def credit_cost(inside, outside, seed, costs):
    model = surefit.fit(inside, "class", costs=costs, trials=4, jobs=1, seed=seed)
    truth = outside["class"].to_numpy()
    wrong = model.predict(outside) != truth
    return np.mean(wrong * np.array([CREDIT_COSTS[label] for label in truth]))


def costs(folder, seeds):
    frame = surefit.read(folder / "credit_g.csv")
    runs = np.array(
        [
            [credit_cost(*split(frame, seed), seed, given) for given in (None, CREDIT_COSTS)]
            for seed in range(seeds)
        ]
    )
    (without, given), savings = runs.mean(axis=0), 1 - runs[:, 1] / runs[:, 0]
    print("| Cost without `costs` | With them | Saving | Lowest seed | Highest seed |")
    print("|---" * 5 + "|")
    print(
        f"| {without:.3f} | {given:.3f} | {1 - given / without:.1%} | {savings.min():.1%} "
        f"| {savings.max():.1%} |"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("study", choices=["conformal", "costs"])
    parser.add_argument("--seeds", type=int)
    parser.add_argument("--data", type=Path, default=Path(__file__).parents[2] / "shared/data")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", surefit.SurefitWarning)
    if arguments.study == "conformal":
        conformal(arguments.data, arguments.seeds or 5)
    else:
        costs(arguments.data, arguments.seeds or 10)


if __name__ == "__main__":
    main()
