"""A linear model in every node of a tree, each drawn towards its parent's."""

import dataclasses

import numpy as np

from surefit._models.base import FoldData
from surefit._models.predictors import TINY, probabilities
from surefit._models.trees.predictors import LeafModels, Tree, dense_columns
from surefit._models.trees.solvers.pruning import layers
from surefit._utils.arrays import Floats, Ints, Values
from surefit._utils.privacy import rounded_outwards

MOST_FEATURES = 30
# How many rows' worth of evidence a parent's model counts for, against a node's own rows.
PULL = 3.0


def with_leaf_models(tree: Tree, data: FoldData) -> tuple[Tree, Floats, float]:
    """The tree with linear models; each node's loss under its own; and a constant's total loss.

    The loss is the squared error or the log loss.
    """
    models, spread = _inputs(tree, data)
    design = np.column_stack([np.ones(len(data.y)), models.inputs(data.x) / spread])
    weight = np.ones(len(data.y)) if data.weight is None else data.weight
    constant, constant_loss = _constant(data, weight)
    fit = _logistic if data.classes else _least_squares

    children = tree.splits.children
    coefficients = np.zeros((len(tree.values), design.shape[1], len(constant)))
    coefficients[0, 0] = constant
    losses = np.zeros(len(tree.values))
    for node, rows in enumerate(_rows_by_node(tree, data)):
        coefficients[node], losses[node] = fit(
            design[rows], data.y[rows], weight[rows], coefficients[node]
        )
        if node < len(children):
            coefficients[children[node]] = coefficients[node]
    models = dataclasses.replace(models, slopes=coefficients[:, 1:] / spread[:, np.newaxis])
    fitted = dataclasses.replace(tree, values=coefficients[:, 0].copy(), linear=models)
    return fitted, losses, constant_loss


def _inputs(tree: Tree, data: FoldData) -> tuple[LeafModels, Floats]:
    """The numbers that vary; where they are too many, those that the tree splits on most."""
    x = dense_columns(data.x, tree.features)
    usable = np.flatnonzero(np.fmax.reduce(x, axis=0) > np.fmin.reduce(x, axis=0))
    usable = usable[[data.features[i].kind != "category" for i in tree.features[usable]]]
    use = np.bincount(tree.splits.features, tree.rows[: tree.splits.count], tree.splits.width)
    best = np.sort(usable[np.argsort(-use[usable], kind="stable")[:MOST_FEATURES]])
    features, chosen = tree.features[best], x[:, best].astype(float)
    limits = rounded_outwards(np.nanmin(chosen, axis=0), np.nanmax(chosen, axis=0))
    models = LeafModels(features, np.nanmean(chosen, axis=0), *limits, np.zeros((0, 0, 0)))
    return models, np.maximum(np.nanstd(chosen, axis=0), 1e-150)


def _constant(data: FoldData, weight: Floats) -> tuple[Floats, float]:
    if not data.classes:
        mean = np.average(data.y, weights=weight)
        return np.array([mean]), float(weight @ (data.y - mean) ** 2)
    totals = np.bincount(data.y, weight, data.classes)
    logs = np.log(np.maximum(totals / totals.sum(), TINY))
    return (logs[1:] - logs[0] if data.classes == 2 else logs), float(-totals @ logs)


def _rows_by_node(tree: Tree, data: FoldData) -> list[Ints]:
    children, reached = tree.splits.children, tree.deepest_nodes(data.x)
    order = np.argsort(reached, kind="stable")
    rows: list[Ints] = np.split(
        order, np.searchsorted(reached[order], np.arange(1, len(tree.values)))
    )
    for nodes in reversed(list(layers(children))):
        for split in nodes[nodes < len(children)]:
            rows[split] = np.concatenate([rows[child] for child in children[split]])
    return rows


def _least_squares(x: Floats, y: Values, weight: Floats, start: Floats) -> tuple[Floats, float]:
    residuals = y - x @ start[:, 0]
    weighted = x.T * weight
    step = np.linalg.solve(weighted @ x + PULL * np.eye(len(start)), weighted @ residuals)
    return start + step[:, np.newaxis], float(weight @ (residuals - x @ step) ** 2)


def _logistic(x: Floats, y: Values, weight: Floats, start: Floats) -> tuple[Floats, float]:
    from scipy.optimize import minimize

    def loss_and_gradient(step: Floats) -> tuple[float, Floats]:
        chances = probabilities(x @ (start + step.reshape(start.shape)))
        loss = -weight @ np.log(np.maximum(chances[np.arange(len(y)), y], 1e-300))
        chances[np.arange(len(y)), y] -= 1
        gradient = x.T @ (weight[:, np.newaxis] * chances[:, -start.shape[1] :])
        return float(loss + PULL / 2 * step @ step), gradient.ravel() + PULL * step

    options = {"maxiter": 40, "ftol": 1e-5}
    found = minimize(
        loss_and_gradient, np.zeros(start.size), method="L-BFGS-B", jac=True, options=options
    )
    return start + found.x.reshape(start.shape), float(found.fun - PULL / 2 * found.x @ found.x)
