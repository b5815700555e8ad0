"""AdamW and Muon in NumPy, with a running average of the weights."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from surefit._models.neural.solvers.base import MOMENTUM, SQUARES_MOMENTUM, orthogonalise
from surefit._utils.arrays import Floats

# The average reaches back over about this share of the steps so far.
AVERAGED_SHARE = 0.1


@dataclass(frozen=True)
class Parameter:
    """An array to learn, with its peak learning rate and its weight decay."""

    start: Floats
    rate: float
    decay: float = 0.0
    # Whether it is a matrix (inputs, outputs) that Muon trains, and not AdamW.
    muon: bool = False


class Optimiser:
    """Fill `gradients`, then call `step`. The arrays are views of one, which is quicker."""

    def __init__(self, parameters: Mapping[str, Parameter]) -> None:
        self._parameters, self.steps = parameters, 0
        ends = np.cumsum([each.start.size for each in parameters.values()])
        self._state = np.zeros((6, ends[-1]), np.float32)
        self._state[[0, 1]] = np.concatenate([each.start.ravel() for each in parameters.values()])
        self.weights, self.average, self.gradients, self._changes, self._means = (
            {
                name: part.reshape(parameters[name].start.shape)
                for name, part in zip(parameters, np.split(flat, ends[:-1]), strict=True)
            }
            for flat in self._state[:5]
        )

    def step(self, share: float) -> None:
        """At this share of each peak rate."""
        weights, average, gradient, scratch, mean, squares = self._state
        self.steps += 1
        np.subtract(gradient, mean, out=scratch)
        scratch *= 1 - MOMENTUM
        mean += scratch
        np.square(gradient, out=scratch)
        scratch -= squares
        scratch *= 1 - SQUARES_MOMENTUM
        squares += scratch
        np.sqrt(squares, out=scratch)
        scratch += 1e-8
        np.divide(mean, scratch, out=scratch)
        unbiasing = (1 - SQUARES_MOMENTUM**self.steps) ** 0.5 / (1 - MOMENTUM**self.steps)
        for name, parameter in self._parameters.items():
            rate, change = share * parameter.rate, self._changes[name]
            if parameter.muon:
                ahead = MOMENTUM * self._means[name] + (1 - MOMENTUM) * self.gradients[name]
                widening = max(1.0, ahead.shape[1] / len(ahead)) ** 0.5
                np.multiply(orthogonalise(ahead), rate * widening, out=change)
            else:
                change *= rate * unbiasing
            if parameter.decay:
                self.weights[name] *= 1 - rate * parameter.decay
        weights -= scratch
        np.subtract(weights, average, out=scratch)
        scratch *= 1 / (1 + AVERAGED_SHARE * self.steps)
        average += scratch
        if self.steps % 64 == 0:
            # The moments of a unit that never fires decay into denormal numbers, which are slow.
            self._state[4:][np.abs(self._state[4:]) < 1e-24] = 0
