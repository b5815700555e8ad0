"""Kernel ridge regression and the Gaussian process."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import ClassVar

import numpy as np

from surefit._models.base import (
    Choice,
    FittedPath,
    FoldData,
    ProblemShape,
    Range,
    Setting,
    Settings,
)
from surefit._models.calibration import fit_softmax
from surefit._models.centres import CENTRES, centring_seconds
from surefit._models.kernel.methods.base import (
    DOUBLE_FLOP,
    LANDMARKS,
    KernelFold,
    KernelMethod,
    condensing_memory,
    condensing_seconds,
    kernel_path,
    kernel_seconds,
)
from surefit._models.kernel.methods.formulas import KernelChoice
from surefit._models.kernel.methods.spaces import (
    GRADIENT_ROWS,
    GRADIENT_STEPS,
    LIKELIHOOD_ROWS,
    NUMBERS,
    SPACE_SETTINGS,
    by_likelihood,
    isotropic_space,
    learn_space,
)
from surefit._models.kernel.predictors import (
    KernelBasis,
    KernelExpansion,
    KernelSpace,
    PatchedBasis,
    ProcessPrior,
    ShareLink,
)
from surefit._models.kernel.solvers.condensing import centre_basis
from surefit._models.kernel.solvers.patches import OVERLAP, lay_out, patch_fits
from surefit._models.kernel.solvers.ridge import (
    FEWEST_SINGLE_ROWS,
    MOST_FACTORISATIONS,
    RidgeFit,
    RidgeProblem,
)
from surefit._utils.arrays import Floats, Ints

# How hard the link is pulled to the one that takes the estimates at their word.
SLOPE_PULL = 0.1
OFFSET_PULL = 4.0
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
KERNEL_NAMES = ("laplace", "manhattan", "matern32", "matern52", "gaussian", "polynomial", "linear")
# Each penalty costs a factorisation, so larger tables get fewer.
PENALTIES_BY_ROWS = (
    (1200, (10.0, 3.0, 1.0, 0.3, 0.1, 0.03, 0.01, 0.003, 1e-3, 1e-4)),
    (2500, (3.0, 0.5, 0.1, 0.02, 0.003)),
    (6000, (0.5, 0.06, 0.005)),
    (np.inf, (0.1, 0.004)),
)


def fit_share_link(estimates: Floats, y: Ints, weights: Floats) -> ShareLink:
    """Calibrates least-squares estimates of class probabilities on held-out ones."""
    terms = np.ascontiguousarray(ShareLink.terms(estimates).transpose(0, 2, 1))
    _, classes, rows = terms.shape
    start = np.append([0.0, 1.0], np.zeros(classes))
    pulls = np.append([SLOPE_PULL, SLOPE_PULL], np.full(classes, OFFSET_PULL))
    # As if one more row might have been wrong, which keeps a perfect record from sounding certain.
    targets = np.full((classes, rows), 0.5 / (rows + 1) / classes)
    targets[y, np.arange(rows)] += 1 - 0.5 / (rows + 1)

    found, _ = fit_softmax(terms, targets, weights, start, pulls)
    return ShareLink(found[:2], found[2:])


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


def split_for_calibration(settings: Settings, data: FoldData) -> tuple[KernelFold, int, bool]:
    """The rows, how many at their end to calibrate on, and whether to leave those out together."""
    if data.classes and (landmark_count(settings, data.shape) or not data.independent):
        inside, outside = data.inner_split(min(0.25, CALIBRATION_ROWS / len(data.y)))
        fold = KernelFold.of(data, inside, outside)
        return fold, min(int(np.isin(fold.positions, outside).sum()), len(fold) - 1), True
    fold = KernelFold.of(data)
    return fold, min(len(fold), CALIBRATION_ROWS) if data.classes else 0, False


def ridge_fits(
    space: KernelSpace,
    arrangement: tuple[KernelFold, int, bool],
    penalties: Sequence[float],
    settings: Settings,
    data: FoldData,
) -> Iterator[KernelExpansion]:
    fold, held, together = arrangement
    rows, mean, start = space.place(fold.x), fold.mean, len(fold) - held
    problem = RidgeProblem(space.kernel, rows, fold.targets - mean, fold.weights, held, together)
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
            real = fold.positions < (data.real_rows or len(data.y))
            basis = centre_basis(space, fold.x[real], landmarks)
        else:
            basis = KernelBasis(space, np.unique(rows[: min(landmarks, start)], axis=0))
        fits = problem.nystrom(basis.centres, penalties, data.clock.expired)
    for fit in fits:
        link = None
        if data.classes:
            truth = data.y[fold.positions[start:]]
            link = fit_share_link(fit.held_out + mean, truth, fold.weights[start:])
        yield KernelExpansion(basis, fit.coefficients, mean, link)


def likelihood_seconds(settings: Settings, shape: ProblemShape, rows: int) -> float:
    rows = min(rows, shape.rows)
    return 25 * (3e-4 + 2 * DOUBLE_FLOP * rows**3 + 2 * kernel_seconds(settings, shape, rows**2))


class LeastSquaresKernelMethod(KernelMethod):
    """The costs of a fit that is exact, in patches or on landmarks."""

    def solves(self, settings: Settings, shape: ProblemShape) -> int:
        """The number of penalties that one fit is for."""
        return 1

    def learning_seconds(self, settings: Settings, shape: ProblemShape) -> float:
        return 0.0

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
        return super().cheaper(settings, shape, seconds)


class KernelRidge(LeastSquaresKernelMethod):
    """Kernel ridge regression; for classes, on their indicators, with calibrated probabilities."""

    name = "kernel_ridge"
    summary = "Smooth targets on tables of numbers, where it often beats trees."
    settings: ClassVar[Mapping[str, Setting]] = {
        "penalty": Range(None, 1e-4, 10, "On the function's squared norm.", log=True, least=1e-12),
        "kernel": KernelChoice(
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
        arrangement = split_for_calibration(settings, data)
        fold = arrangement[0]
        space = learn_space(isotropic_space(settings, fold), fold, settings, data.clock)
        fits = ridge_fits(space, arrangement, penalties, settings, data)
        return kernel_path(penalties, fits, settings, data)

    def leave_one_out(self, settings: Settings, data: FoldData) -> FittedPath | None:
        fold = KernelFold.of(data)
        # Learnt scales, centres and a calibrator would all have seen the row that is left out.
        is_plain = not data.classes and settings["learn"] == "none" and not settings["centres"]
        is_exact = not (landmark_count(settings, data.shape) or patch_size(settings, data.shape))
        if not is_plain or not is_exact or len(fold) < max(len(data.y), 2):
            return None
        space, penalties = isotropic_space(settings, fold), _penalties(settings, data.shape)
        basis, centred = KernelBasis(space, space.place(fold.x)), fold.targets - fold.mean
        # Leaving a row out moves the mean too, which the fit to a column of ones accounts for.
        weights = fold.weights[:, np.newaxis]
        shift = -weights * centred / (weights.sum() - weights)
        targets = np.hstack([centred, np.ones_like(centred)])
        problem = RidgeProblem(space.kernel, basis.centres, targets, fold.weights, len(fold))
        fits = list(problem.exact(penalties))
        scores = [fold.mean + f.held_out[:, :1] + shift * (1 - f.held_out[:, 1:]) for f in fits]
        predictors = [KernelExpansion(basis, f.coefficients[:, :1].copy(), fold.mean) for f in fits]
        return FittedPath(penalties, predictors, np.stack(scores)[:, np.argsort(fold.positions)])

    def solves(self, settings: Settings, shape: ProblemShape) -> int:
        return len(_penalties(settings, shape))

    def learning_seconds(self, settings: Settings, shape: ProblemShape) -> float:
        if settings["learn"] == "likelihood":
            return likelihood_seconds(settings, shape, LIKELIHOOD_ROWS)
        rows = min(shape.rows, GRADIENT_ROWS)
        flops = rows**2 * (rows / 6 + shape.width * shape.outputs) + 10 * shape.width**3
        step = DOUBLE_FLOP * flops + 2 * kernel_seconds(settings, shape, rows**2)
        return 0.0 if settings["learn"] == "none" else GRADIENT_STEPS * step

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


class GaussianProcess(LeastSquaresKernelMethod):
    """The posterior mean of a Gaussian process, whose scales maximise the marginal likelihood."""

    name = "gaussian_process"
    summary = "A smooth target on a small table; it learns which columns matter and tunes itself."
    tasks = ("regression",)
    settings: ClassVar[Mapping[str, Setting]] = {
        "kernel": KernelChoice(
            ("matern32", "manhattan", "laplace", "matern52", "gaussian"),
            "Laplace and manhattan allow kinks; the others are smooth.",
        ),
        "scales": Choice(
            ("per_column", "shared"), "A length scale for each column, or one for all."
        ),
        "numbers": NUMBERS,
        "sample": Range(
            LIKELIHOOD_ROWS,
            300,
            1500,
            "Most rows on which the length scales and the noise are tuned.",
            whole=True,
            least=10,
            most=10_000,
            searched=False,
        ),
        "landmarks": LANDMARKS,
        "patch": PATCH,
        "centres": CENTRES,
    }

    def train(self, settings: Settings, data: FoldData) -> FittedPath:
        fold, per_feature = KernelFold.of(data), settings["scales"] == "per_column"
        space = isotropic_space({**settings, "width": 1.0}, fold)
        space, noise = by_likelihood(space, fold, settings["sample"], data.clock, per_feature)
        (fit,) = ridge_fits(space, (fold, 0, False), [noise], settings, data)
        if not (landmark_count(settings, data.shape) or patch_size(settings, data.shape)):
            # The likeliest variance of the signal, given all else.
            signal = float(np.vdot(fit.coefficients, fold.targets - fold.mean)) / len(fold)
            fit = replace(fit, prior=ProcessPrior(max(signal, 0.0), noise, fold.weights))
        return kernel_path([0.0], [fit], settings, data)

    def learning_seconds(self, settings: Settings, shape: ProblemShape) -> float:
        return likelihood_seconds(settings, shape, settings["sample"])

    def memory(self, settings: Settings, shape: ProblemShape) -> float:
        return super().memory(settings, shape) + 48.0 * min(settings["sample"], shape.rows) ** 2

    def complexity(self, settings: Settings, point: float, shape: ProblemShape) -> float:
        return float((landmark_count(settings, shape) or shape.rows) + shape.width)

    def starts(self, shape: ProblemShape) -> list[Settings]:
        return [{}, {"kernel": "manhattan"}] if shape.width <= 40 else [{}]
