"""Growing trees with scikit-learn, turning them into arrays, and pruning them."""

import dataclasses
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from surefit._features.base import Feature
from surefit._models.base import Choice, FoldData, ProblemShape, Range, Settings
from surefit._models.predictors import TINY, probabilities
from surefit._models.trees.predictors import LeafModels, LevelScores, Tree, dense_columns
from surefit._models.trees.splits import Splits
from surefit._utils.arrays import Bools, Floats, Ints, Matrix, Values
from surefit._utils.privacy import FEWEST_SHARING, nearest_of, pooled_values, rounded_outwards

CRITERION = Choice(
    ("gini", "entropy", "squared_error"),
    "The impurity that splits reduce. A number's is always its squared error, which for classes "
    "is the same as Gini.",
)
DEPTH = Range(
    None, 3, 30, "Most splits from root to leaf.", log=True, whole=True, least=1, searched=False
)
# Up to this many levels, each can also be split off alone.
FEW_LEVELS = 8
MOST_FEATURES = 30
# How many rows' worth of evidence a parent's model counts for, against a node's own rows.
PULL = 3.0


# Growing one tree with scikit-learn.


def sorted_width(shape: ProblemShape) -> float:
    """Features to search for a split, counting an indicator as a fraction of a number."""
    return max(1.0, shape.columns + 100 * shape.texts + 0.15 * (shape.width - shape.columns))


def library_settings(settings: Settings, data: FoldData) -> dict[str, Any]:
    for_classes = "entropy" if settings["criterion"] == "entropy" else "gini"
    return {
        "criterion": for_classes if data.classes else "squared_error",
        "max_depth": settings["depth"],
        "monotonic_cst": data.monotone,
    }


def standard_target(data: FoldData) -> tuple[Values, float, float]:
    """The target with mean 0 and variance 1, and its mean and scale; classes as they are.

    The libraries square it, or hold it in single precision, and so lose a large or a tiny one.
    """
    if data.classes:
        return data.y, 0.0, 1.0
    center = float(np.average(data.y, weights=data.weight))
    scale = float(np.std(data.y)) or 1.0
    return (data.y - center) / scale, center, scale


class NodeValues:
    """What the nodes of a fold's trees predict. None tells the target of one row, or of a few.

    Where trees grow on `copies` of rows, a node of any size may hold a single one.
    """

    def __init__(self, y: Values, data: FoldData, *, copies: bool = False) -> None:
        weighty = y if data.weight is None else y[data.weight > 0]
        self._levels = None if data.classes else pooled_values(weighty)
        self._is_monotone = data.monotone is not None
        self._copies = copies

    def of(self, tree: Any) -> Floats:
        """(nodes, outputs) for a `tree_`. A small node gets the nearest mean of several targets."""
        values, is_small = tree.value[:, 0], (tree.n_node_samples < FEWEST_SHARING) | self._copies
        if self._levels is None or not is_small.any():
            return np.asarray(values)
        # Moving some nodes and not others could reverse their order.
        moved = is_small | self._is_monotone
        return np.where(moved[:, np.newaxis], nearest_of(self._levels, values), values)


def fit_tree(
    x: Floats,
    y: Values,
    weight: Floats | None,
    settings: Mapping[str, Any],
    *,
    has_missing: bool = True,
) -> Any:
    """A fitted estimator for single-precision `x`. Whole numbers in `y` are classes."""
    from sklearn import config_context
    from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

    kind = DecisionTreeRegressor if y.dtype.kind == "f" else DecisionTreeClassifier
    # On a small table the checks cost more than the tree. But they are what finds missing values.
    with config_context(skip_parameter_validation=True), np.errstate(invalid="ignore"):
        return kind(**settings).fit(x, y, sample_weight=weight, check_input=has_missing)


# scikit-learn's fitted trees as plain arrays.


def node_order(tree: Any) -> tuple[Ints, Ints]:
    """The library's numbers for the splits and then the leaves; and the children in that order."""
    is_leaf = tree.children_left < 0
    order = np.argsort(is_leaf, kind="stable")
    position = np.empty(len(order), dtype=np.int32)
    position[order] = np.arange(len(order))
    return order, position[np.column_stack([tree.children_left, tree.children_right])[~is_leaf]]


