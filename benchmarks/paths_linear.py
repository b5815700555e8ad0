"""Ridge and lasso paths beside scikit-learn's searches: python benchmarks/paths_linear.py

surefit standardises inside each fold, so the grid searches get a scaler too. RidgeCV and
LogisticRegressionCV cannot take one; they are given features that are already standard.

The public `fit` also types and profiles the table, looks for leaks and learns interval widths,
which the peers do not. For ridge that takes longer than the search, so one more line times the
search alone: scaling, the path and its scores in each fold, and the refit.
"""

from dataclasses import replace

import numpy as np
from path_timing import (
    FOLDS,
    TEST_ROWS,
    Comparison,
    best_time,
    grid_search,
    peer_fit,
    print_table,
    splitter,
    surefit_search,
)
from sklearn.linear_model import LogisticRegression, LogisticRegressionCV, Ridge, RidgeCV
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler

from surefit._models.base import FoldData, ProblemShape
from surefit._models.registry import get_method


def table(rows, width):
    """Standard features that correlate at 0.5, and a noisy score from ten of them."""
    rng = np.random.default_rng(0)
    rows += TEST_ROWS
    x = (rng.normal(size=(rows, width)) + rng.normal(size=(rows, 1))) / np.sqrt(2)
    return x, x[:, :10] @ rng.normal(size=10) + rng.logistic(size=rows)


def scaled(model):
    return Pipeline([("scale", StandardScaler()), ("model", model)])


def fold_rows(rows):
    return rows * (FOLDS - 1) / FOLDS


def compare(case, ours, peers):
    seconds = best_time(ours)
    return [
        Comparison(case, name, seconds, best_time(call), target)
        for name, (call, target) in peers.items()
    ]


def ridge_search_alone(x, y, penalties):
    method, shape = get_method("linear"), ProblemShape("regression", len(y), x.shape[1], x.shape[1])

    def path(train, valid, listed):
        scaler = StandardScaler()
        fitted, held_out = scaler.fit_transform(x[train]), scaler.transform(x[valid])
        data = FoldData(fitted, y[train], None, held_out, y[valid], None, 0, (), shape, None)
        return method.train(method.with_defaults({"penalty": listed}), data)

    errors = sum(
        np.mean((path(train, valid, penalties).predictions[:, :, 0] - y[valid]) ** 2, axis=1)
        for train, valid in splitter(y).split(x)
    )
    return path(slice(None), slice(1), [penalties[np.argmin(errors)]])


def ridge(rows=20_000, width=100):
    x, y = table(rows, width)
    penalties = np.geomspace(10, 1e-6, 50)
    alphas, scoring = fold_rows(rows) * penalties, "neg_mean_squared_error"
    grid = grid_search(scaled(Ridge()), {"model__alpha": alphas}, x, y, scoring)
    built_in = peer_fit(RidgeCV(alphas, cv=splitter(y), scoring=scoring), x, y)
    case, settings = f"ridge, 50 penalties, {rows:,} x {width}", {"penalty": penalties.tolist()}
    whole = compare(
        case,
        surefit_search(x, y, "linear", settings),
        {"GridSearchCV": (grid, 20), "RidgeCV": (built_in, 1)},
    )
    yield from whole
    alone = best_time(lambda: ridge_search_alone(x[TEST_ROWS:], y[TEST_ROWS:], settings["penalty"]))
    yield replace(whole[0], case=f"{case}, the search alone", seconds=alone)
    yield from compare(
        f"{case}, leave-one-out",
        surefit_search(x, y, "linear", settings, folds="loo"),
        {"RidgeCV": (peer_fit(RidgeCV(rows * penalties), x, y), 1)},
    )


def logistic(method, penalties, costs, x, y, grid_target, **solver):
    scoring = "neg_log_loss"
    l1_ratio = float(method == "lasso")
    one_fit = LogisticRegression(l1_ratio=l1_ratio, random_state=0, **solver)
    built_in = LogisticRegressionCV(
        Cs=costs, l1_ratios=[l1_ratio], cv=splitter(y), scoring=scoring, random_state=0, **solver
    )
    peers = {"LogisticRegressionCV": (peer_fit(built_in, x, y), 1)}
    if grid_target:
        grid = grid_search(scaled(one_fit), {"model__C": costs}, x, y, scoring)
        peers = {"GridSearchCV": (grid, grid_target)} | peers
    name = "lasso" if method == "lasso" else "ridge"
    case = f"logistic {name}, 50 penalties, {len(y) - TEST_ROWS:,} x {x.shape[1]}"
    return compare(case, surefit_search(x, y, method, {"penalty": penalties.tolist()}), peers)


def comparisons():
    yield from ridge()
    x, score = table(10_000, 50)
    y, rows = (score > 0).astype(int), fold_rows(10_000)
    penalties = np.geomspace(0.3, 1e-5, 50)
    # liblinear is the quicker of scikit-learn's two L1 solvers on this table.
    yield from logistic("lasso", penalties, 1 / (rows * penalties), x, y, 5, solver="liblinear")
    yield from logistic("linear", penalties, 1 / (2 * rows * penalties), x, y, None)


if __name__ == "__main__":
    print_table(comparisons())
