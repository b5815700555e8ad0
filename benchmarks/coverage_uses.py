"""How often `fit`, told nothing of subjects or time, states a risk that holds in the harder use.

    python benchmarks/coverage_uses.py [--runs 100] [--cases subjects drift]

Only `trials` is given, so that no figure depends on the machine.
"""

import argparse
import warnings
from datetime import date, timedelta

import numpy as np
from known_truth import FEATURES, SIGNALS
from scipy.special import expit

import surefit

ROWS, FRESH_ROWS, TRIALS = 1_000, 10_000, 2
# Earlier seeds were used to set the check's thresholds and the margins.
FIRST_SEED = 200
# The next period is as long as a test period would be.
NEXT_PERIOD = 0.2
# The columns beside the inputs, what they do, and whether the target is a class.
CASES = {
    "subjects": ("subjects", False),
    "subjects, classes": ("subjects", True),
    "drift": ("drift", False),
    "drift, classes": ("drift", True),
    "drift to easier rows": ("level", True),
    "harmless": ("harmless", True),
}


def draw(kind, is_class, seed, fresh=False):
    """A table or, with `fresh`, rows of new subjects in the next period."""
    rng = np.random.default_rng([seed, fresh])
    rows = FRESH_ROWS if fresh else ROWS
    subjects = rows if fresh else (40, 100, 250)[seed // len(SIGNALS) % 3]
    x, subject = rng.normal(size=(rows, FEATURES)), rng.integers(subjects, size=rows)
    time = 1 + NEXT_PERIOD * rng.random(rows) if fresh else np.sort(rng.random(rows))
    if kind == "subjects":
        x = (x + rng.normal(size=(subjects, FEATURES))[subject]) / np.sqrt(2)
    mean = list(SIGNALS.values())[seed % len(SIGNALS)](x)
    if kind == "subjects":
        mean += (2.5 if is_class else 1.2) * rng.normal(size=subjects)[subject]
    if kind == "level" or (kind == "drift" and not is_class and seed % 2):
        mean += 6 * (time - 0.5)
    elif kind == "drift":
        # One column's effect fades as another's grows.
        mean += 3 * (np.cos(2 * time) * x[:, 3] + np.sin(2 * time) * x[:, 4])
    table = {f"x{j}": x[:, j] for j in range(FEATURES)}
    # Neither name says what the column is.
    if kind in ("subjects", "harmless"):
        table["ref"] = [f"K{number + fresh * ROWS:05}" for number in subject]
    if kind != "subjects":
        table["made"] = [date(2020, 1, 1) + timedelta(int(day)) for day in 1000 * time]
    chance = rng.random(rows) < expit(mean)
    return table | {"y": chance.astype(int) if is_class else mean + rng.normal(size=rows)}


def run(case, seed):
    """Whether the stated interval held, whether it is exact, and its width over the truth."""
    kind, is_class = CASES[case]
    fresh = draw(kind, is_class, seed, fresh=True)
    with warnings.catch_warnings(action="ignore", category=surefit.SurefitWarning):
        model = surefit.fit(draw(kind, is_class, seed), "y", trials=TRIALS, seed=seed)
        if is_class:
            chances = model.predict_proba(fresh, allow_broken=True)
            truth = -np.mean(np.log(chances[np.arange(FRESH_ROWS), fresh["y"]]))
        else:
            truth = np.sqrt(np.mean((model.predict(fresh, allow_broken=True) - fresh["y"]) ** 2))
        risk = model.risk
        if kind == "harmless":
            risk, truth = model.risks["error"], np.mean(model.predict(fresh) != fresh["y"])
    return {
        "covered": risk.low <= truth <= risk.high,
        "flattering": truth > risk.high,
        "found": len(model.risk_by_use) > 1,
        "exact": risk.exact,
        "width": (risk.high - risk.low) / truth,
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--runs", type=int, default=100, help="runs for each case")
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    arguments = parser.parse_args()
    print("| Case | Runs | Another use found | Exact | Covered | Too optimistic | Width |")
    print("|---" * 7 + "|")
    for case in arguments.cases:
        runs = [run(case, seed) for seed in range(FIRST_SEED, FIRST_SEED + arguments.runs)]
        shares = [
            f"{np.mean([each[key] for each in runs]):.1%}"
            for key in ("found", "exact", "covered", "flattering")
        ]
        width = np.median([each["width"] for each in runs])
        print(f"| {case} | {len(runs)} | {' | '.join(shares)} | {width:.0%} |", flush=True)


if __name__ == "__main__":
    main()
