"""A network learns more in its last layer. The features that its other layers make stay."""

import dataclasses

import numpy as np

from surefit._models.lesson import Lesson
from surefit._models.linear.predictors import Linear, Link
from surefit._models.linear.updating import update_linear
from surefit._models.neural.predictors import Network, OutputHead

METHODS = ("mlp", "deep")


def update_network(network: Network, lesson: Lesson) -> Network:
    outputs, heads = network.outputs, []
    link: Link = "identity" if outputs.limits else "probabilities"
    if outputs.limits:
        lesson = dataclasses.replace(lesson, y=(lesson.y - outputs.center) / outputs.scale)
    for member, head in enumerate(network.heads):
        hidden = lesson.through(_body(network, member).predict)
        moved = update_linear(Linear(head[:-1], head[-1], link), hidden)
        heads.append(np.vstack([moved.weights, moved.intercept]))
    return dataclasses.replace(network, heads=np.array(heads, network.heads.dtype))


def _body(network: Network, member: int) -> Network:
    """The network whose outputs are what one member's head takes in."""
    units = network.adapters.shape[2]
    return dataclasses.replace(
        network,
        adapters=network.adapters[member : member + 1],
        heads=np.eye(units + 1, units)[np.newaxis],
        outputs=OutputHead((-np.inf, np.inf)),
    )
