"""The method that trains a user's estimator, just as it was given."""

from typing import Any

import numpy as np

from surefit._features.base import Recipe
from surefit._models.base import FittedPath, FoldData, Method, ProblemShape, Settings
from surefit._models.own.adapting import is_for_task, seeded_clone, weight_argument
from surefit._models.own.conversion import converted
from surefit._models.own.predictors import FittedEstimator
from surefit._options.converters import UserEstimator
from surefit._utils.errors import warn

# Those of scikit-learn's own transformers that pick columns by name, or read labels or text.
_READ_COLUMNS = ("ColumnTransformer", "FunctionTransformer", "Encoder", "Vectorizer")


class OwnEstimator(Method):
    """The search plans with one that has only the name. Training needs the estimator."""

    summary = "Your own estimator."
    # Only training shows whether it converts to plain numbers.
    exportable = False

    def __init__(self, name: str, given: UserEstimator | None = None) -> None:
        self.name = name  # type: ignore[misc]
        self._estimator: Any = given.estimator if given else None

    @property
    def takes_table(self) -> bool:
        estimator = self._estimator
        parts = estimator.get_params().values() if hasattr(estimator, "get_params") else ()
        return any(map(_reads_columns, parts))

    def recipe(self, settings: Settings, shape: ProblemShape) -> Recipe:
        # Trees are evaluated in single precision, so only such values let a converted one agree.
        return Recipe(single_precision=True)

    def obstacle(self, shape: ProblemShape) -> str | None:
        estimator = self._estimator
        if estimator is None:
            return None
        if not is_for_task(estimator, bool(shape.classes)):
            return f"is not for a {shape.task} target. Give another estimator, or set task"
        if shape.classes and not hasattr(estimator, "predict_proba"):
            return "gives no probabilities. Wrap it in CalibratedClassifierCV"
        return None

    def train(self, settings: Settings, data: FoldData) -> FittedPath:
        estimator, weights = seeded_clone(self._estimator, data.seed), {}
        if data.weight is not None and (keyword := weight_argument(estimator)):
            weights[keyword] = data.weight
        elif data.weight is not None:
            warn(f'The estimator "{self.name}" takes no weights: they reach only its scores.')
        has_features = isinstance(data.x, np.ndarray)
        estimator.fit(data.x.astype(float) if has_features else data.x, data.y, **weights)
        in_memory = FittedEstimator(self.name, UserEstimator(estimator), data.classes)
        plain = converted(in_memory, data) if has_features else None
        return FittedPath.single(plain or in_memory, data)

    def seconds(self, settings: Settings, shape: ProblemShape) -> float:
        """A guess, which the search corrects once a fold has been timed."""
        return 0.02 + 2e-7 * shape.rows * shape.width

    def complexity(self, settings: Settings, point: float, shape: ProblemShape) -> float:
        """Nothing is known, so it never passes for the simpler choice."""
        return float(shape.rows * max(shape.width, 1) * shape.outputs)


def _reads_columns(part: Any) -> bool:
    if isinstance(part, type) or not (hasattr(part, "fit") and hasattr(part, "transform")):
        return False
    kind = type(part)
    return not kind.__module__.startswith("sklearn.") or kind.__name__.endswith(_READ_COLUMNS)
