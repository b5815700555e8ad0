"""A whole model as operations: from its columns to its named outputs."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

# These register their shapes with `lower`.
from surefit._export import bayes, kernels, networks  # noqa: F401
from surefit._export import graph as g
from surefit._export.columns import read_columns
from surefit._export.graph import Node, lower
from surefit._models.predictors import ErrorScale
from surefit._record.run import Run
from surefit._schema.columns import Column, Label
from surefit.stats._decisions import Decision


@dataclass(frozen=True)
class Output:
    name: str
    node: Node
    # Where given, the node holds a position among these.
    labels: Sequence[Label] = ()
    # SQL's name for each column, where there are several.
    columns: Sequence[str] = ()


@dataclass(frozen=True)
class Program:
    columns: Sequence[Column]
    outputs: Sequence[Output]


def lower_run(run: Run, level: float) -> Program:
    rows = read_columns(run.columns)
    predicted = lower(run.predictor, rows)
    if run.decision:
        classes = run.target.classes
        decided = Output("prediction", lower(run.decision, predicted), labels=classes)
        names = [f"proba_{str(c).lower() if isinstance(c, bool) else c}" for c in classes]
        return Program(run.columns, [decided, Output("probabilities", predicted, columns=names)])
    widths = _widths(run.spread, rows, predicted) if run.spread else g.ZEROS + 1
    conformal = run.conformal
    # No width reaches the square root of this, so an unlimited interval overflows nowhere.
    reach = min(conformal.quantile(level), 1e150) * np.array([-1, 1])
    ends = g.clip(predicted + reach * widths, conformal.low, conformal.high)
    outputs = {"prediction": predicted, "low": ends[0], "high": ends[1]}
    return Program(run.columns, [Output(name, node) for name, node in outputs.items()])


@lower.register
def _decision(decision: Decision, chances: Node) -> Node:
    if decision.threshold is not None:
        positive = decision.positive
        return g.where(chances[positive] >= decision.threshold, positive, 1 - positive)
    losses = -1 * chances if decision.costs is None else chances @ decision.costs
    return g.smallest(losses, 1) @ np.arange(chances.width)[:, np.newaxis]


def _widths(scale: ErrorScale, rows: Node, predicted: Node) -> Node:
    size = g.ZEROS + 1
    if scale.power:
        size = g.exp(scale.power * g.log(g.clip(predicted, 0) + scale.shift))
    if scale.predictor is not None:
        errors = lower(scale.predictor, g.join([rows[scale.columns], predicted]))
        size = size * g.clip(errors, scale.least)
    if scale.sides is None:
        return size
    knots, *reaches = scale.sides.T
    return size * g.interpolate(predicted[[0, 0]], [(knots, reach) for reach in reaches])
