"""Small folds for the tests of the local and kernel methods."""

import numpy as np

from surefit._features.base import Feature
from surefit._models.base import FoldData, ProblemShape
from surefit._models.registry import get_method


def fold_of(x, y, x_valid, y_valid=None, *, classes=0, weight=None, **more):
    task = "regression" if not classes else "binary" if classes == 2 else "multiclass"
    rows, width = x.shape

    def inner_split(share):
        order = np.random.default_rng(0).permutation(rows)
        cut = max(1, round(share * rows))
        return np.sort(order[cut:]), np.sort(order[:cut])

    return FoldData(
        x=x,
        y=y,
        weight=None if weight is None else weight / weight.mean(),
        x_valid=x_valid,
        y_valid=np.zeros(len(x_valid), y.dtype) if y_valid is None else y_valid,
        weight_valid=None,
        classes=classes,
        features=[Feature(f"x{i}", (i,)) for i in range(width)],
        shape=ProblemShape(task, rows, width, width, classes, numbers=width),
        inner_split=inner_split,
        **{"may_stop_early": False, **more},
    )


def smooth_fold(classes=0, rows=120, width=3, weighted=False, noise=0.2, seed=0, **more):
    """A wavy function of the first two columns, cut into equal classes if there are any."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows + 60, width))
    y = np.sin(2 * x[:, 0]) + 0.5 * x[:, min(1, width - 1)] ** 2 + noise * rng.normal(size=len(x))
    if classes:
        y = np.searchsorted(np.quantile(y, np.arange(1, classes) / classes), y)
    weight = rng.uniform(0.3, 3, rows) if weighted else None
    return fold_of(x[:rows], y[:rows], x[rows:], y[rows:], classes=classes, weight=weight, **more)


def train(name, data, **settings):
    method = get_method(name)
    return method.train(method.with_defaults(settings), data)


def leave_one_out(name, data, **settings):
    method = get_method(name)
    return method.leave_one_out(method.with_defaults(settings), data)


def without_row(data, row):
    """The fold that holds out one training row."""
    kept = np.arange(len(data.y)) != row
    weight = None if data.weight is None else data.weight[kept]
    return fold_of(data.x[kept], data.y[kept], data.x[[row]], classes=data.classes, weight=weight)
