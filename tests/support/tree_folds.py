"""Small folds for the tests of the tree methods."""

import numpy as np

from surefit._features.base import Feature
from surefit._models.base import FoldData, ProblemShape
from surefit._models.registry import get_method
from surefit.stats._metrics import get_metric


def tree_fold(classes=0, *, rows=240, gaps=True, levels=0, weighted=False, metric=None, **more):
    """Three numbers, the last of them noise, and a category if it is to have `levels`."""
    rng = np.random.default_rng(0)
    total = rows + 120
    x = rng.normal(size=(total, 3)).round(2)
    y = x[:, 0] + np.sin(2 * x[:, 1]) + 0.3 * rng.normal(size=total)
    features = [Feature(f"x{i}", (i,)) for i in range(3)]
    if levels:
        codes = rng.integers(0, levels, total)
        x, y = np.column_stack([x, codes]), y + 2 * (codes % 3 == 1)
        features.append(Feature("x3", (3,), "category", tuple(range(levels)), linear=False))
    if gaps:
        x[rng.random(x.shape) < 0.08] = np.nan
        y += np.isnan(x[:, 1])
    if classes:
        y = np.searchsorted(np.quantile(y, np.arange(1, classes) / classes), y)
    if metric == "poisson":
        y = rng.poisson(np.exp(y / 2)).astype(float)
    weight = rng.uniform(0.2, 3, rows) * (rng.random(rows) > 0.1)
    task = "regression" if not classes else "binary" if classes == 2 else "multiclass"
    loss = get_metric(metric or ("log_loss" if classes else "rmse")).training_loss
    x = x.astype(np.float32)
    return FoldData(
        x=x[:rows],
        y=y[:rows],
        weight=weight / weight.mean() if weighted else None,
        x_valid=x[rows:],
        y_valid=y[rows:],
        weight_valid=None,
        classes=classes,
        features=features,
        shape=ProblemShape(task, rows, len(features), len(features), classes, loss),
        inner_split=lambda share: tuple(np.split(np.arange(rows), [round(rows * (1 - share))])),
        **more,
    )


def complete(name, **settings):
    return get_method(name).with_defaults(settings)


def train(name, data, **settings):
    return get_method(name).train(complete(name, **settings), data)
