"""The tree and the forests: what to try, and how to train it."""

import dataclasses
import math
from abc import abstractmethod
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any, ClassVar

import numpy as np

from surefit._features.base import Recipe
from surefit._models.base import (
    Choice,
    FittedPath,
    FoldData,
    Method,
    ProblemShape,
    Range,
    Setting,
    Settings,
)
from surefit._models.trees.predictors import Forest, Tree, split_inputs
from surefit._models.trees.solvers.growing import (
    CRITERION,
    DEPTH,
    GrownTree,
    NodeValues,
    fit_tree,
    grown,
    joined,
    library_settings,
    node_order,
    sorted_width,
    standard_target,
)
from surefit._models.trees.solvers.leaf_models import MOST_FEATURES, with_leaf_models
from surefit._models.trees.solvers.levels import level_scores
from surefit._models.trees.solvers.pruning import pruning_stages, staged_outputs, vc_dimension
from surefit._models.trees.splits import Splits
from surefit._utils.arrays import Floats, Ints, single_precision
from surefit._utils.errors import SurefitError

PENALTIES = 40
MOST_LINEAR_LEAVES = 48
MOST_WORDS = 400
SETTINGS: dict[str, Setting] = {
    "trees": Range(
        None, 50, 500, "Trees to average.", log=True, whole=True, least=1, searched=False
    ),
    "min_leaf": Range(None, 1, 30, "Fewest rows in a leaf.", log=True, whole=True, least=1),
    "row_share": Range(1.0, 0.4, 1, "Share of the rows drawn for each tree.", least=1e-6, most=1),
    "criterion": CRITERION,
    "depth": DEPTH,
}
FEATURES = Range(None, 0.1, 1, "Share of the features tried at each split.", log=True, most=1)
# Trees' worth of votes that are spread evenly over the classes, so that none has probability 0.
EVEN_VOTES = 0.25
FEWEST_TREES = 24
# In average rows. A row of tiny weight, alone in a leaf, would get as full a vote as any other.
LEAST_LEAF_WEIGHT = 0.3
# More leaves in a tree than about this add to the model file but hardly to its accuracy.
MOST_LEAVES = 8_000


class DecisionTree(Method):
    """One decision tree. It is grown once and then pruned at every penalty per leaf."""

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
        # The rules count rows, and a leaf must rest on `min_leaf` real ones.
        data = data.without_copies()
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


class AveragedTrees(Method):
    """Averages of randomised trees: what bagging, random forests and extra trees share."""

    settings: ClassVar[Mapping[str, Setting]] = {**SETTINGS, "column_share": FEATURES}
    obeys_monotone = True
    anytime = True
    varies_by_seed = True
    # Whether cuts are drawn at random, from rows drawn without replacement.
    random_cuts: ClassVar[bool] = False

    @abstractmethod
    def usual_features(self, shape: ProblemShape) -> float:
        """The share of features tried at each split, unless the settings give one."""

    def recipe(self, settings: Settings, shape: ProblemShape) -> Recipe:
        # A split on one level of many does little, so those are ranked by the target instead.
        many_levels = shape.most_levels > 8
        return Recipe(
            numbers="raw", categories="target" if many_levels else "onehot", single_precision=True
        )

    def train(self, settings: Settings, data: FoldData) -> FittedPath:
        x = np.asfortranarray(single_precision(data.x))
        y, center, scale = standard_target(data)
        values = NodeValues(y, data)
        # Leaves' quantiles need not keep the order of their means.
        level = data.shape.loss.level if data.monotone is None else None
        has_missing = bool(np.isnan(x).any())
        shared: dict[str, Any] = library_settings(settings, data) | {
            "splitter": "random" if self.random_cuts else "best",
            "max_features": max(1, round(self._features(settings, data.shape) * x.shape[1])),
            "min_samples_leaf": _forest_min_leaf(settings, data.shape),
        }

        def grow(number: int) -> GrownTree:
            rng = np.random.default_rng([data.seed, number])
            weight = self._draw(settings["row_share"], data, rng)
            seeded = shared | {"random_state": int(rng.integers(2**31))}
            if data.weight is not None and weight is not None:
                least = LEAST_LEAF_WEIGHT * shared["min_samples_leaf"] / weight.sum()
                seeded["min_weight_fraction_leaf"] = min(0.5, least)
            tree = fit_tree(x, y, weight, seeded, has_missing=has_missing).tree_
            outputs = (
                values.of(tree) if level is None else values.quantiles(tree, x, y, weight, level)
            )
            return grown(tree, outputs.astype(np.float32))

        planned = _trees(settings, data.shape)
        trees = _grow_while_time_lasts(grow, planned, data)
        count, parts = len(trees), joined(trees, x.shape[1])
        if data.classes:
            even = np.full(data.classes, EVEN_VOTES / data.classes)
            forest = Forest(*parts, count, even, 1.0, "shares")
        else:
            forest = Forest(*parts, count, np.array([center]), scale / count, "identity")
        predictions = forest.predict(data.x_valid)[np.newaxis]
        return FittedPath([0.0], [forest], predictions, cut_short=count < planned)

    def seconds(self, settings: Settings, shape: ProblemShape) -> float:
        return _trees(settings, shape) * self._tree_seconds(settings, shape)

    def memory(self, settings: Settings, shape: ProblemShape) -> float:
        per_leaf = 70 + 6 * shape.classes
        leaves = _trees(settings, shape) * _leaves(settings, shape)
        return shape.rows * (12.0 * shape.width + 100) + per_leaf * leaves

    def complexity(self, settings: Settings, point: float, shape: ProblemShape) -> float:
        return _trees(settings, shape) * _leaves(settings, shape) * (1 + shape.outputs)

    def suits(self, shape: ProblemShape) -> bool:
        return shape.rows * shape.width <= 5e7

    def starts(self, shape: ProblemShape) -> list[Settings]:
        if shape.classes:
            return [{}, {"criterion": "entropy", "column_share": 0.5, "min_leaf": 3}]
        return [{}, {"column_share": 0.33, "min_leaf": 3}]

    def cheaper(self, settings: Settings, shape: ProblemShape, seconds: float) -> Settings:
        affordable = seconds / self._tree_seconds(settings, shape)
        planned = _trees(settings, shape)
        if affordable >= planned:
            return {}
        if affordable >= FEWEST_TREES:
            return {"trees": int(affordable)}
        # Many trees on few rows each do better than a handful on all of them.
        trees = min(FEWEST_TREES, planned)
        sample = max(settings["row_share"] * affordable / trees, min(1.0, 500 / shape.rows))
        return {"trees": trees, "row_share": min(settings["row_share"], float(f"{sample:.2g}"))}

    def _features(self, settings: Settings, shape: ProblemShape) -> float:
        given = settings.get("column_share")
        return self.usual_features(shape) if given is None else float(given)

    def _draw(self, share: float, data: FoldData, rng: np.random.Generator) -> Floats | None:
        """Row weights for one tree."""
        if self.random_cuts and share == 1:
            return data.weight
        rows = len(data.y)
        # Drawing from rows of weight 0 could leave a tree with nothing to learn from.
        eligible = np.arange(rows) if data.weight is None else np.flatnonzero(data.weight)
        size = max(1, round(share * len(eligible)))
        drawn = np.bincount(rng.choice(eligible, size, not self.random_cuts), minlength=rows)
        return drawn.astype(float) if data.weight is None else drawn * data.weight

    def _tree_seconds(self, settings: Settings, shape: ProblemShape) -> float:
        rows = max(2.0, shape.rows * settings["row_share"] * (1 if self.random_cuts else 0.63))
        levels = min(settings["depth"] or math.inf, math.log2(1 + _leaves(settings, shape)) + 2)
        tried = max(1.0, 1.4 * self._features(settings, shape) * sorted_width(shape))
        per_visit = 7e-9 if self.random_cuts else 2.5e-8
        return 6e-4 + 3e-8 * shape.rows + rows * levels * (2e-8 + tried * per_visit)


