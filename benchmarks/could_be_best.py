"""How often the "could be best" set holds the method that is best on average.

    python benchmarks/could_be_best.py [--runs 100]

The best method is the one with the least mean cross-validated loss over all the runs of a line.
"""

import argparse
import warnings

import numpy as np
import polars as pl
from known_truth import SIGNALS, Source

import surefit

ROWS = 200
METHODS = {
    "log_loss": ["linear", "lda", "qda", "naive_bayes", "knn", "tree"],
    "rmse": ["linear", "lasso", "polynomial", "kernel_ridge", "knn", "tree"],
}


def leaderboard(signal, metric, seed):
    table = Source(signal, "plain", metric != "rmse").draw(ROWS, np.random.default_rng(seed))
    methods = METHODS[metric]
    model = surefit.fit(table, "y", methods=methods, trials=len(methods), choose="best", seed=seed)
    return model.leaderboard.select("method", "cv", "could_be_best")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--runs", type=int, default=100, help="runs for each line")
    runs = parser.parse_args().runs
    warnings.simplefilter("ignore", surefit.SurefitWarning)
    print("| Metric | Signal | Best method | It won | It was kept | Mean size, of 7 |")
    print("|---" * 6 + "|")
    for metric in METHODS:
        for signal in SIGNALS:
            boards = [leaderboard(signal, metric, seed) for seed in range(runs)]
            loss = pl.col("cv") ** (2 if metric == "rmse" else 1)
            means = pl.concat(boards).group_by("method").agg(loss.mean(), pl.mean("could_be_best"))
            best, _, kept = means.sort("cv", nulls_last=True).row(0)
            won = np.mean([board["method"][0] == best for board in boards])
            size = means["could_be_best"].sum()
            print(
                f"| {metric} | {signal} | {best} | {won:.0%} | {kept:.0%} | {size:.1f} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
