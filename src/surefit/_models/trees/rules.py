"""A tree in the user's own column names, units and levels."""

import dataclasses
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from surefit._features.base import Feature
from surefit._models.predictors import probabilities
from surefit._models.trees.predictors import LeafModels, Tree
from surefit._schema.columns import Column, Label, date_text
from surefit._utils.arrays import Floats
from surefit._utils.errors import quoted

MOST_LEVELS_SHOWN = 30


@dataclass(frozen=True)
class Node:
    """One node, for printing or drawing. The root comes first and children follow their parent."""

    # Position of the parent in the list, or None; and of the children, if any.
    parent: int | None
    children: tuple[int, ...]
    depth: int
    # What holds for a row that comes here from the parent, such as "age <= 30 or missing".
    condition: str
    # What a row that ended here would get, such as '"yes" (92%)'.
    prediction: str
    rows: int
    # Class probabilities, or the one value. With linear leaves, those at the training mean.
    outputs: tuple[float, ...]


def rules(
    tree: Tree, features: Sequence[Feature], columns: Sequence[Column], classes: Sequence[Label]
) -> str:
    """The tree as nested conditions, a line to each, with a prediction at every leaf."""
    return outline(nodes(tree, features, columns, classes))


def outline(found: Sequence[Node]) -> str:
    lines = []
    for node in found[1:] or found:
        count = f"{node.rows:,} row{'s' * (node.rows != 1)}"
        outcome = "" if node.children else f" {node.prediction}, from {count}"
        test = f"if {node.condition}" if node.condition else "always"
        lines.append(f"{'  ' * (node.depth - 1)}{test}:{outcome}")
    return "\n".join(lines)


def nodes(
    tree: Tree,
    features: Sequence[Feature],
    columns: Sequence[Column],
    classes: Sequence[Label],
    positive: int = 1,
) -> list[Node]:
    """The pruned tree's nodes, depth first. `classes` are those of the tree's outputs."""
    tree = tree.compact()
    children, wording = tree.splits.children, _Wording(tree, features, columns, classes, positive)
    found: list[Node] = []
    waiting: list[tuple[int, int | None, str, _Possible]] = [(0, None, "", {})]
    while waiting:
        node, parent, condition, possible = waiting.pop()
        depth = 0
        if parent is not None:
            above = found[parent]
            found[parent] = dataclasses.replace(above, children=(*above.children, len(found)))
            depth = above.depth + 1
        if node < len(children):
            branches = reversed(wording.branches(node, possible))
            waiting += [(child, len(found), words, left) for child, words, left in branches]
        outputs = tuple(wording.outputs(node).tolist())
        rows = int(tree.rows[node])
        found.append(Node(parent, (), depth, condition, wording.prediction(node), rows, outputs))
    return found


# For each feature asked about so far, the codes that can still occur; and None if missing can.
_Possible = dict[int, frozenset[int | None]]


