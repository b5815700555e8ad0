"""One decision tree. It is grown once and then pruned at every penalty per leaf."""

import dataclasses
import math
from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np

from surefit.arrays import Floats, Ints
from surefit.errors import SurefitError
from surefit.features.recipe import Recipe
from surefit.methods.base import Method
from surefit.methods.settings import Choice, Range, Setting, Settings
from surefit.methods.shape import ProblemShape
from surefit.methods.training import FittedPath, FoldData
from surefit.methods.trees.capacity import vc_dimension
from surefit.methods.trees.export import node_order
from surefit.methods.trees.growing import (
    CRITERION,
    DEPTH,
    NodeValues,
    fit_tree,
    library_settings,
    sorted_width,
    standard_target,
)
from surefit.methods.trees.leaf_models import MOST_FEATURES, with_leaf_models
from surefit.methods.trees.levels import level_scores
from surefit.methods.trees.pruning import pruning_stages, staged_outputs
from surefit.predictors.splits import Splits, single_precision
from surefit.predictors.tree import Tree, split_inputs

PENALTIES = 40
MOST_LINEAR_LEAVES = 48
MOST_WORDS = 400


class DecisionTree(Method):
    name = "tree"
    summary = "Rules that a person can read and apply, at some cost in accuracy."
    settings: ClassVar[Mapping[str, Setting]] = {
        "penalty": Range(
            None, 1e-5, 0.3, "Price of a leaf, as a share of the loss with no split.", log=True
        ),
        "criterion": CRITERION,
        "min_leaf": Range(None, 1, 50, "Fewest rows in a leaf.", log=True, whole=True, least=1),
        "depth": DEPTH,
        "leaves": Choice(("constant", "linear"), "What each leaf predicts with."),
        "smoothing": Range(
            1.0, 0.1, 4, "Rows' worth of even votes in each leaf.", log=True, searched=False
        ),
    }
    path_setting = "penalty"
    obeys_monotone = True
    bounds_vc_dimension = True

    def recipe(self, settings: Settings, shape: ProblemShape) -> Recipe:
        # Rules about words can be read; rules about topics cannot.
        return Recipe(numbers="raw", categories="native", text="counts")

    def train(self, settings: Settings, data: FoldData) -> FittedPath:
        is_linear = settings["leaves"] == "linear"
        if is_linear and data.monotone is not None and data.monotone.any():
            raise SurefitError('Linear leaves cannot obey monotone. Use "leaves": "constant".')
        tree, losses = _grow(settings, data)
        whole_loss = losses[0]
        if is_linear:
            tree, losses, whole_loss = with_leaf_models(tree, data)
        penalties = _penalties(settings, data.shape)
        if data.last_point is not None:
            penalties = penalties[: data.last_point + 1]
        stages = pruning_stages(tree.splits.children, losses, whole_loss * penalties)
        tree = dataclasses.replace(tree, stages=stages, stage=len(penalties) - 1).compact()
        pruned = [dataclasses.replace(tree, stage=stage) for stage in range(len(penalties))]
        return FittedPath(
            penalties.tolist(),
            pruned,
            staged_outputs(tree, data.x_valid, len(pruned)),
            vc_dimensions=_vc_dimensions(pruned, data) if data.classes == 2 else None,
        )

    def seconds(self, settings: Settings, shape: ProblemShape) -> float:
        levels = min(settings["depth"] or math.inf, math.log2(shape.rows + 1))
        growing = 0.005 + 3e-8 * shape.rows * levels * sorted_width(shape)
        if settings["leaves"] == "constant":
            return float(growing)
        visits = shape.rows * 8 * (10 + min(shape.width, MOST_FEATURES)) * shape.outputs
        return float(growing + (0.1 + 5e-8 * visits if shape.classes else 0.01 + 1e-8 * visits))

    def memory(self, settings: Settings, shape: ProblemShape) -> float:
        return shape.rows * (24.0 * shape.width + 300 + 8 * PENALTIES * shape.outputs)

    def complexity(self, settings: Settings, point: float, shape: ProblemShape) -> float:
        # A leaf must save its price, and the savings of a tree's splits fall off about as 1/k².
        leaves = min(
            max(1.0, 0.7 / math.sqrt(max(point, 1e-12))),
            max(1.0, shape.rows / _min_leaf(settings, shape)),
            2.0 ** min(settings["depth"] or 60, 60),
        )
        terms = 1 + min(shape.width, MOST_FEATURES) * (settings["leaves"] == "linear")
        return float(leaves * (1 + terms * shape.outputs) - 1)

    def suits(self, shape: ProblemShape) -> bool:
        return shape.rows * shape.width <= 5e6

    def cheaper(self, settings: Settings, shape: ProblemShape, seconds: float) -> Settings:
        share = seconds / self.seconds(settings, shape)
        levels = min(settings["depth"] or math.inf, math.log2(shape.rows + 1))
        return {} if share >= 1 else {"depth": int(min(levels, max(3, levels * share)))}


