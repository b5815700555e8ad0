"""Fifty pruning levels of one tree, beside GridSearchCV over the same levels.

Run: python benchmarks/paths_tree.py
"""

import numpy as np
from path_timing import Comparison, best_time, grid_search, print_table, surefit_search
from sklearn.datasets import make_classification, make_friedman1
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

ROWS, COLUMNS, MIN_LEAF = 6_000, 20, 5
PENALTIES = np.geomspace(0.1, 1e-5, 50)


def compare(case, x, y, estimator, impurity, scoring):
    """surefit's penalty is a share of the root's impurity; scikit-learn's is not."""
    settings = {"penalty": PENALTIES.tolist(), "min_leaf": MIN_LEAF}
    grid = {"ccp_alpha": impurity * PENALTIES, "min_samples_leaf": [MIN_LEAF]}
    seconds = best_time(surefit_search(x, y, "tree", settings))
    peer_seconds = best_time(grid_search(estimator, grid, x, y, scoring))
    return Comparison(f"{case}, {ROWS:,} x {COLUMNS}", "GridSearchCV", seconds, peer_seconds, 20)


def comparisons():
    x, y = make_classification(ROWS, COLUMNS, n_informative=10, flip_y=0.05, random_state=0)
    gini = 2 * y.mean() * (1 - y.mean())
    classifier = DecisionTreeClassifier(random_state=0)
    yield compare("Tree pruning, classes", x, y, classifier, gini, "neg_log_loss")
    x, y = make_friedman1(ROWS, COLUMNS, noise=1.0, random_state=0)
    regressor = DecisionTreeRegressor(random_state=0)
    yield compare("Tree pruning, numbers", x, y, regressor, y.var(), "neg_mean_squared_error")


if __name__ == "__main__":
    print_table(comparisons())
