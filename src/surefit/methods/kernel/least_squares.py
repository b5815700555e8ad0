"""What kernel ridge and the Gaussian process share: the fit, exact or by Nyström, and its cost."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from surefit.estimators.kernel_machines.patches import OVERLAP, lay_out, patch_fits
from surefit.estimators.kernel_machines.ridge import (
    FEWEST_SINGLE_ROWS,
    MOST_FACTORISATIONS,
    RidgeFit,
    RidgeProblem,
)
from surefit.features.recipe import Recipe
from surefit.methods.base import Method
from surefit.methods.centres import centring_seconds
from surefit.methods.kernel.condensing import centre_basis, condensing_memory, condensing_seconds
from surefit.methods.kernel.costs import (
    DOUBLE_FLOP,
    kernel_seconds,
    landmarks_within,
)
from surefit.methods.kernel.fold import KernelFold
from surefit.methods.kernel.shares import fit_share_link
from surefit.methods.kernel.spaces import recipe_for
from surefit.methods.settings import Range, Settings
from surefit.methods.shape import ProblemShape
from surefit.methods.training import FoldData
from surefit.predictors.kernel_expansion import (
    KernelBasis,
    KernelExpansion,
    KernelSpace,
    PatchedBasis,
)

MOST_EXACT_ROWS = 14_000
USUAL_LANDMARKS = 2000
CALIBRATION_ROWS = 2000

PATCH = Range(
    None,
    500,
    3000,
    "Rows in each of many overlapping local fits, which then stand in for one fit to all rows.",
    log=True,
    whole=True,
    least=20,
    searched=False,
)
PATCH_SIZES = (2000, 1500, 1000, 700, 500)
# Kernels with a sharp peak. No few landmarks can stand in for them, but local fits can.
ROUGH_KERNELS = ("laplace", "manhattan", "matern32")


def patch_size(settings: Settings, shape: ProblemShape) -> int | None:
    """None where patches would save nothing, or where landmarks are asked for."""
    size = None if settings["landmarks"] else settings["patch"]
    return None if size is None or 2 * size >= shape.rows else int(size)


def landmark_count(settings: Settings, shape: ProblemShape) -> int | None:
    """None for the exact kernel, whole or in patches."""
    if patch_size(settings, shape):
        return None
    count = settings["landmarks"] or (USUAL_LANDMARKS if shape.rows > MOST_EXACT_ROWS else None)
    return None if count is None or count >= shape.rows else int(count)


def arranged(settings: Settings, data: FoldData) -> tuple[KernelFold, int, bool]:
    """The rows, how many at their end to calibrate on, and whether to leave those out together."""
    if data.classes and (landmark_count(settings, data.shape) or not data.independent):
        inside, outside = data.inner_split(min(0.25, CALIBRATION_ROWS / len(data.y)))
        part = KernelFold.of(data, inside, outside)
        return part, min(int(np.isin(part.positions, outside).sum()), len(part) - 1), True
    part = KernelFold.of(data)
    return part, min(len(part), CALIBRATION_ROWS) if data.classes else 0, False


def ridge_fits(
    space: KernelSpace,
    arrangement: tuple[KernelFold, int, bool],
    penalties: Sequence[float],
    settings: Settings,
    data: FoldData,
) -> Iterator[KernelExpansion]:
    part, held, together = arrangement
    rows, mean, start = space.place(part.x), part.mean, len(part) - held
    problem = RidgeProblem(space.kernel, rows, part.targets - mean, part.weights, held, together)
    landmarks, patch = landmark_count(settings, data.shape), patch_size(settings, data.shape)
    basis: KernelBasis | PatchedBasis = KernelBasis(space, rows)
    fits: Iterable[RidgeFit]
    if patch:
        layout = lay_out(rows, patch)
        basis = PatchedBasis(KernelBasis(space, rows), layout.sites, layout.members)
        fits = patch_fits(problem, layout, penalties, data.clock.expired)
    elif landmarks is None:
        fits = problem.exact(penalties)
    else:
        if settings["centres"]:
            basis = centre_basis(space, part.x, landmarks)
        else:
            basis = KernelBasis(space, np.unique(rows[: min(landmarks, start)], axis=0))
        fits = problem.nystrom(basis.centres, penalties, data.clock.expired)
    for fit in fits:
        link = None
        if data.classes:
            truth = data.y[part.positions[start:]]
            link = fit_share_link(fit.held_out + mean, truth, part.weights[start:])
        yield KernelExpansion(basis, fit.coefficients, mean, link)


class LeastSquaresKernelMethod(Method):
    holds_rows = True

    def solves(self, settings: Settings, shape: ProblemShape) -> int:
        """The number of penalties that one fit is for."""
        return 1

    def learning_seconds(self, settings: Settings, shape: ProblemShape) -> float:
        return 0.0

    def recipe(self, settings: Settings, shape: ProblemShape) -> Recipe:
        return recipe_for(settings)

    def seconds(self, settings: Settings, shape: ProblemShape) -> float:
        rows, solves = float(shape.rows), self.solves(settings, shape)
        landmarks = landmark_count(settings, shape)
        if landmarks:
            flops = rows * landmarks**2 + solves * landmarks**3
            entries = 1.25 * rows * landmarks
            centring = centring_seconds(shape, landmarks) if settings["centres"] else 0.0
        else:
            patch = patch_size(settings, shape)
            side, entries = (patch, OVERLAP * rows * patch) if patch else (rows, rows * rows)
            flops = min(solves, MOST_FACTORISATIONS) * entries * (side / 3 + 300)
            flops /= 2 if side >= FEWEST_SINGLE_ROWS else 1
            centring = condensing_seconds(settings, shape, None, patch)
        calibration = solves * (2e-3 + 3e-7 * min(rows, CALIBRATION_ROWS) * shape.classes)
        fit = DOUBLE_FLOP * flops + kernel_seconds(settings, shape, entries) + calibration
        return fit + centring + self.learning_seconds(settings, shape)

    def memory(self, settings: Settings, shape: ProblemShape) -> float:
        landmarks = landmark_count(settings, shape)
        solves = self.solves(settings, shape)
        # Counted in single-precision matrices: the kernel, its factor, or its eigenvectors.
        copies = 8 if solves > MOST_FACTORISATIONS else 3 if solves > 1 else 2
        patch = patch_size(settings, shape)
        side = 2 * patch if patch else shape.rows
        square = 48.0 * landmarks**2 if landmarks else 4.0 * copies * side**2
        if not landmarks and not patch:
            square = max(square, condensing_memory(settings, shape, None))
        per_row = 40.0 * (shape.width + solves * shape.outputs)
        return 1e8 + square + shape.rows * per_row * (OVERLAP if patch else 1)

    def suits(self, shape: ProblemShape) -> bool:
        return shape.rows <= 100_000 and shape.width <= 1000

    def cheaper(self, settings: Settings, shape: ProblemShape, seconds: float) -> Settings:
        if self.seconds(settings, shape) <= seconds:
            return {}
        if settings["kernel"] in ROUGH_KERNELS:
            for size in PATCH_SIZES:
                if self.seconds({**settings, "patch": size}, shape) <= seconds:
                    return {"patch": size}
        return landmarks_within(self, settings, shape, seconds)