@dataclass(frozen=True)
class GrownTree:
    """One tree, in a fraction of the library's memory. Children past the splits index `values`."""

    features: Ints
    thresholds: Floats
    missing_left: Bools
    children: Ints
    values: Floats


def grown(tree: Any, values: Floats) -> GrownTree:
    """From a fitted estimator's `tree_`, and the outputs wanted of each of its nodes."""
    order, children = node_order(tree)
    splits, leaves = order[: len(children)], order[len(children) :]
    distinct, positions = distinct_rows(values[leaves])
    nodes = np.append(np.arange(len(splits)), len(splits) + positions).astype(np.int32)
    return GrownTree(
        tree.feature[splits].astype(np.int32),
        tree.threshold[splits],
        tree.missing_go_to_left[splits].astype(bool),
        nodes[children],
        distinct,
    )


def joined(trees: Sequence[GrownTree], width: int) -> tuple[Splits, Floats]:
    """The trees end to end, and the distinct leaves of them all."""
    values, positions = distinct_rows(np.concatenate([tree.values for tree in trees]))
    total = sum(len(tree.features) for tree in trees)
    roots, children = [], []
    first_split = first_leaf = 0
    for tree in trees:
        splits, leaves = len(tree.features), len(tree.values)
        nodes = np.append(
            first_split + np.arange(splits), total + positions[first_leaf : first_leaf + leaves]
        ).astype(np.int32)
        roots.append(nodes[0])
        children.append(nodes[tree.children])
        first_split, first_leaf = first_split + splits, first_leaf + leaves
    whole = Splits.build(
        width,
        np.array(roots),
        np.concatenate([tree.features for tree in trees]),
        np.concatenate([tree.thresholds for tree in trees]),
        np.concatenate([tree.missing_left for tree in trees]),
        np.concatenate(children),
    )
    return whole, values


def distinct_rows(values: Floats) -> tuple[Floats, Ints]:
    """The distinct rows, and each row's position among them.

    One column is left alone: its values seldom repeat, and leaves in order compress better.
    """
    if values.shape[1] == 1:
        return values, np.arange(len(values))
    whole_rows = np.ascontiguousarray(values).view(f"V{values.shape[1] * values.itemsize}")
    _, first, positions = np.unique(whole_rows[:, 0], return_index=True, return_inverse=True)
    return values[first], positions


# Lets a library that only cuts numbers split categories into sets of levels.


def level_scores(data: FoldData) -> tuple[LevelScores, ...]:
    """Scores for the levels of every category feature.

    With levels ranked by their mean target, the best of all splits into two sets is one cut, for
    a number or two classes. For more classes they are ranked along the direction in which their
    class shares differ most. Deeper in the tree that ranking may not be the best one.
    """
    found = []
    for position, feature in enumerate(data.features):
        if feature.kind != "category" or not feature.levels:
            continue
        count = len(feature.levels)
        codes = dense_columns(data.x, np.array([position]))[:, 0]
        known = ~np.isnan(codes)
        ranks = _ranks(codes[known].astype(np.intp), count, known, data)
        found.append(LevelScores(position, ranks))
        if count <= FEW_LEVELS:
            inner = np.flatnonzero((ranks > 0) & (ranks < count - 1))
            found.extend(LevelScores(position, np.eye(count, dtype=np.float32)[i]) for i in inner)
    return tuple(found)


def _ranks(codes: Ints, count: int, known: Bools, data: FoldData) -> Floats:
    y = data.y[known]
    weight = np.ones(len(y)) if data.weight is None else data.weight[known]
    if data.classes:
        totals = np.bincount(codes * data.classes + y, weight, count * data.classes)
    else:
        totals = np.bincount(codes, weight * y, count)
    sums, sizes = totals.reshape(count, -1), np.bincount(codes, weight, count)[:, np.newaxis]
    overall = sums.sum(axis=0) / max(sizes.sum(), 1e-12)
    departures = (sums - sizes * overall) / np.maximum(sizes, 1e-12)
    direction = np.linalg.eigh(departures.T @ (sizes * departures))[1][:, -1]
    direction *= np.sign(direction[np.abs(direction) > 1e-6][-1])
    order = np.argsort(departures @ direction, kind="stable")
    return np.argsort(order).astype(np.float32)


