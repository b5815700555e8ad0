"""Kernel ridge regression; for classes, on their indicators, with calibrated probabilities."""

from collections.abc import Mapping
from typing import ClassVar

import numpy as np

from surefit.estimators.kernel_machines.ridge import RidgeProblem
from surefit.methods.centres import CENTRES
from surefit.methods.kernel import learning
from surefit.methods.kernel.costs import DOUBLE_FLOP, LANDMARKS, kernel_seconds, likelihood_seconds
from surefit.methods.kernel.fold import KernelFold, path_of
from surefit.methods.kernel.least_squares import (
    PATCH,
    LeastSquaresKernelMethod,
    arranged,
    landmark_count,
    patch_size,
    ridge_fits,
)
from surefit.methods.kernel.spaces import SPACE_SETTINGS, plain_space
from surefit.methods.settings import Choice, Range, Setting, Settings
from surefit.methods.shape import ProblemShape
from surefit.methods.training import FittedPath, FoldData
from surefit.predictors.kernel_expansion import KernelBasis, KernelExpansion

KERNEL_NAMES = ("laplace", "manhattan", "matern32", "matern52", "gaussian", "polynomial", "linear")
# Each penalty costs a factorisation, so larger tables get fewer.
PENALTIES_BY_ROWS = (
    (1200, (10.0, 3.0, 1.0, 0.3, 0.1, 0.03, 0.01, 0.003, 1e-3, 1e-4)),
    (2500, (3.0, 0.5, 0.1, 0.02, 0.003)),
    (6000, (0.5, 0.06, 0.005)),
    (np.inf, (0.1, 0.004)),
)


class KernelRidge(LeastSquaresKernelMethod):
    name = "kernel_ridge"
    summary = "Smooth targets on tables of numbers, where it often beats trees."
    settings: ClassVar[Mapping[str, Setting]] = {
        "penalty": Range(None, 1e-4, 10, "On the function's squared norm.", log=True, least=1e-12),
        "kernel": Choice(
            KERNEL_NAMES, "Laplace and manhattan allow kinks; the later are smoother."
        ),
        "learn": Choice(
            ("none", "directions", "columns", "likelihood"),
            "Stretch the directions or the columns along which a first fit changes most, "
            "or give each column the length scale of greatest marginal likelihood.",
        ),
        "power": Range(
            0.25, 0.1, 0.5, "How hard directions or columns are stretched.", least=0.01, most=1
        ),
        **SPACE_SETTINGS,
        "landmarks": LANDMARKS,
        "patch": PATCH,
        "centres": CENTRES,
    }
    path_setting = "penalty"

    def train(self, settings: Settings, data: FoldData) -> FittedPath:
        penalties = _penalties(settings, data.shape)
        arrangement = arranged(settings, data)
        part = arrangement[0]
        space = learning.learnt(plain_space(settings, part.x), part, settings, data.clock)
        fits = ridge_fits(space, arrangement, penalties, settings, data)
        return path_of(penalties, fits, settings, data)

    def leave_one_out(self, settings: Settings, data: FoldData) -> FittedPath | None:
        part = KernelFold.of(data)
        # Learnt scales, centres and a calibrator would all have seen the row that is left out.
        is_plain = not data.classes and settings["learn"] == "none" and not settings["centres"]
        is_exact = not (landmark_count(settings, data.shape) or patch_size(settings, data.shape))
        if not is_plain or not is_exact or len(part) < max(len(data.y), 2):
            return None
        space, penalties = plain_space(settings, part.x), _penalties(settings, data.shape)
        basis, centred = KernelBasis(space, space.place(part.x)), part.targets - part.mean
        # Leaving a row out moves the mean too, which the fit to a column of ones accounts for.
        weights = part.weights[:, np.newaxis]
        shift = -weights * centred / (weights.sum() - weights)
        targets = np.hstack([centred, np.ones_like(centred)])
        problem = RidgeProblem(space.kernel, basis.centres, targets, part.weights, len(part))
        fits = list(problem.exact(penalties))
        scores = [part.mean + f.held_out[:, :1] + shift * (1 - f.held_out[:, 1:]) for f in fits]
        predictors = [KernelExpansion(basis, f.coefficients[:, :1].copy(), part.mean) for f in fits]
        return FittedPath(penalties, predictors, np.stack(scores)[:, np.argsort(part.positions)])

    def solves(self, settings: Settings, shape: ProblemShape) -> int:
        return len(_penalties(settings, shape))

    def learning_seconds(self, settings: Settings, shape: ProblemShape) -> float:
        if settings["learn"] == "likelihood":
            return likelihood_seconds(settings, shape, learning.LIKELIHOOD_ROWS)
        rows = min(shape.rows, learning.GRADIENT_ROWS)
        flops = rows**2 * (rows / 6 + shape.width * shape.outputs) + 10 * shape.width**3
        step = DOUBLE_FLOP * flops + 2 * kernel_seconds(settings, shape, rows**2)
        return 0.0 if settings["learn"] == "none" else learning.GRADIENT_STEPS * step

    def complexity(self, settings: Settings, point: float, shape: ProblemShape) -> float:
        size = landmark_count(settings, shape) or shape.rows
        scales = 0 if settings["learn"] == "none" else shape.width
        return shape.outputs * size / (1 + point) + scales

    def starts(self, shape: ProblemShape) -> list[Settings]:
        is_wide = shape.width > 100
        turned = {"learn": "none" if is_wide and shape.rows < 5 * shape.width else "directions"}
        axial = {"kernel": "manhattan", "learn": "likelihood" if shape.width <= 40 else "none"}
        ranked = {"numbers": "ranks", "learn": "columns"}
        smooth = {"kernel": "matern32", "learn": "directions", "power": 0.5, "width": 0.75}
        smooth["numbers"] = "standard"
        starts: list[Settings] = [turned, ranked, smooth]
        if shape.classes > 10:
            starts = [smooth, turned, ranked]
        elif not is_wide:
            starts = [turned, axial, ranked, smooth]
        return [{**each, "patch": 2000} for each in starts] if shape.rows > 6000 else starts


def _penalties(settings: Settings, shape: ProblemShape) -> list[float]:
    size = landmark_count(settings, shape) or shape.rows
    usual = next(penalties for most, penalties in PENALTIES_BY_ROWS if size <= most)
    return sorted(set(settings["penalty"] or usual), reverse=True)


METHOD = KernelRidge()
