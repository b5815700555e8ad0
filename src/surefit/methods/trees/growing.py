"""Growing one tree with scikit-learn."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from surefit.arrays import Floats, Values
from surefit.methods.settings import Choice, Range, Settings
from surefit.methods.shape import Shape
from surefit.methods.training import Training

CRITERION = Choice(
    ("gini", "entropy", "squared_error"),
    "The impurity that splits reduce. A number's is always its squared error, which for classes "
    "is the same as Gini.",
)
DEPTH = Range(
    None, 3, 30, "Most splits from root to leaf.", log=True, whole=True, least=1, searched=False
)


def sorted_width(shape: Shape) -> float:
    """Features to search for a split, counting an indicator as a fraction of a number."""
    return max(1.0, shape.columns + 100 * shape.texts + 0.15 * (shape.width - shape.columns))


def library_settings(settings: Settings, data: Training) -> dict[str, Any]:
    for_classes = "entropy" if settings["criterion"] == "entropy" else "gini"
    return {
        "criterion": for_classes if data.classes else "squared_error",
        "max_depth": settings["depth"],
        "monotonic_cst": data.monotone,
    }


def standard_target(data: Training) -> tuple[Values, float, float]:
    """The target with mean 0 and variance 1, and its mean and scale; classes as they are.

    The libraries square it, or hold it in single precision, and so lose a large or a tiny one.
    """
    if data.classes:
        return data.y, 0.0, 1.0
    center = float(np.average(data.y, weights=data.weight))
    scale = float(np.std(data.y)) or 1.0
    return (data.y - center) / scale, center, scale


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