# Cost-complexity pruning at many penalties at once.


def layers(children: Ints) -> Iterator[Ints]:
    """The nodes at each depth. Those of a layer are the children of the splits above, in pairs."""
    nodes: Ints = np.zeros(1, dtype=np.intp)
    while len(nodes):
        yield nodes
        nodes = children[nodes[nodes < len(children)]].ravel()


def pruning_stages(children: Ints, losses: Floats, penalties: Floats) -> Ints:
    """For each split, the first of the falling `penalties` at which it is kept.

    At each penalty the tree kept is the smallest that minimises total loss + penalty * leaves.
    `losses` are each node's, were it a leaf. A split that is never kept gets len(penalties).
    """
    count = len(children)
    stages = np.empty(count, dtype=np.int32)
    by_depth = list(layers(children))
    below = np.empty((0, len(penalties)))
    for nodes in reversed(by_depth):
        costs = losses[nodes, np.newaxis] + penalties
        is_split = nodes < count
        as_leaf, as_split = costs[is_split], below[0::2] + below[1::2]
        # The margin keeps rounding from passing off a useless split as a gain.
        stages[nodes[is_split]] = (as_leaf <= as_split * (1 + 1e-12)).sum(axis=1)
        costs[is_split] = np.minimum(as_leaf, as_split)
        below = costs
    inherited = np.append(stages, np.zeros(count + 1, dtype=np.int32))
    for nodes in by_depth:
        splits = nodes[nodes < count]
        ahead = children[splits]
        inherited[ahead] = np.maximum(inherited[ahead], inherited[splits, np.newaxis])
    return inherited[:count]


def staged_outputs(tree: Tree, x: Matrix, stages: int) -> Floats:
    """(stages, rows, outputs), from one walk down the tree and one back up."""
    count = tree.splits.count
    parents = np.zeros(2 * count + 1, dtype=np.intp)
    parents[tree.splits.children] = np.arange(count)[:, np.newaxis]
    appears = np.append(0, tree.stages[parents[1:]])
    nodes = tree.deepest_nodes(x)
    outputs = []
    for stage in reversed(range(stages)):
        while len(pruned := np.flatnonzero(appears[nodes] > stage)):
            nodes[pruned] = parents[nodes[pruned]]
        outputs.append(tree.outputs_at(nodes, x))
    return np.array(outputs[::-1])


# A linear model in every node of a tree, each drawn towards its parent's.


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


# A bound on the VC dimension of the binary trees with a given number of leaves.


def vc_dimension(leaves: int, features: Sequence[Feature], linear_features: int = 0) -> int:
    """The most points for which the trees could have as many labellings as there are.

    On n points, a split on a number has at most 2(n + 1) outcomes, counting the side for missing
    values, and one on a category of L levels 2^(L + 1). A tree is one of fewer than 4^splits
    shapes, an outcome for each split, and a label for each leaf. A linear leaf is a half-space in
    four pieces of each feature (low, middle, high and missing), whose ends it also picks.
    """
    sets = [len(feature.levels) + 1 for feature in features if feature.kind == "category"]
    numbers = len(features) - len(sets)
    set_bits = max(sets) + math.log2(len(sets)) if sets else -math.inf

    def labelling_bits(points: float) -> float:
        cut_bits = math.log2(2 * numbers * (points + 1)) if numbers else -math.inf
        most, least = max(cut_bits, set_bits), min(cut_bits, set_bits)
        split_bits = most + math.log2(1 + 2 ** (least - most))
        leaf_bits = (6 * linear_features + 1) * math.log2(points + 1) if linear_features else 1
        return (leaves - 1) * (2 + split_bits) + leaves * leaf_bits

    # The bits grow as a logarithm, so this falls from above to the last n with 2^n labellings.
    points = 1e18
    for _ in range(20):
        points = labelling_bits(points)
    return math.floor(points)
