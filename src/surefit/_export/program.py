"""A whole model as operations: from its columns to its named outputs."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

# These register their shapes with `lower`.
from surefit._export import bayes, kernels, networks  # noqa: F401
from surefit._export import graph as g
from surefit._export.columns import read_columns
from surefit._export.graph import Node, lower
from surefit._models.own.predictors import require_plain
from surefit._models.predictors import ErrorScale
from surefit._models.quantiles import Quantiles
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

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns] + [each.name for each in self.outputs]


def lower_runs(runs: Sequence[Run], level: float) -> Program:
    """A run for each target. The outputs are named as `surefit predict` names them."""
    rows, outputs = read_columns(runs[0].columns), []
    for run in runs:
        require_plain(run.all_predictors, "exported")
        name, prefix = (
            ("prediction", "") if len(runs) == 1 else (run.target.name, f"{run.target.name}_")
        )
        predicted = lower(run.predictor, rows)
        if run.decision:
            classes = run.target.classes
            plain = [str(c).lower() if isinstance(c, bool) else c for c in classes]
            names = [f"{prefix}proba_{label}" for label in run.target.written or plain]
            outputs.append(Output(name, lower(run.decision, predicted), labels=classes))
            outputs.append(Output(f"{prefix}probabilities", predicted, columns=names))
        else:
            ends = _interval(run, rows, predicted, level)
            outputs.append(Output(name, predicted))
            if run.quantiles:
                names = [f"{prefix}quantile_{each}" for each in run.quantiles.levels]
                quantiles = _quantiles(run.quantiles, rows, predicted)
                outputs.append(Output(f"{prefix}quantiles", quantiles, columns=names))
            outputs += [Output(f"{prefix}low", ends[0]), Output(f"{prefix}high", ends[1])]
    return Program(runs[0].columns, outputs)


def _quantiles(quantiles: Quantiles, rows: Node, median: Node) -> Node:
    terms = g.join([median, lower(quantiles.members, rows), g.ZEROS + 1])
    sums = g.clip(terms @ quantiles.weights, quantiles.least, quantiles.most)
    middle, lower_ones, upper_ones = np.searchsorted(quantiles.levels, 0.5), [median], [median]
    for place in reversed(range(middle)):
        lower_ones.append(g.clip(sums[place], high=lower_ones[-1]))
    for place in range(middle, sums.width):
        upper_ones.append(g.clip(sums[place], upper_ones[-1]))
    return g.join([*lower_ones[:0:-1], *upper_ones[1:]])


def _interval(run: Run, rows: Node, predicted: Node, level: float) -> Node:
    conformal = run.conformal
    reach = conformal.quantile(level) * np.array([-1, 1])
    if np.isinf(reach).any():
        return g.ZEROS + np.array([conformal.low, conformal.high])
    widths = _widths(run.spread, rows, predicted) if run.spread else 1.0
    return g.clip(predicted + reach * widths, conformal.low, conformal.high)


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
