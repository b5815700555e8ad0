"""Convex losses of scores, with the derivatives that Newton's method needs."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from surefit.arrays import Floats, Ints

# The width over which the corner of a hinge is rounded.
CORNER = 0.25


@dataclass(frozen=True)
class LossExpansion:
    """A loss around some scores, row by row."""

    losses: Floats
    slopes: Floats
    # From a change in the scores to the change in the slopes.
    curve: Callable[[Floats], Floats]
    # The second derivative in each score alone.
    curvatures: Floats


Loss = Callable[[Floats], LossExpansion]


def indicators(y: Ints, classes: int) -> Floats:
    """A 0/1 column per class; with two classes, only the second's."""
    return np.asarray(y[:, np.newaxis] == np.arange(int(classes == 2), classes), np.float64)


def log_loss(targets: Floats) -> Loss:
    """For `indicators`. One score is a log-odds; several are logits."""

    def expand(scores: Floats) -> LossExpansion:
        top = scores.max(axis=1, keepdims=True)
        rest: Floats | float = 0.0
        if targets.shape[1] == 1:
            top = np.maximum(top, 0)
            rest = np.exp(-top)
        chances = np.exp(scores - top)
        total = chances.sum(axis=1, keepdims=True) + rest
        chances /= total
        return LossExpansion(
            (np.log(total) + top)[:, 0] - (targets * scores).sum(axis=1),
            chances - targets,
            lambda step: chances * (step - (chances * step).sum(axis=1, keepdims=True)),
            chances * (1 - chances),
        )

    return expand


def rounded_hinge(targets: Floats) -> Loss:
    """For `indicators`: each class against the rest."""
    signs = 2 * targets - 1
    return lambda scores: _ramp(1 - signs * scores, -signs)


def rounded_tube(targets: Floats, epsilon: float) -> Loss:
    """The absolute error beyond `epsilon`."""

    def expand(scores: Floats) -> LossExpansion:
        errors = scores - targets
        return _ramp(np.abs(errors) - epsilon, np.sign(errors))

    return expand


def _ramp(excess: Floats, direction: Floats) -> LossExpansion:
    bent = np.clip(excess, 0, CORNER)
    losses = bent * (excess - bent / 2) / CORNER
    curvatures = ((excess > 0) & (excess < CORNER)) / CORNER
    slopes = direction * bent / CORNER
    return LossExpansion(losses.sum(axis=1), slopes, lambda step: curvatures * step, curvatures)
