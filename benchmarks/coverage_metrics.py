"""How often each metric's interval holds, for a fixed predictor, through `surefit.certify`.

    python benchmarks/coverage_metrics.py [--runs 1000]

These are the metrics that are measured only when chosen. The truth is the value on 300,000 rows.
"""

import argparse
import warnings
from functools import partial

import numpy as np
from coverage_limits import binary, classes, grouped

import surefit

TRUTH_ROWS = 300_000


def cut_at(threshold, draw):
    return lambda rows, rng: {**draw(rows, rng), "threshold": threshold}


def amounts(rows, rng):
    """Skewed, with an error in proportion to the size."""
    mean = rng.lognormal(3, 1, rows)
    return {"y_true": mean * rng.gamma(4, 0.25, rows), "y_pred": mean}


def claims(rows, rng):
    """Nothing in two rows of three, and otherwise a sum of skewed amounts."""
    rate = rng.lognormal(-1, 0.6, rows)
    return {"y_true": rng.gamma(2.0 * rng.poisson(rate), 50), "y_pred": 100 * rate}


FOR_CLASSES = {
    "Even classes, 100 rows": (partial(binary, 0), 100),
    "A class of 6%, 300 rows": (cut_at(0.15, partial(binary, -3.6)), 300),
    "Five unequal classes, 200 rows": (classes, 200),
    "20 groups, 400 rows": (grouped, 400),
}
FOR_AMOUNTS = {"Amounts, 50 rows": (amounts, 50), "Amounts, 400 rows": (amounts, 400)}
WITH_ZEROS = {**FOR_AMOUNTS, "Claims, 400 rows": (claims, 400)}
# The metric, its options and its cases.
METRICS = [
    ("average_precision", {}, FOR_CLASSES),
    ("fbeta", {"beta": 2}, FOR_CLASSES),
    ("fbeta", {"beta": 0.5}, FOR_CLASSES),
    ("macro_f1", {}, FOR_CLASSES),
    ("mcc", {}, FOR_CLASSES),
    ("kappa", {}, FOR_CLASSES),
    ("quadratic_kappa", {}, FOR_CLASSES),
    ("mape", {}, FOR_AMOUNTS),
    ("rmsle", {}, WITH_ZEROS),
    ("pinball", {"quantile": 0.9}, WITH_ZEROS),
    ("tweedie", {"power": 1.5}, WITH_ZEROS),
    ("gamma", {}, FOR_AMOUNTS),
]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--runs", type=int, default=1000)
    runs = parser.parse_args().runs
    warnings.simplefilter("ignore", surefit.SurefitWarning)
    print("The width is the median's ratio to the range of the central 95% of the estimates.\n")
    print("| Metric | Case | Covered | Too optimistic | Width |\n" + "|---" * 5 + "|")
    for metric, options, cases in METRICS:
        score = partial(surefit.certify, metric=metric, **options)
        for name, (draw, rows) in cases.items():
            rng = np.random.default_rng(0)
            truth = score(**draw(TRUTH_ROWS, rng)).estimate
            risks = [score(**draw(rows, rng)) for _ in range(runs)]
            estimates, low, high = np.array([(r.estimate, r.low, r.high) for r in risks]).T
            below, above = np.mean(truth < low), np.mean(truth > high)
            optimistic = below if risks[0].higher_is_better else above
            width = np.median(high - low) / np.ptp(np.quantile(estimates, [0.025, 0.975]))
            figures = f"{1 - below - above:.1%} | {optimistic:.1%} | {width:.2f}"
            print(f"| {' '.join(map(str, (metric, *options.values())))} | {name} | {figures} |")


if __name__ == "__main__":
    main()
