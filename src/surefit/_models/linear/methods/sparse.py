"""Linear methods that leave features out: the lasso, the elastic net and the best subset."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import ClassVar

from surefit._features.base import Recipe
from surefit._models.base import (
    FittedPath,
    FoldData,
    Method,
    ProblemShape,
    Range,
    Setting,
    Settings,
)
from surefit._models.linear.methods.base import (
    BASIS,
    descending_grid,
    linear_path,
    linear_recipe,
    penalty_setting,
    ridge_seconds,
    stored_width,
    target_std,
    with_sparse_bounds,
)
from surefit._models.linear.solvers.losses import usual_loss
from surefit._models.linear.solvers.newton import Solution
from surefit._models.linear.solvers.subset import subset_path

STEPS = (7, 5, 3, 2, 1.5, 1)
MOST_FEATURES = 40


class Lasso(Method):
    """Least squares or logistic regression, along a path of L1 penalties."""

    name = "lasso"
    summary = (
        "A linear model that drops weak columns: suits wide tables, and is the easiest to read."
    )
    settings: ClassVar[Mapping[str, Setting]] = {
        "penalty": penalty_setting(
            "weight of the absolute coefficients beside the mean loss, with the features and a "
            "numeric target standardised"
        ),
        "basis": BASIS,
    }
    path_setting = "penalty"
    counts_parameters = True
    bounds_vc_dimension = True
    anytime = True

    def l1_share(self, settings: Settings) -> float:
        return 1.0

    def recipe(self, settings: Settings, shape: ProblemShape) -> Recipe:
        return linear_recipe(settings)

    def train(self, settings: Settings, data: FoldData) -> FittedPath:
        from surefit._models.linear.solvers.lasso import lasso_path

        listed, share = settings["penalty"], self.l1_share(settings)
        high, low = _penalty_range(data.shape)
        points = descending_grid(listed, high / max(share, 0.02), low, STEPS)
        unit = 1.0 if data.classes else target_std(data)
        pairs = [(point * share * unit, point * (1 - share)) for point in points]
        loss = usual_loss(data.y, data.weight, data.classes)
        solutions = lasso_path(data.x, loss, pairs, expired=data.clock.expired)
        path = linear_path(data, points, solutions, listed is not None)
        return with_sparse_bounds(path, data.features)

    def _most_weights(self, settings: Settings, shape: ProblemShape) -> float:
        width = stored_width(settings, shape) + 500 * shape.texts
        return min(width * shape.outputs, shape.rows)

    def seconds(self, settings: Settings, shape: ProblemShape) -> float:
        # A path seldom goes on improving past this many.
        weights = min(self._most_weights(settings, shape), 1000)
        hessians = 2 if shape.task == "regression" else 20
        products = 0 if shape.texts else hessians * 3e-11 * shape.rows * weights**2
        passes = ridge_seconds(stored_width(settings, shape), shape)
        return 0.02 + passes + products + 1e-6 * weights**2

    def memory(self, settings: Settings, shape: ProblemShape) -> float:
        per_row = 24 * stored_width(settings, shape) + 100 * shape.outputs
        return shape.rows * per_row + 40 * self._most_weights(settings, shape) ** 2

    def complexity(self, settings: Settings, point: float, shape: ProblemShape) -> float:
        # A weight survives roughly if its feature's correlation with the residual beats the
        # penalty, and the k-th strongest correlation tends to fall as 1 / k.
        high, _ = _penalty_range(shape)
        surviving = max(high / max(point * self.l1_share(settings), 1e-12) - 1, 0) ** 0.7 / 2
        width = stored_width(settings, shape)
        return float(shape.outputs * (1 + width * surviving / (width + surviving)))

    def suits(self, shape: ProblemShape) -> bool:
        weights = min(shape.width * shape.outputs, shape.rows)
        return shape.width > 3 and weights <= 6000 and shape.outputs <= 30


def _penalty_range(shape: ProblemShape) -> tuple[float, float]:
    """From where no standardised feature enters, down to where the penalty hardly matters."""
    return (2.0, 0.1 / shape.rows) if shape.task == "regression" else (0.5, 0.02 / shape.rows)


class ElasticNet(Lasso):
    """The lasso and ridge penalties together."""

    name = "elastic_net"
    summary = "Between lasso and ridge: drops weak columns, but keeps correlated ones together."
    settings: ClassVar[Mapping[str, Setting]] = {
        "penalty": penalty_setting(
            "weight of both penalties beside the mean loss, with the features and a numeric target "
            "standardised"
        ),
        "l1_share": Range(
            0.5, 0.05, 0.95, "share of the penalty on absolute, not squared, coefficients", most=1.0
        ),
        "basis": BASIS,
    }

    def l1_share(self, settings: Settings) -> float:
        return float(settings["l1_share"])

    def seconds(self, settings: Settings, shape: ProblemShape) -> float:
        # It keeps many more words than the lasso does.
        return super().seconds(settings, shape) * (3 if shape.texts else 1)

    def suits(self, shape: ProblemShape) -> bool:
        return super().suits(shape) and not shape.texts


class Subset(Method):
    """Least squares or logistic regression on the best few features."""

    name = "subset"
    summary = "A linear model on the best few features: exact for narrow tables, stepwise beyond."
    settings: ClassVar[Mapping[str, Setting]] = {
        "size": Range(None, 0, MOST_FEATURES, "most features kept", whole=True, searched=False)
    }
    path_setting = "size"
    counts_parameters = True
    bounds_vc_dimension = True
    anytime = True

    def recipe(self, settings: Settings, shape: ProblemShape) -> Recipe:
        return Recipe(text="sparse")

    def train(self, settings: Settings, data: FoldData) -> FittedPath:
        listed, sizes = settings["size"] is not None, _sizes(settings, data.shape)
        loss = usual_loss(data.y, data.weight, data.classes)
        every_size = subset_path(data.x, loss, data.clock.expired)
        if not listed:
            sizes = sizes[: data.x.shape[1] + 1]
        path = linear_path(data, sizes, _at_sizes(every_size, sizes, data), listed)
        return with_sparse_bounds(path, data.features)

    def seconds(self, settings: Settings, shape: ProblemShape) -> float:
        size = min(_sizes(settings, shape)[-1], shape.width + 100 * shape.texts)
        width = stored_width(settings, shape)
        choosing = size * shape.rows * (3e-9 * width + 3e-10 * size**2)
        if shape.task == "regression":
            return 2e-3 + choosing + (5e-8 * 2.0**width if width <= 20 else 0)
        fits = 2**width if width <= 8 else size
        one_fit = 1e-3 + shape.rows * shape.outputs * (2e-7 + 4e-10 * size**2)
        return float(choosing + fits * one_fit)

    def complexity(self, settings: Settings, point: float, shape: ProblemShape) -> float:
        return (point + 1) * shape.outputs

    def suits(self, shape: ProblemShape) -> bool:
        is_small = shape.rows <= 20_000 and shape.outputs <= 5
        return is_small and shape.width > 2 and not shape.texts and not shape.pixels


def _sizes(settings: Settings, shape: ProblemShape) -> list[int]:
    if settings["size"] is not None:
        return sorted(set(settings["size"]))
    return list(range(min(MOST_FEATURES, shape.rows // 2) + 1))


def _at_sizes(
    every_size: Iterator[Solution], sizes: Sequence[int], data: FoldData
) -> Iterator[Solution]:
    """A size beyond the features that are worth adding gets the largest model."""
    solution, reached = next(every_size), 0
    for size in sizes:
        while reached < size and (larger := next(every_size, None)):
            solution, reached = larger, reached + 1
            if reached < size and data.clock.expired():
                yield replace(solution, converged=False)
                return
        yield solution
