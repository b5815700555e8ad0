"""Networks, as operations."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from surefit._export import graph as g
from surefit._export.graph import Node, lower
from surefit._models.neural.predictors import (
    MOST_BRIGHT,
    Activation,
    ConvNetwork,
    Network,
    OutputHead,
    PeriodicEmbedding,
    PiecewiseLinearEncoding,
)


@lower.register
def _ramps(ramps: PiecewiseLinearEncoding, x: Node) -> Node:
    return g.join([x, g.clip((x[ramps.sources] - ramps.centers) * ramps.slopes, -1, 1)])


@lower.register
def _curves(curves: PeriodicEmbedding, x: Node) -> Node:
    waves, count, features = curves.speeds.shape
    if not features:
        return x
    scores = lower(curves.ranks, x[curves.features])[np.tile(np.arange(features), waves * count)]
    heights = g.sin(scores * curves.speeds + curves.phases) * curves.heights
    return g.join([x, g.sum_runs(heights, count * features)])


@lower.register
def _network(network: Network, x: Node) -> Node:
    """The members' units lie side by side."""
    for extension in filter(None, (network.ramps, network.curves)):
        x = lower(extension, x)
    first, *others = network.layers
    members, units = len(network.heads), first.shape[1]
    sums = (x @ first[:-1] + first[-1])[np.tile(np.arange(units), members)] * network.adapters
    hidden = _activate(sums, network.activation)
    for layer in others:
        hidden = _activate(hidden @ layer[:-1] + np.tile(layer[-1], members), network.activation)
    scores = hidden @ network.heads[:, :-1] + network.heads[:, -1]
    return _finish(network.outputs, scores, members)


@lower.register
def _convnet(network: ConvNetwork, x: Node) -> Node:
    """Patches and pools are picked out by their places in the flattened maps."""
    maps = g.fill(g.clip((x - network.center) / network.scale, -MOST_BRIGHT, MOST_BRIGHT), 0)
    height, width, _ = network.shape
    for depth, kernel in enumerate(network.kernels, 1):
        places = np.arange(maps.width).reshape(height, width, -1)
        padded = np.pad(places, ((1, 1), (1, 1), (0, 0)), constant_values=maps.width)
        patches = sliding_window_view(padded, (3, 3), (0, 1)).transpose(0, 1, 3, 4, 2)
        maps = g.join([maps, g.ZEROS])[patches] @ kernel[:-1]
        if depth < len(network.kernels):
            places = np.arange(maps.width).reshape(height, width, -1)
            pools = sliding_window_view(places, (2, 2), (0, 1))[::2, ::2]
            maps, height, width = g.row_max(maps[pools], 4)[::4], height // 2, width // 2
        maps = g.clip(maps + np.tile(kernel[-1], height * width), 0)
    return _finish(network.outputs, maps @ network.head[:-1] + network.head[-1], 1)


def _activate(sums: Node, activation: Activation) -> Node:
    if activation == "relu":
        return g.clip(sums, 0)
    return sums / (1 + g.exp(g.clip(-1 * sums, high=80)))


def _finish(head: OutputHead, scores: Node, members: int) -> Node:
    if head.limits is not None:
        return g.clip(head.center + head.scale / members * g.sum_runs(scores, 1), *head.limits)
    if scores.width == members:
        scores = scores[np.repeat(np.arange(members), 2)] * np.tile([0, 1], members)
    classes = scores.width // members
    shares = g.exp(scores - g.row_max(scores, classes))
    return g.sum_runs(shares / g.row_sum(shares, classes), classes) / members
