"""A fold as the kernel methods use it, and the path that they make of their fits."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from surefit.arrays import Floats, Ints
from surefit.estimators.kernel_machines.losses import indicators
from surefit.methods.kernel.condensing import condensed
from surefit.methods.settings import Settings
from surefit.methods.training import FittedPath, FoldData
from surefit.predictors.kernel_expansion import KernelExpansion, predict_together


@dataclass(frozen=True)
class KernelFold:
    """Training rows that have weight, in random order, so that any first few are a fair sample."""

    positions: Ints
    x: Floats
    # A column for a regression; `indicators` for classes.
    targets: Floats
    weights: Floats

    @classmethod
    def of(cls, data: FoldData, *groups: Ints) -> "KernelFold":
        """The rows at each group of positions in turn; by default, all."""
        rng = np.random.default_rng(data.seed)
        positions = np.concatenate([rng.permutation(each) for each in groups or [len(data.y)]])
        weights = np.ones(len(data.y)) if data.weight is None else data.weight
        positions = positions[weights[positions] > 0]
        y = data.y[positions]
        targets = indicators(y, data.classes) if data.classes else y[:, np.newaxis].astype(float)
        return cls(positions, np.asarray(data.x[positions], float), targets, weights[positions])

    def __len__(self) -> int:
        return len(self.positions)

    @property
    def mean(self) -> Floats:
        return np.asarray(np.average(self.targets, axis=0, weights=self.weights))


def path_of(
    points: Sequence[float], fits: Iterable[KernelExpansion], settings: Settings, data: FoldData
) -> FittedPath:
    """Draws fits of one basis, one for each point, until the clock ends it."""
    wanted = len(points) if data.last_point is None else min(len(points), data.last_point + 1)
    expansions, cut_short = [], False
    for fit in fits:
        expansions.append(fit)
        cut_short = data.clock.expired()
        if cut_short or len(expansions) == wanted:
            break
    if settings["centres"] and expansions[0].holds_rows:
        expansions = condensed(expansions, KernelFold.of(data).x, settings.get("patch"), data.clock)
        cut_short = data.clock.expired()
    predictions = predict_together(expansions, data.x_valid)
    return FittedPath(points[: len(expansions)], expansions, predictions, cut_short)


def until_worse(fits: Iterable[KernelExpansion], data: FoldData) -> Iterable[KernelExpansion]:
    """Stops once a fit is clearly worse than an earlier one: the later ones cost the most."""
    best = np.inf
    for fit in fits:
        yield fit
        if data.may_stop_early and len(data.x_valid):
            loss = data.validation_loss(fit.predict(data.x_valid))
            if loss > 1.04 * best:
                return
            best = min(best, loss)
