"""Networks of format 1."""

import numpy as np

from surefit._models.neural.predictors import (
    Activation,
    Network,
    OutputHead,
    PiecewiseLinearEncoding,
)
from surefit._storage.codec import migration
from surefit._utils.arrays import Floats


@migration("network")
def single_network(
    ramps: PiecewiseLinearEncoding,
    layers: tuple[Floats, ...],
    activation: Activation,
    limits: tuple[float, float] | None,
    center: float,
    scale: float,
) -> Network:
    """One member, whose head was the last of its layers."""
    hidden, head = layers[:-1], layers[-1]
    adapters = np.ones((1, 1, len(head) - 1), np.float32)
    outputs = OutputHead(limits, center, scale)
    return Network(None, hidden, adapters, head[np.newaxis], outputs, ramps, activation)