def _grow_while_time_lasts(
    grow: Callable[[int], GrownTree], planned: int, data: FoldData
) -> list[GrownTree]:
    def unless_late(number: int) -> GrownTree | None:
        return None if number and data.clock.expired() else grow(number)

    if data.threads == 1:
        return [tree for tree in map(unless_late, range(planned)) if tree]
    with ThreadPoolExecutor(data.threads) as pool:
        return [tree for tree in pool.map(unless_late, range(planned)) if tree]


def _trees(settings: Settings, shape: ProblemShape) -> int:
    return int(settings["trees"] or (200 if shape.rows < 5_000 else 100))


def _forest_min_leaf(settings: Settings, shape: ProblemShape) -> int:
    rows = shape.rows * settings["row_share"]
    # Rows with the same levels often differ in class, and pure leaves are then overconfident.
    least = 3 if shape.task == "binary" and 2 * shape.categories >= shape.columns else 1
    if (level := shape.loss.level) not in (None, 0.5):
        # A leaf needs about one row beyond its quantile.
        least = min(round(0.5 / min(level, 1 - level)), 25)
    return int(
        settings["min_leaf"] or max(least, math.ceil(rows * _leaves_per_row(shape) / MOST_LEAVES))
    )


def _leaves_per_row(shape: ProblemShape) -> float:
    """Roughly, in a full tree. A classification's leaves stop splitting once they are pure."""
    return 0.25 if shape.classes else 0.7


def _leaves(settings: Settings, shape: ProblemShape) -> float:
    rows = shape.rows * settings["row_share"] * _leaves_per_row(shape)
    full = min(
        rows, shape.rows * settings["row_share"] / (2 * _forest_min_leaf(settings, shape) - 1)
    )
    return float(max(1.0, min(full, 2.0 ** min(settings["depth"] or 60, 60))))


class Bagging(AveragedTrees):
    """Bagging: the average of full trees, each grown on a bootstrap sample."""

    name = "bagging"
    summary = "A steadier version of one tree, where a few of many columns hold the signal."
    settings = SETTINGS

    def usual_features(self, shape: ProblemShape) -> float:
        return 1.0

    def suits(self, shape: ProblemShape) -> bool:
        return shape.rows * shape.width <= 2e5

    def starts(self, shape: ProblemShape) -> list[Settings]:
        return [{}]


class RandomForest(AveragedTrees):
    """Random forests: trees on bootstrap samples, each split chosen among a few random features."""

    name = "random_forest"
    summary = "A dependable choice for most tables, with little to tune."

    def usual_features(self, shape: ProblemShape) -> float:
        root = 1 / math.sqrt(max(shape.width, 1))
        return root if shape.classes or shape.width > 200 else max(root, 0.4)


class ExtraTrees(AveragedTrees):
    """Extremely randomised trees: each split is the best of a few cuts drawn at random."""

    name = "extra_trees"
    summary = "Like a random forest but quicker and smoother; good where columns are numbers."
    random_cuts = True

    def usual_features(self, shape: ProblemShape) -> float:
        root = 1 / math.sqrt(max(shape.width, 1))
        if shape.width > 200:
            return 2 * root
        return min(1.0, 1.5 * root) if shape.classes else max(root, 0.7)
