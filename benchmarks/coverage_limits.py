"""Hard cases for approximate intervals: a fixed predictor, through `surefit.certify`.

    python benchmarks/coverage_limits.py [--runs 1000]

Each case gives the arguments of `certify` for some number of rows. Its true value is known in
closed form, or is the estimate from a million rows.
"""

import argparse
import warnings
from functools import partial

import numpy as np
from scipy.signal import lfilter
from scipy.special import expit, softmax

import surefit

TRUTH_ROWS = 1_000_000


def errors(draw, rows, rng):
    signal = rng.normal(0, 2, rows)
    return {"y_true": signal + draw(rng, rows), "y_pred": signal}


def student(freedom):
    """Of variance 1, like the lognormal errors."""
    return partial(errors, lambda rng, n: rng.standard_t(freedom, n) * np.sqrt(1 - 2 / freedom))


def lognormal(rows, rng):
    scale = np.sqrt(np.e * (np.e - 1))
    return errors(lambda rng, n: (rng.lognormal(size=n) - np.exp(0.5)) / scale, rows, rng)


def serial(correlation, rows, rng):
    shocks = rng.normal(0, np.sqrt(1 - correlation**2), rows + 1000)
    noise = lfilter([1], [1, -correlation], shocks)[1000:]
    return {"y_true": noise, "y_pred": np.zeros(rows), "order_by": np.arange(rows)}


def drifting(start, rise, rows, rng):
    """A bias that grows steadily."""
    bias = start + rise * np.arange(rows) / rows
    return {"y_true": rng.normal(bias), "y_pred": np.zeros(rows), "order_by": np.arange(rows)}


def drift_case(name, start, rise):
    """The truth is the RMSE over as many rows again."""
    truth = np.sqrt(1 + (start + 1.5 * rise) ** 2 + rise**2 / 12)
    return name, partial(drifting, start, rise), 400, "rmse", truth


def grouped_errors(rows, rng, size=20):
    """Four fifths of their variance is shared within a group."""
    group = np.arange(rows) // size
    noise = rng.normal(0, np.sqrt(0.8), group[-1] + 1)[group] + rng.normal(0, np.sqrt(0.2), rows)
    return {"y_true": noise, "y_pred": np.zeros(rows), "group": group}


def binary(shift, rows, rng):
    chance = expit(rng.normal(shift, 1.5, rows))
    return {"y_true": rng.random(rows) < chance, "y_pred": chance}


def grouped(rows, rng, size=20):
    group = np.arange(rows) // size
    seen, unseen = rng.normal(0, 1, (2, group[-1] + 1))[:, group]
    score = seen + rng.normal(size=rows)
    truth = rng.random(rows) < expit(score + 1.5 * unseen)
    return {"y_true": truth, "y_pred": expit(score), "group": group}


def uneven(rows, rng):
    """The rows that weigh most are the hardest."""
    size = rng.normal(size=rows)
    return {**binary(-1 - expit(-size), rows, rng), "weight": np.exp(1.5 * size)}


def classes(rows, rng):
    scores = rng.normal(-0.7 * np.arange(5), 2, (rows, 5))
    truth = (scores + rng.gumbel(size=scores.shape)).argmax(axis=1)
    return {"y_true": truth, "y_pred": softmax(scores, axis=1), "classes": range(5)}


# The case, its rows, the metric, and the true value where it is known.
CASES = [
    ("Gaussian errors", partial(errors, lambda rng, n: rng.normal(size=n)), 400, "rmse", 1.0),
    ("Student t5 errors", student(5), 40, "rmse", 1.0),
    ("Student t5 errors", student(5), 400, "rmse", 1.0),
    ("Student t5 errors", student(5), 100, "r2", 0.8),
    ("Student t3 errors", student(3), 100, "rmse", 1.0),
    ("Student t3 errors", student(3), 400, "rmse", 1.0),
    ("Student t3 errors", student(3), 400, "r2", 0.8),
    ("Student t3 errors", student(3), 400, "mae", 2 / np.pi),
    ("Student t2.5 errors", student(2.5), 400, "rmse", 1.0),
    ("Lognormal errors", lognormal, 400, "rmse", 1.0),
    ("Lognormal errors", lognormal, 400, "mae", None),
    ("Autocorrelation 0.9", partial(serial, 0.9), 400, "rmse", 1.0),
    ("Autocorrelation 0.99", partial(serial, 0.99), 400, "rmse", 1.0),
    drift_case("A bias that grows from 3 to 4.2", 3, 1.2),
    drift_case("A bias that grows from 0 to 1", 0, 1),
    drift_case("A bias that grows from 0 to 0.5", 0, 0.5),
    ("A class of 1%", partial(binary, -5.7), 100, "log_loss", None),
    ("A class of 4%", partial(binary, -4.2), 100, "log_loss", None),
    ("A class of 4%", partial(binary, -4.2), 200, "auc", None),
    ("3 groups", grouped_errors, 60, "rmse", 1.0),
    ("10 groups", grouped_errors, 200, "rmse", 1.0),
    ("10 groups", grouped, 200, "error", None),
    ("10 groups", grouped, 200, "log_loss", None),
    ("10 groups", grouped, 200, "auc", None),
    ("Very uneven weights", uneven, 400, "error", None),
    ("Very uneven weights", uneven, 400, "log_loss", None),
    ("Five unequal classes", classes, 200, "f1", None),
    ("Five unequal classes", classes, 200, "auc", None),
]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--runs", type=int, default=1000)
    runs = parser.parse_args().runs
    warnings.simplefilter("ignore", surefit.SurefitWarning)
    print("| Case | Test rows | Metric | Covered | Too optimistic | Width |\n" + "|---" * 6 + "|")
    for name, draw, rows, metric, truth in CASES:
        rng = np.random.default_rng(0)
        if truth is None:
            truth = surefit.certify(metric=metric, **draw(TRUTH_ROWS, rng)).estimate
        samples = (draw(rows, rng) for _ in range(runs))
        # A sample without the rare class has no AUC, and none is stated.
        risks = [surefit.certify(metric=metric, **s) for s in samples if np.ptp(s["y_true"] * 1.0)]
        below, above = np.mean([(truth < risk.low, truth > risk.high) for risk in risks], axis=0)
        optimistic = below if risks[0].higher_is_better else above
        width = np.median([risk.high - risk.low for risk in risks])
        shares = f"{1 - below - above:.1%} | {optimistic:.1%}"
        print(f"| {name} | {rows} | {metric} | {shares} | {width:.2f} |")


if __name__ == "__main__":
    main()
