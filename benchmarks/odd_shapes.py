"""surefit at a short budget beside the obvious scikit-learn pipeline, on tables of unusual shape.

    python benchmarks/odd_shapes.py [--budget 10] [--shapes wide,tall] [--leaderboard]

Each table is generated. Both tools learn from the same rows, and are measured on new ones: by the
share of errors for classes, and by RMSE for numbers.
"""

import argparse
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl
from sklearn.base import BaseEstimator, is_classifier
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LassoCV, LogisticRegression, RidgeCV
from sklearn.pipeline import make_pipeline

import surefit

NEW_ROWS = 3_000
Sample = tuple[np.ndarray, np.ndarray]


def texts(rows: int, rng: np.random.Generator) -> Sample:
    """300 words by Zipf's law, of which one gives the label. One label in twenty is wrong."""
    letters = np.array(list("abcdefghijklmnopqrstuvwxyz"))
    words = np.array(["".join(rng.choice(letters, rng.integers(3, 9))) for _ in range(5_000)], "O")
    shares = 1 / np.arange(1, len(words) - 1)
    drawn = 2 + rng.choice(len(shares), (rows, 300), p=shares / shares.sum())
    y = rng.integers(2, size=rows)
    drawn[np.arange(rows), rng.integers(300, size=rows)] = y
    return np.array([" ".join(row) for row in words[drawn]], "O"), y ^ (rng.random(rows) < 0.05)


def wide(rows: int, rng: np.random.Generator) -> Sample:
    x = rng.normal(size=(rows, 12_000))
    return x, x[:, [7, 4_000, 9_000]].sum(axis=1) + rng.normal(0, 0.5, rows)


def many_classes(rows: int, rng: np.random.Generator) -> Sample:
    y = rng.integers(300, size=rows)
    return rng.normal(0, 1.4, (300, 20))[y] + rng.normal(size=(rows, 20)), y


def sparse(rows: int, rng: np.random.Generator) -> Sample:
    """2,000 indicators, of which one in a hundred is set and one in ten matters."""
    x = (rng.random((rows, 2_000)) < 0.01).astype(np.int8)
    score = x @ (rng.normal(0, 3, 2_000) * (rng.random(2_000) < 0.1))
    return x, (score + rng.logistic(size=rows) > 0).astype(int)


def tiny(rows: int, rng: np.random.Generator) -> Sample:
    x = rng.normal(size=(rows, 5))
    return x, x @ (1, -1, 0.5, 0, 0) + rng.normal(0, 0.5, rows)


def tall(rows: int, rng: np.random.Generator) -> Sample:
    x = rng.normal(size=(rows, 10))
    return x, np.sin(2 * x[:, 0]) + x[:, 1] * x[:, 2] + x[:, 3] + rng.normal(0, 0.5, rows)


@dataclass(frozen=True)
class Shape:
    sample: Callable[[int, np.random.Generator], Sample]
    rows: int
    obvious: Callable[[], BaseEstimator]


def _tf_idf() -> BaseEstimator:
    return make_pipeline(TfidfVectorizer(), LogisticRegression())


SHAPES = {
    "texts": Shape(texts, 2_000, _tf_idf),
    "many_texts": Shape(texts, 50_000, _tf_idf),
    "wide": Shape(wide, 300, LassoCV),
    "many_classes": Shape(many_classes, 15_000, LinearDiscriminantAnalysis),
    "sparse": Shape(sparse, 5_000, partial(LogisticRegression, max_iter=1_000)),
    "tiny": Shape(tiny, 40, RidgeCV),
    "tall": Shape(tall, 1_000_000, partial(HistGradientBoostingRegressor, random_state=0)),
}


def split(shape: Shape, seed: int) -> tuple[Sample, Sample]:
    x, y = shape.sample(shape.rows + NEW_ROWS, np.random.default_rng(seed))
    return (x[: shape.rows], y[: shape.rows]), (x[shape.rows :], y[shape.rows :])


def as_table(x: np.ndarray) -> pl.DataFrame:
    return pl.DataFrame({"text": x.tolist()}) if x.ndim == 1 else pl.from_numpy(x, orient="row")


def error(truth: np.ndarray, predicted: np.ndarray) -> float:
    if truth.dtype.kind == "i":
        return float(np.mean(predicted != truth))
    return float(np.sqrt(np.mean((predicted - truth) ** 2)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--budget", type=float, default=10)
    parser.add_argument("--shapes", default=",".join(SHAPES))
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--leaderboard", action="store_true")
    arguments = parser.parse_args()
    print("| Table | surefit | Seconds | scikit-learn | Seconds |\n|---|--:|--:|--:|--:|")
    for name in arguments.shapes.split(","):
        (x, y), (x_new, y_new) = split(SHAPES[name], arguments.seed)
        obvious, table = SHAPES[name].obvious(), as_table(x).with_columns(y=y)
        task = "classification" if is_classifier(obvious) else "regression"
        started = time.monotonic()
        model = surefit.fit(table, "y", task=task, budget=arguments.budget, progress=False)
        between = time.monotonic()
        obvious.fit(x, y)
        ended = time.monotonic()
        ours = error(y_new, np.asarray(model.predict(as_table(x_new))))
        theirs = error(y_new, obvious.predict(x_new))
        print(
            f"| {name} | {ours:.4f} | {between - started:.1f} | {theirs:.4f} "
            f"| {ended - between:.1f} |",
            flush=True,
        )
        if arguments.leaderboard:
            with pl.Config(tbl_rows=20, fmt_str_lengths=70, tbl_width_chars=180):
                print(model.leaderboard.drop("could_be_best", "predict_seconds"))


if __name__ == "__main__":
    main()
