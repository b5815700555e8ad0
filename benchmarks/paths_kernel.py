"""k-NN and kernel ridge paths beside GridSearchCV. Run: python benchmarks/paths_kernel.py [--cpu]

With --cpu it counts processor time, for a machine that is busy with other work.
"""

import numpy as np
from path_timing import TEST_ROWS, Comparison, best_time, grid_search, print_table, surefit_search
from sklearn.kernel_ridge import KernelRidge
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler


def table(rows, columns):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(rows + TEST_ROWS, columns))
    return x, np.sin(2 * x[:, 0]) + x[:, 1] * x[:, 2] + x[:, 3] + 0.3 * rng.normal(size=len(x))


def compare(case, x, ours, estimator, grid, y, scoring, target):
    scaled = Pipeline([("scale", StandardScaler()), ("model", estimator)])
    peer = grid_search(scaled, grid, x, y, scoring)
    case = f"{case}, {len(x) - TEST_ROWS:,} x {x.shape[1]}"
    return Comparison(case, "GridSearchCV", best_time(ours), best_time(peer), target)


def neighbours(rows, columns):
    x, score = table(rows, columns)
    y, counts = (score > 0).astype(int), list(range(1, 51))
    ours = surefit_search(x, y, "knn", {"k": counts, "weights": "uniform"})
    grid = {"model__n_neighbors": counts}
    case = "k-NN, 50 values of k"
    return compare(case, x, ours, KNeighborsClassifier(), grid, y, "neg_log_loss", 20)


def kernel_ridge(rows, columns):
    x, y = table(rows, columns)
    penalties, gamma = np.geomspace(10, 1e-4, 50).tolist(), 1 / columns
    settings = {"penalty": penalties, "kernel": "gaussian", "gamma": gamma, "numbers": "standard"}
    ours = surefit_search(x, y, "kernel_ridge", {**settings, "learn": "none"})
    peer, grid = KernelRidge(kernel="rbf", gamma=gamma), {"model__alpha": penalties}
    case = "kernel ridge, 50 penalties"
    return compare(case, x, ours, peer, grid, y, "neg_mean_squared_error", 5)


def comparisons():
    yield neighbours(10_000, 8)
    # Beyond 15 columns, scikit-learn turns from a tree to its much quicker scan.
    yield neighbours(10_000, 30)
    yield kernel_ridge(2000, 10)


if __name__ == "__main__":
    print_table(comparisons())