def _penalties(settings: Settings, shape: ProblemShape) -> Floats:
    if settings["penalty"]:
        return np.array(sorted(set(settings["penalty"]), reverse=True), dtype=float)
    # From a tree with no split, to one whose last splits each save a small part of one row's loss.
    grid = np.geomspace(0.3, min(0.01, 0.05 / shape.rows), PENALTIES - 1)
    return np.array([1.0, *(float(f"{penalty:.3g}") for penalty in grid)])


def _min_leaf(settings: Settings, shape: ProblemShape) -> int:
    if settings["min_leaf"]:
        return int(settings["min_leaf"])
    if settings["leaves"] == "linear":
        return 20
    return max(min(5, shape.rows // 50), 1, shape.rows // 20_000)


def _plain_features(data: FoldData) -> Ints:
    """Those that are cut as they stand: all but categories and the rarer words."""
    kinds = np.array([feature.kind for feature in data.features])
    words = np.flatnonzero(kinds == "count")
    rows_with = np.asarray((data.x[:, words] != 0).sum(axis=0)).ravel()
    commonest = words[np.argsort(-rows_with, kind="stable")[:MOST_WORDS]]
    return np.union1d(np.flatnonzero((kinds != "count") & (kinds != "category")), commonest)


def _grow(settings: Settings, data: FoldData) -> tuple[Tree, Floats]:
    """The whole tree, and each node's total impurity."""
    features, recoded = _plain_features(data), level_scores(data)
    if not len(features) and not recoded:
        # Nothing is of any use, but the library needs a column to grow a tree with no split.
        features = np.zeros(1, dtype=np.intp)
    x = single_precision(split_inputs(data.x, features, recoded))
    y, center, scale = standard_target(data)
    options = library_settings(settings, data) | {
        "min_samples_leaf": _min_leaf(settings, data.shape),
        "max_leaf_nodes": MOST_LINEAR_LEAVES if settings["leaves"] == "linear" else None,
        "random_state": data.seed % 2**32,
    }
    if data.monotone is not None:
        options["monotonic_cst"] = [*data.monotone[features], *[0] * len(recoded)]
    fitted = fit_tree(x, y, data.weight, options).tree_

    order, children = node_order(fitted)
    inner = order[: len(children)]
    splits = Splits.build(
        x.shape[1],
        np.zeros(1, dtype=int),
        fitted.feature[inner],
        fitted.threshold[inner],
        fitted.missing_go_to_left[inner].astype(bool),
        children,
    )
    if data.classes:
        values = _shares(fitted, settings, data)
    else:
        values = center + scale * NodeValues(y, data).of(fitted)
    rows, stages = fitted.n_node_samples[order].astype(np.int32), np.zeros(len(inner), np.int32)
    tree = Tree(splits, values[order], rows, stages, 0, bool(data.classes), features, recoded)
    return tree, np.maximum(fitted.impurity * fitted.weighted_n_node_samples, 0)[order]


def _shares(fitted: Any, settings: Settings, data: FoldData) -> Floats:
    rows = fitted.n_node_samples[:, np.newaxis]
    if data.monotone is not None:
        # Drawing small leaves further than large ones could reverse their order.
        rows = np.full_like(rows, 100)
    even = settings["smoothing"]
    shares: Floats = (rows * fitted.value[:, 0] + even / data.classes) / (rows + even)
    return shares


def _vc_dimensions(pruned: list[Tree], data: FoldData) -> list[float]:
    linear = pruned[0].linear
    terms = 0 if linear is None else sum(f.kind != "category" for f in data.features)
    counts = [tree.leaf_count for tree in pruned]
    bounds = {leaves: vc_dimension(leaves, data.features, terms) for leaves in set(counts)}
    return [float(bounds[leaves]) for leaves in counts]


METHOD = DecisionTree()
