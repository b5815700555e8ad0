"""Small folds for the tests of the linear and generative methods."""

import numpy as np

from surefit._features.base import Feature
from surefit._models.base import FoldData, ProblemShape
from surefit._models.registry import get_method

CLASSES = {"regression": 0, "binary": 2, "multiclass": 3}


def draw(task, rows=200, width=6, seed=0):
    """Correlated features, of which the first three matter."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows, width)) + 0.5 * rng.normal(size=(rows, 1))
    signal = x[:, 0] - 0.7 * x[:, 1] + 0.4 * x[:, 2]
    if task == "regression":
        return x, 30 + 5 * (signal + rng.normal(size=rows))
    scores = np.column_stack([-signal / 2, signal / 2, x[:, 2] - 0.5][: CLASSES[task]])
    return x, np.argmax(1.5 * scores + rng.gumbel(size=scores.shape), axis=1)


def some_weights(rows):
    weight = np.random.default_rng(1).integers(1, 4, rows).astype(float)
    return weight / weight.mean()


def fold(x, y, weight=None, valid=None, **fields):
    """Whole-number targets are classes. Without `valid`, the training rows are predicted."""
    classes = int(y.max()) + 1 if y.dtype.kind == "i" else 0
    task = "multiclass" if classes > 2 else "binary" if classes else "regression"
    rows, width = x.shape
    x_valid, y_valid = valid or (x, y)

    def inner_split(share):
        order = np.random.default_rng(0).permutation(rows)
        return order[int(share * rows) :], order[: int(share * rows)]

    fields.setdefault("features", [Feature(f"x{j}", (j,)) for j in range(width)])
    fields.setdefault("shape", ProblemShape(task, rows, width, width, classes, numbers=width))
    fields.setdefault("may_stop_early", False)
    return FoldData(
        x, y, weight, x_valid, y_valid, None, classes, inner_split=inner_split, **fields
    )


def train(name, data, **settings):
    method = get_method(name)
    return method.train(method.with_defaults(settings), data)
