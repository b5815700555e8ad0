"""A generalised linear model along a path of ridge penalties. Subclasses name the loss."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, ClassVar

from surefit.features.recipe import Recipe
from surefit.methods import penalised
from surefit.methods.base import Method
from surefit.methods.settings import Setting, Settings
from surefit.methods.shape import ProblemShape
from surefit.methods.training import FittedPath, FoldData

if TYPE_CHECKING:
    from surefit.estimators.glm.losses import Loss


class RidgeFamily(Method):
    settings: ClassVar[Mapping[str, Setting]] = {
        "penalty": penalised.penalty_setting(
            "weight of the squared standardised coefficients beside the mean loss; 0 for none"
        ),
        "basis": penalised.BASIS,
    }
    path_setting = "penalty"
    obeys_monotone = True
    counts_parameters = True
    bounds_vc_dimension = True
    anytime = True

    @abstractmethod
    def loss(self, data: FoldData) -> "Loss": ...

    def in_loss_units(self, penalties: Sequence[float], data: FoldData) -> Sequence[float]:
        return penalties

    def recipe(self, settings: Settings, shape: ProblemShape) -> Recipe:
        return penalised.linear_recipe(settings)

    def train(self, settings: Settings, data: FoldData) -> FittedPath:
        from surefit.estimators.glm.ridge import ridge_path

        listed = settings["penalty"]
        penalties = penalised.ridge_grid(listed, data.shape)
        solutions = ridge_path(
            data.x,
            self.loss(data),
            self.in_loss_units(penalties, data),
            signs=data.monotone,
            expired=data.clock.expired,
        )
        return penalised.linear_path(data, penalties, solutions, listed is not None)

    def seconds(self, settings: Settings, shape: ProblemShape) -> float:
        return penalised.ridge_seconds(penalised.stored_width(settings, shape), shape)

    def memory(self, settings: Settings, shape: ProblemShape) -> float:
        return penalised.ridge_memory(penalised.stored_width(settings, shape), shape)

    def complexity(self, settings: Settings, point: float, shape: ProblemShape) -> float:
        return penalised.ridge_complexity(point, penalised.stored_width(settings, shape), shape)
