"""Kernel spaces learnt from the target, on a sample of a fold's rows."""

from dataclasses import replace

import numpy as np

from surefit.arrays import Floats
from surefit.estimators.kernel_machines.relevance import RelevanceSample
from surefit.methods.kernel.fold import KernelFold
from surefit.methods.kernel.spaces import KERNELS, rescaled, width_of
from surefit.methods.settings import Settings
from surefit.methods.training import Clock
from surefit.predictors.kernel_expansion import KernelSpace
from surefit.predictors.radial_kernels import ManhattanKernel, RadialKernel

LIKELIHOOD_ROWS = 800
LIKELIHOOD_STEPS = 25
GRADIENT_ROWS = 2000
GRADIENT_STEPS = 2
MOST_ROTATED_FEATURES = 1000


def learnt(space: KernelSpace, part: KernelFold, settings: Settings, clock: Clock) -> KernelSpace:
    """The space that the setting "learn" makes of this one."""
    if settings["learn"] == "none":
        return space
    if not isinstance(space.kernel, RadialKernel | ManhattanKernel):
        # A kernel of inner products borrows the shape that a kernel of distances learns.
        guide = rescaled(replace(space, kernel=KERNELS["laplace"]), part.x, 1.0)
        shaped = replace(learnt(guide, part, settings, clock), kernel=space.kernel)
        return rescaled(shaped, part.x, width_of(space, part.x))
    if settings["learn"] == "likelihood":
        return by_likelihood(space, part, LIKELIHOOD_ROWS, clock)[0]
    return by_gradients(space, part, settings, clock)


def by_likelihood(
    space: KernelSpace, part: KernelFold, rows: int, clock: Clock, per_feature: bool = True
) -> tuple[KernelSpace, float]:
    """The space, and the ratio of noise to signal, that make a sample of targets likeliest."""
    sample = _sample(space, part, rows)
    stretch, noise = sample.likeliest(LIKELIHOOD_STEPS, per_feature, clock.expired)
    return replace(space, stretch=space.stretch * stretch), noise


def by_gradients(
    space: KernelSpace, part: KernelFold, settings: Settings, clock: Clock
) -> KernelSpace:
    """Stretches the directions, or only the features, along which a first fit changes most."""
    # Rotating would lose the columns that the Manhattan distance runs along.
    rotate = settings["learn"] == "directions" and isinstance(space.kernel, RadialKernel)
    rotate &= part.x.shape[1] <= MOST_ROTATED_FEATURES
    width = width_of(space, part.x)
    for _ in range(GRADIENT_STEPS):
        products = _sample(space, part, GRADIENT_ROWS).gradient_products()
        # Back from the space's coordinates to the features'.
        back = np.diag(space.stretch) if space.stretch.ndim == 1 else space.stretch
        if clock.expired() or not np.trace(products) > 0:
            break
        if rotate:
            values, vectors = np.linalg.eigh(back @ products @ back.T)
            stretch = vectors * _floored(values) ** settings["power"]
        else:
            stretch = _floored(np.diag(products) * np.square(space.stretch)) ** settings["power"]
        space = rescaled(replace(space, stretch=stretch), part.x, width)
    return space


def _floored(squares: Floats) -> Floats:
    # A feature that the sample never varied may still matter in the other rows.
    return np.asarray(np.maximum(squares / squares.max(), 1e-8))


def _sample(space: KernelSpace, part: KernelFold, rows: int) -> RelevanceSample:
    assert isinstance(space.kernel, RadialKernel | ManhattanKernel)
    targets = part.targets[:rows] - part.mean
    return RelevanceSample(space.kernel, space.place(part.x[:rows]), targets, part.weights[:rows])
