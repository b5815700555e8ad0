"""Growing one tree with scikit-learn."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from surefit.arrays import Floats, Values
from surefit.estimators.coarse import FEWEST_ROWS, nearest_of, pooled_values
from surefit.methods.settings import Choice, Range, Settings
from surefit.methods.shape import ProblemShape
from surefit.methods.training import FoldData

CRITERION = Choice(
    ("gini", "entropy", "squared_error"),
    "The impurity that splits reduce. A number's is always its squared error, which for classes "
    "is the same as Gini.",
)
DEPTH = Range(
    None, 3, 30, "Most splits from root to leaf.", log=True, whole=True, least=1, searched=False
)


def sorted_width(shape: ProblemShape) -> float:
    """Features to search for a split, counting an indicator as a fraction of a number."""
    return max(1.0, shape.columns + 100 * shape.texts + 0.15 * (shape.width - shape.columns))


def library_settings(settings: Settings, data: FoldData) -> dict[str, Any]:
    for_classes = "entropy" if settings["criterion"] == "entropy" else "gini"
    return {
        "criterion": for_classes if data.classes else "squared_error",
        "max_depth": settings["depth"],
        "monotonic_cst": data.monotone,
    }


def standard_target(data: FoldData) -> tuple[Values, float, float]:
    """The target with mean 0 and variance 1, and its mean and scale; classes as they are.

    The libraries square it, or hold it in single precision, and so lose a large or a tiny one.
    """
    if data.classes:
        return data.y, 0.0, 1.0
    center = float(np.average(data.y, weights=data.weight))
    scale = float(np.std(data.y)) or 1.0
    return (data.y - center) / scale, center, scale


class NodeValues:
    """What the nodes of a fold's trees predict. None tells the target of one row, or of a few.

    Where trees grow on `copies` of rows, a node of any size may hold a single one.
    """

    def __init__(self, y: Values, data: FoldData, *, copies: bool = False) -> None:
        weighty = y if data.weight is None else y[data.weight > 0]
        self._levels = None if data.classes else pooled_values(weighty)
        self._is_monotone = data.monotone is not None
        self._copies = copies

    def of(self, tree: Any) -> Floats:
        """(nodes, outputs) for a `tree_`. A small node gets the nearest mean of several targets."""
        values, is_small = tree.value[:, 0], (tree.n_node_samples < FEWEST_ROWS) | self._copies
        if self._levels is None or not is_small.any():
            return np.asarray(values)
        # Moving some nodes and not others could reverse their order.
        moved = is_small | self._is_monotone
        return np.where(moved[:, np.newaxis], nearest_of(self._levels, values), values)


def fit_tree(
    x: Floats,
    y: Values,
    weight: Floats | None,
    settings: Mapping[str, Any],
    *,
    has_missing: bool = True,
) -> Any:
    """A fitted estimator for single-precision `x`. Whole numbers in `y` are classes."""
    from sklearn import config_context
    from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

    kind = DecisionTreeRegressor if y.dtype.kind == "f" else DecisionTreeClassifier
    # On a small table the checks cost more than the tree. But they are what finds missing values.
    with config_context(skip_parameter_validation=True), np.errstate(invalid="ignore"):
        return kind(**settings).fit(x, y, sample_weight=weight, check_input=has_missing)
