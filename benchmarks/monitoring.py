"""How often `Model.monitor` raises a false alarm, and how soon it raises a true one.

Every run fits and tests its own model, so the stated limit varies as it would in use.
Run: python benchmarks/monitoring.py [RUNS]
"""

import sys
import warnings

import numpy as np
from scipy.stats import norm

import surefit

TEST_ROWS, STREAM, QUIET, ERROR = 500, 5_000, 2_000, 0.1
BATCHES = (20, 200, 2_000)


def flipped(rng, errors):
    """A row for each chance that its label is wrong. No rule can do better than those chances."""
    side = rng.integers(0, 2, len(errors))
    return {"x": side + rng.random(len(side)) / 2, "y": side ^ (rng.random(len(side)) < errors)}


def fitted(table, **options):
    return surefit.fit(table, "y", methods=["tree"], choose="best", trials=1, jobs=1, **options)


def repeated_z_test(wrong, stated):
    """The usual alternative: after every 100 rows, is the error so far above the stated one?"""
    rows = np.arange(100, len(wrong) + 1, 100)
    excess = np.cumsum(wrong)[rows - 1] / rows - stated
    return bool((excess > norm.ppf(0.95) * np.sqrt(stated * (1 - stated) / rows)).any())


def loss_run(rng, metric):
    test = flipped(rng, np.full(TEST_ROWS, ERROR))
    model = fitted(flipped(rng, np.full(500, ERROR)), test=test, metric=metric, folds=3)

    def delay(quiet, error):
        errors = np.repeat([ERROR, error], [quiet, STREAM])
        return (model.monitor(flipped(rng, errors)).loss.alarm_row or np.inf) - quiet

    unchanged = flipped(rng, np.full(STREAM, ERROR))
    wrong = model.predict(unchanged) != unchanged["y"]
    alarms = model.monitor(unchanged).alarm, repeated_z_test(wrong, model.risks["error"].estimate)
    return *alarms, delay(0, 0.2), delay(QUIET, 0.2), delay(QUIET, 0.15)


def mixed_table(rng, rows, shift=0.0):
    numbers = {f"n{j}": rng.normal(size=rows) + shift * (j == 0) for j in range(14)}
    sparse = {f"z{j}": rng.exponential(size=rows) * (rng.random(rows) < 0.1) for j in range(3)}
    levels = {
        f"c{j}": np.char.add("v", rng.geometric(0.7**j / 2, rows).astype(str)) for j in (0, 3, 6)
    }
    return numbers | sparse | levels


def drift_run(rng):
    table = mixed_table(rng, 2_000)
    model = fitted(table | {"y": table["n1"] + rng.normal(size=2_000) > 0}, folds=2)
    found = []
    for rows in BATCHES:
        unchanged = model.monitor(mixed_table(rng, rows))
        shifted = (model.monitor(mixed_table(rng, rows, shift)) for shift in (0.1, 0.5))
        false_alarm = bool(unchanged.drifted) or unchanged.predictions.drifted
        found.append([false_alarm, *("n0" in each.drifted for each in shifted)])
    return found


def delay_text(rows):
    return f"{rows:,.0f} rows" if rows <= STREAM else f"over {STREAM:,} rows"


def main(runs):
    rng = np.random.default_rng(0)
    print(f"{runs} runs a line; {TEST_ROWS} test rows; streams of {STREAM:,} rows; median delays\n")
    print(
        "| Metric | False alarms | Repeated z-test | 10% to 20% at once | At row 2,000 | To 15% |"
    )
    print("|---|---|---|---|---|---|")
    for metric in ("error", "log_loss"):
        found = np.array([loss_run(rng, metric) for _ in range(runs)])
        shares = " | ".join(f"{share:.1%}" for share in found[:, :2].mean(axis=0))
        delays = " | ".join(map(delay_text, np.median(found[:, 2:], axis=0)))
        print(f"| {metric} | {shares} | {delays} |", flush=True)
    print("\n| Rows in the batch | False drift | Shift of 0.1 sd flagged | Of 0.5 sd |")
    print("|---|---|---|---|")
    for rows, shares in zip(
        BATCHES, np.mean([drift_run(rng) for _ in range(runs)], axis=0), strict=True
    ):
        print(f"| {rows:,} | {' | '.join(f'{share:.1%}' for share in shares)} |")


if __name__ == "__main__":
    warnings.simplefilter("ignore", surefit.SurefitWarning)
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 200)