@dataclass(frozen=True)
class _Wording:
    tree: Tree
    features: Sequence[Feature]
    columns: Sequence[Column]
    classes: Sequence[Label]
    positive: int

    def branches(
        self, split: int, possible: _Possible, above: np.float32 | None = None
    ) -> list[tuple[int, str, _Possible]]:
        """Each child, with its condition and what remains possible there."""
        splits = self.tree.splits
        sides = zip(splits.children[split], self.sides(split, possible, above), strict=True)
        left, right = ((int(child), *side) for child, side in sides)
        child, _, remaining = right
        is_inner = self.tree.multiway and child < splits.count
        if is_inner and splits.features[child] == splits.features[split]:
            return [left, *self.branches(child, remaining, splits.thresholds[split])]
        return [left, right]

    def sides(
        self, split: int, possible: _Possible, above: np.float32 | None
    ) -> Iterator[tuple[str, _Possible]]:
        """The left and the right condition, for rows whose number is known to be `above` a cut."""
        splits = self.tree.splits
        position, missing_right = int(splits.features[split]), not splits.missing_left[split]
        cut = splits.thresholds[split]
        scores: Floats = np.empty(0)
        if position < len(self.tree.features):
            position = int(self.tree.features[position])
        else:
            recoded = self.tree.recoded[position - len(self.tree.features)]
            position, scores = recoded.feature, recoded.scores
        before = possible.get(position, frozenset([None, *range(len(scores))]))
        for is_right in (False, True):
            codes = np.flatnonzero((scores > cut) == is_right).tolist()
            after = before & {*codes, *([None] if is_right == missing_right else [])}
            feature = self.features[position]
            if len(scores):
                words = self._levels(feature, after)
            elif above is None or is_right:
                words = self._comparison(feature, cut, is_right, None in after)
            elif cut > 1e38:
                words = self._comparison(feature, above, True, None in after)
            else:
                band = self._comparison(feature, cut, False, None in after)
                words = f"{self._name_and_limit(feature, above)[1]} < {band}"
            yield words, {**possible, position: after}

    def _levels(self, feature: Feature, codes: frozenset[int | None]) -> str:
        levels = self.columns[feature.sources[0]].levels
        names = [
            levels[feature.levels[code]] for code in range(len(feature.levels)) if code in codes
        ]
        # Levels that were rare in training, or absent, are treated as missing.
        rest = ["missing", "unlisted"] if len(feature.levels) < len(levels) else ["missing"]
        options = ([quoted(names, MOST_LEVELS_SHOWN)] if names else []) + rest * (None in codes)
        return f"{feature.name} is {' or '.join(options)}"

    def _comparison(self, feature: Feature, cut: np.float32, is_right: bool, gap: bool) -> str:
        if feature.kind == "count":
            # A word's count is never missing.
            return f"{feature.name} {'>' if is_right else '<='} {int(cut)}"
        if cut > 1e38:
            return f"{feature.name} is {'missing' if is_right else 'present'}"
        name, limit = self._name_and_limit(feature, cut)
        return f"{name} {'>' if is_right else '<='} {limit}{' or missing' * gap}"

    def _name_and_limit(self, feature: Feature, cut: np.float32) -> tuple[str, str]:
        # Any number that rounds to the cut, or to just above it, prints the same rule.
        limit = _shortest(feature, float(cut), 2 * float(np.spacing(np.abs(cut))))
        source = self.columns[feature.sources[0]] if len(feature.sources) == 1 else None
        name = feature.name
        if source and source.kind == "date" and name == f"{source.name}: days":
            name, limit = source.name, date_text(feature.center + feature.scale * float(cut))
        return name, limit

    def outputs(self, node: int) -> Floats:
        values: Floats = self.tree.values[node]
        return probabilities(values) if self.tree.linear and self.tree.classifies else values

    def prediction(self, node: int) -> str:
        if self.tree.linear is not None:
            return self._formulas(self.tree.linear, node)
        values = self.tree.values[node]
        if not self.tree.classifies:
            return f"{values[0]:.6g}"
        return f'"{self.classes[values.argmax()]}" ({values.max():.0%})'

    def _formulas(self, linear: LeafModels, node: int) -> str:
        used = [self.features[position] for position in linear.features]
        # A lone score is the log-odds of the second class.
        sign = -1 if len(self.classes) == 2 and not self.positive else 1
        slopes = sign * linear.slopes[node].T / [feature.scale for feature in used]
        centers = [f.center + f.scale * c for f, c in zip(used, linear.center, strict=True)]
        formulas = [
            f"{value - row @ centers:.6g}"
            + "".join(
                f" {'-' if slope < 0 else '+'} {abs(slope):.6g} × {feature.name}"
                for slope, feature in zip(row, used, strict=True)
            )
            for value, row in zip(sign * self.tree.values[node], slopes, strict=True)
        ]
        if not self.tree.classifies:
            return formulas[0]
        if len(formulas) == 1:
            return f'log-odds of "{self.classes[self.positive]}" = {formulas[0]}'
        pairs = zip(self.classes, formulas, strict=True)
        return "; ".join(f'score of "{label}" = {formula}' for label, formula in pairs)


def _shortest(feature: Feature, value: float, tolerance: float) -> str:
    """A value of the feature in the user's units, in the fewest digits within `tolerance` of it."""
    if feature.linear:
        value, tolerance = feature.center + feature.scale * value, feature.scale * tolerance
    for digits in range(1, 17):
        rounded = float(f"{value:.{digits}g}")
        if abs(rounded - value) <= tolerance:
            break
    return f"{rounded:.15g}"
