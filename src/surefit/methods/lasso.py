"""Least squares or logistic regression, along a path of L1 penalties."""

from collections.abc import Mapping
from typing import ClassVar

from surefit.features.recipe import Recipe
from surefit.methods import penalised
from surefit.methods.base import Method
from surefit.methods.settings import Setting, Settings
from surefit.methods.shape import ProblemShape
from surefit.methods.training import FittedPath, FoldData

STEPS = (7, 5, 3, 2, 1.5, 1)


class Lasso(Method):
    name = "lasso"
    summary = (
        "A linear model that drops weak columns: suits wide tables, and is the easiest to read."
    )
    settings: ClassVar[Mapping[str, Setting]] = {
        "penalty": penalised.penalty_setting(
            "weight of the absolute coefficients beside the mean loss, with the features and a "
            "numeric target standardised"
        ),
        "basis": penalised.BASIS,
    }
    path_setting = "penalty"
    counts_parameters = True
    bounds_vc_dimension = True
    anytime = True

    def l1_share(self, settings: Settings) -> float:
        return 1.0

    def recipe(self, settings: Settings, shape: ProblemShape) -> Recipe:
        return penalised.linear_recipe(settings)

    def train(self, settings: Settings, data: FoldData) -> FittedPath:
        from surefit.estimators.glm.lasso import lasso_path
        from surefit.estimators.glm.losses import usual_loss

        listed, share = settings["penalty"], self.l1_share(settings)
        high, low = _penalty_range(data.shape)
        points = penalised.falling_grid(listed, high / max(share, 0.02), low, STEPS)
        unit = 1.0 if data.classes else penalised.target_spread(data)
        pairs = [(point * share * unit, point * (1 - share)) for point in points]
        loss = usual_loss(data.y, data.weight, data.classes)
        solutions = lasso_path(data.x, loss, pairs, expired=data.clock.expired)
        path = penalised.linear_path(data, points, solutions, listed is not None)
        return penalised.charged_by_size(path, data.features)

    def _most_weights(self, settings: Settings, shape: ProblemShape) -> float:
        width = penalised.stored_width(settings, shape) + 500 * shape.texts
        return min(width * shape.outputs, shape.rows)

    def seconds(self, settings: Settings, shape: ProblemShape) -> float:
        weights = self._most_weights(settings, shape)
        hessians = 2 if shape.task == "regression" else 20
        products = 0 if shape.texts else hessians * 3e-11 * shape.rows * weights**2
        passes = penalised.ridge_seconds(penalised.stored_width(settings, shape), shape)
        return 0.02 + passes + products + 1e-6 * weights**2

    def memory(self, settings: Settings, shape: ProblemShape) -> float:
        per_row = 24 * penalised.stored_width(settings, shape) + 100 * shape.outputs
        return shape.rows * per_row + 40 * self._most_weights(settings, shape) ** 2

    def complexity(self, settings: Settings, point: float, shape: ProblemShape) -> float:
        # A weight survives roughly if its feature's correlation with the residual beats the
        # penalty, and the k-th strongest correlation tends to fall as 1 / k.
        high, _ = _penalty_range(shape)
        surviving = max(high / max(point * self.l1_share(settings), 1e-12) - 1, 0) ** 0.7 / 2
        width = penalised.stored_width(settings, shape)
        return float(shape.outputs * (1 + width * surviving / (width + surviving)))

    def suits(self, shape: ProblemShape) -> bool:
        return shape.width > 3 and shape.width * shape.outputs <= 6000 and shape.outputs <= 30


def _penalty_range(shape: ProblemShape) -> tuple[float, float]:
    """From where no standardised feature enters, down to where the penalty hardly matters."""
    return (2.0, 0.1 / shape.rows) if shape.task == "regression" else (0.5, 0.02 / shape.rows)


METHOD = Lasso()
