"""How often an interval's unfavourable end is left open, or is far off, on ordinary errors.

    python benchmarks/open_ends.py [--runs 40]

On each real regression table, LightGBM learns the number and category columns from half of up to
8,000 rows. Test sets are drawn from the other half.
"""

import argparse
import json
import warnings
from pathlib import Path

import lightgbm
import numpy as np
import polars as pl

import surefit

SHARED = Path(__file__).resolve().parents[2] / "shared"
SIZES = (30, 100, 500, 2000)
MOST_ROWS = 8000


def real_errors(shared):
    for folder in (shared / "data", shared / "suite"):
        for entry in json.loads((folder / "datasets.json").read_text()):
            if entry.get("task") != "regression":
                continue
            table = pl.read_csv(folder / entry["file"], infer_schema_length=None)
            table = table.drop_nulls(entry["target"])
            table = table.sample(min(len(table), MOST_ROWS), shuffle=True, seed=0)
            y = table[entry["target"]].cast(float).to_numpy()
            x = table.drop(entry["target"]).select(pl.all().rank("dense").cast(float)).to_numpy()
            half = len(y) // 2
            settings = {"verbosity": -1, "num_threads": 1, "max_bin": 63}
            booster = lightgbm.train(settings, lightgbm.Dataset(x[:half], y[:half]), 60)
            yield entry["name"], y[half:], booster.predict(x[half:], num_threads=1)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--runs", type=int, default=40)
    parser.add_argument("--shared", type=Path, default=SHARED)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", surefit.SurefitWarning)
    rng = np.random.default_rng(0)
    signal, noise = rng.normal(size=(2, 100_000))
    cases = [("Gaussian errors", 2 * signal + noise, 2 * signal), *real_errors(arguments.shared)]
    print("For RMSE: the share of open ends, and the median of the upper end over the estimate.\n")
    print(f"| Table | {' | '.join(f'{size} rows' for size in SIZES)} |\n" + "|---" * 5 + "|")
    for name, truth, predicted in cases:
        cells = []
        for size in (size for size in SIZES if size <= len(truth)):
            draws = (rng.choice(len(truth), size, replace=False) for _ in range(arguments.runs))
            risks = [surefit.certify(truth[rows], predicted[rows], "rmse") for rows in draws]
            ratios = np.array([risk.high / risk.estimate for risk in risks])
            cells.append(f"{np.isinf(ratios).mean():.0%}, {np.median(ratios):.2f}")
        print(f"| {name} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
