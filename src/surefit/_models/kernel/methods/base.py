"""What the kernel methods share: their view of a fold, their path and their costs."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from surefit._features.base import Recipe
from surefit._features.text import MOST_SPECTRUM_TERMS
from surefit._models.base import (
    FittedPath,
    FoldData,
    Method,
    ProblemShape,
    Range,
    Settings,
)
from surefit._models.centres import centring_seconds
from surefit._models.kernel.methods.formulas import has_string
from surefit._models.kernel.predictors import (
    KernelExpansion,
    predict_together,
)
from surefit._models.kernel.solvers.condensing import (
    PATCH_SHARE,
    ROWS_PER_CENTRE,
    centre_count,
    condense,
)
from surefit._models.kernel.solvers.patches import OVERLAP
from surefit._utils.arrays import Bools, Floats, Ints

# Seconds for one floating-point operation inside a large matrix product, with all cores at work.
DOUBLE_FLOP = 3e-11
LANDMARKS = Range(
    None,
    100,
    4000,
    "Rows that span Nyström's approximation. By default it is used only on large tables.",
    log=True,
    whole=True,
    least=1,
    searched=False,
)


class KernelMethod(Method):
    holds_rows = True

    def recipe(self, settings: Settings, shape: ProblemShape) -> Recipe:
        return Recipe(
            numbers="quantile" if settings["numbers"] == "ranks" else settings["numbers"],
            text="spectrum" if has_string(settings["kernel"]) else "reduced",
        )

    def cheaper(self, settings: Settings, shape: ProblemShape, seconds: float) -> Settings:
        """The most landmarks that fit the time, if the fit as it stands does not."""
        cost = self.seconds(settings, shape)
        if cost <= seconds:
            return {}
        for count in (4000, 2800, 2000, 1400, 1000, 700, 500, 350, 250, 150):
            reduced = self.seconds({**settings, "landmarks": count}, shape)
            if reduced <= seconds or (count == 150 and reduced < cost):
                return {"landmarks": count}
        return {}


@dataclass(frozen=True)
class KernelFold:
    """Training rows that have weight, in random order, so that any first few are a fair sample."""

    positions: Ints
    x: Floats
    # A column for a regression; else a 0/1 column per class or, of two, for the second.
    targets: Floats
    weights: Floats
    # The features that count sequences of characters.
    is_spectrum: Bools

    @classmethod
    def of(cls, data: FoldData, *groups: Ints) -> "KernelFold":
        """The rows at each group of positions in turn; by default, all."""
        rng = np.random.default_rng(data.seed)
        positions = np.concatenate([rng.permutation(each) for each in groups or [len(data.y)]])
        weights = np.ones(len(data.y)) if data.weight is None else data.weight
        positions = positions[weights[positions] > 0]
        y = data.y[positions, np.newaxis]
        targets = y == np.arange(int(data.classes == 2), data.classes) if data.classes else y
        return cls(
            positions,
            np.asarray(data.x[positions], float),
            targets.astype(float),
            weights[positions],
            np.array([feature.kind == "count" for feature in data.features]),
        )

    def __len__(self) -> int:
        return len(self.positions)

    @property
    def mean(self) -> Floats:
        return np.asarray(np.average(self.targets, axis=0, weights=self.weights))


def kernel_path(
    points: Sequence[float], fits: Iterable[KernelExpansion], settings: Settings, data: FoldData
) -> FittedPath:
    """Draws fits of one basis, one for each point, until the clock ends it."""
    expansions, cut_short = [], False
    for fit in fits:
        expansions.append(fit)
        cut_short = data.clock.expired()
        if cut_short or len(expansions) == len(data.wanted(points)):
            break
    if settings["centres"] and expansions[0].holds_rows:
        rows = KernelFold.of(data.without_copies()).x
        expansions = condense(expansions, rows, settings.get("patch"), data.clock)
        cut_short = data.clock.expired()
    predictions = predict_together(expansions, data.x_valid)
    return FittedPath(points[: len(expansions)], expansions, predictions, cut_short)


def kernel_seconds(settings: Settings, shape: ProblemShape, entries: float) -> float:
    per_feature = 4e-10 if settings["kernel"] == "manhattan" else 2 * DOUBLE_FLOP
    sequences = MOST_SPECTRUM_TERMS * shape.texts * has_string(settings["kernel"])
    return entries * (4e-9 + per_feature * (shape.width + sequences))


def condensing_seconds(
    settings: Settings, shape: ProblemShape, size: int | None, patch: int | None = None
) -> float:
    """For a machine on `size` rows, or else on all."""
    if not settings["centres"]:
        return 0.0
    size = min(size or shape.rows, shape.rows)
    if patch:
        count, side = shape.rows, PATCH_SHARE * patch
        flops = OVERLAP * count * 4 / 3 * side**2
        entries = 2 * count * (patch + OVERLAP * side)
    else:
        count = centre_count(shape.rows, size)
        rows = min(shape.rows, ROWS_PER_CENTRE * count)
        flops, entries = count**2 * (rows + count / 3), (rows + count) * (size + count)
    copying = DOUBLE_FLOP * flops + kernel_seconds(settings, shape, entries)
    return copying + centring_seconds(shape, count)


def condensing_memory(settings: Settings, shape: ProblemShape, size: int | None) -> float:
    count = centre_count(shape.rows, size or shape.rows) if settings["centres"] else 0
    return 32.0 * count**2
