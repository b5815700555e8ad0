"""The rules of a model that is one tree."""

import dataclasses
from collections.abc import Sequence

import numpy as np

from surefit._features.base import Feature
from surefit._models.predictors import Clip, Pipeline, Reweigh, unchained
from surefit._models.trees.predictors import Tree
from surefit._models.trees.rules import Node, nodes, outline
from surefit._record.run import Run
from surefit._utils.arrays import Floats


def tree_nodes(run: Run) -> list[Node] | None:
    """The nodes with what the model itself predicts there; None unless the model is one tree."""
    inner, after = unchained(run.predictor)
    if not (isinstance(inner, Pipeline) and isinstance(inner.core, Tree)):
        return None
    features: Sequence[Feature] = inner.transform.features
    classes = run.target.classes
    for step in after:
        if isinstance(step, Reweigh) and len(step.present) < len(classes):
            classes = tuple(classes[code] for code in step.present)
    found = nodes(inner.core, features, run.columns, classes, run.framing.positive)
    if inner.core.linear is not None:
        is_rescaled = not all(isinstance(step, Clip) for step in after)
        suffix = ", before the model's final rescaling" if is_rescaled else ""
        return [dataclasses.replace(node, prediction=node.prediction + suffix) for node in found]
    # Calibration, priors and the threshold all act after the tree, and belong in its rules.
    outputs: Floats = np.array([node.outputs for node in found])
    for step in after:
        outputs = step.predict(outputs)
    return [
        dataclasses.replace(node, prediction=words, outputs=tuple(row.tolist()))
        for node, words, row in zip(found, _prediction_texts(run, outputs), outputs, strict=True)
    ]


def tree_rules(run: Run) -> str | None:
    found = tree_nodes(run)
    return outline(found) if found else None


def _prediction_texts(run: Run, outputs: Floats) -> list[str]:
    if run.decision is None:
        return [f"{value:.6g}" for value in outputs[:, 0]]
    decided = zip(run.decision.decide(outputs), outputs, strict=True)
    return [f'"{run.target.classes[code]}" ({row[code]:.0%})' for code, row in decided]
