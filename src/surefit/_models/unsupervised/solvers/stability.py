"""Choosing a clustering by how it holds up on rows that it was not fitted to.

Stability alone is not enough: the cut across a long cloud, or the quarters of a square, come out
the same every time. So the rows must also thin out between every two clusters.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np
from threadpoolctl import threadpool_limits

from surefit._features.numbers import ClipFeatures
from surefit._features.reduction import fit_components
from surefit._features.transform import Transform
from surefit._models.distances import NeighbourSearch
from surefit._models.unsupervised.predictors import ClusterRule, NearestCentre
from surefit._models.unsupervised.solvers.clustering import fit_clusters
from surefit._models.unsupervised.solvers.space import FARTHEST
from surefit._schema.columns import Rows
from surefit._utils.arrays import Bools, Floats, Ints
from surefit._utils.privacy import FEWEST_SHARING

MOST_CLUSTERS, MOST_COMPONENTS = 10, 20
# With k given, there are few candidates, and they differ less.
HALVINGS, HALVINGS_AT_K = 3, 8
# An adjusted Rand index; and in standard errors, how much emptier it is between two clusters.
STABLE, SEPARATED = 0.8, 2.0
# A candidate that is less stable than this is not tried on further halves.
HOPELESS = 0.6
# Stabilities this close count as equal, as do separations within this share of each other.
CLOSE, NEARLY = 0.1, 0.2
# Where the centres of two clusters are 0 and 1: the width of a window, and where a valley may lie.
WINDOW, VALLEYS = 0.3, (0.35, 0.5, 0.65)
RIDGE = 0.05


@dataclass(frozen=True)
class Candidate:
    """`separation` is measured only where it could matter."""

    method: str
    k: int
    stability: float
    separation: float | None

    @property
    def is_real(self) -> bool:
        return self.stability >= STABLE and (self.separation or 0) >= SEPARATED


class Points:
    """Rows as the methods see them, and the steps between their columns' values."""

    def __init__(self, space: Transform, rows: Rows) -> None:
        self.transform = replace(space, steps=(ClipFeatures(FARTHEST),))
        self.x = features = self.transform.apply(rows)
        self._axes: Floats = np.eye(min(features.shape[1], MOST_COMPONENTS))
        if features.shape[1] > MOST_COMPONENTS:
            components = fit_components(features, [], MOST_COMPONENTS)
            self.transform = replace(space, steps=(*self.transform.steps, components))
            self.x, self._axes = components.apply(features), components.axes
        self._is_level = np.array([feature.kind == "binary" for feature in space.features])
        self._owners = np.array([feature.sources[0] for feature in space.features])
        gaps = (np.diff(np.unique(values)) for values in features.T)
        self._steps = np.array([np.median(each) if len(each) else 0.0 for each in gaps])

    def blur(self, direction: Floats, count: int, rng: np.random.Generator) -> Floats:
        """Noise for `count` places along a direction, which fills the steps within each column."""
        weights, columns = self._axes @ direction, self._owners.max() + 1
        low, high = np.zeros(columns), np.zeros(columns)
        np.minimum.at(low, self._owners[self._is_level], weights[self._is_level])
        np.maximum.at(high, self._owners[self._is_level], weights[self._is_level])
        widths = np.append(high - low, np.abs(weights * self._steps)[~self._is_level])
        widest = np.sort(widths)[-MOST_COMPONENTS:]
        noise: Floats = rng.uniform(-0.5, 0.5, (count, len(widest))) @ widest
        return noise

    @property
    def is_continuous(self) -> bool:
        """Whether no feature moves in steps that could pass for the gap between two clusters."""
        return bool(self._steps.max() < 0.25)


def compare_clusterings(
    points: Points, methods: Sequence[str], k: int | None, seed: int
) -> list[Candidate]:
    """The methods at `k`, or at each number of clusters, best first."""
    rng, rows = np.random.default_rng(seed), len(points.x)
    halvings = [
        np.array_split(rng.permutation(rows), 2) for _ in range(HALVINGS_AT_K if k else HALVINGS)
    ]
    found = (
        _candidate(points, method, count, halvings, seed, is_given=k is not None)
        for method in methods
        for count in _counts(points.x, method, k, seed)
    )
    # The limit reaches only libraries that are loaded. On so few rows, one thread is the quicker.
    import sklearn.cluster  # noqa: F401

    with threadpool_limits(1):
        tried = list(filter(None, found))
    return sorted(tried, key=lambda each: _merit(each, tried), reverse=True)


def _merit(own: Candidate, tried: Sequence[Candidate]) -> tuple[int, float]:
    """The most real clusters. Then, of those about as stable as any, about as far apart as any."""
    if own.separation is None:
        return -1, own.stability
    rivals = [each for each in tried if (each.k, each.is_real) == (own.k, own.is_real)]
    least = max(each.stability for each in rivals) - CLOSE
    if own.stability < least:
        return own.k * own.is_real, own.stability
    widest = max(each.separation or 0 for each in rivals if each.stability >= least)
    return own.k * own.is_real, 2 + (own.separation >= widest - NEARLY * abs(widest))


def _counts(x: Floats, method: str, k: int | None, seed: int) -> Sequence[int]:
    if method == "density":
        rule = fit_clusters(method, x, 0, seed)
        own = len(np.unique(rule.assign(x))) if rule else 0
        return [own] if own > 1 and k in (None, own) else []
    most = min(MOST_CLUSTERS, len(x) // (2 * FEWEST_SHARING), len(np.unique(x, axis=0)))
    return [k] if k else range(2, most + 1)


def _candidate(
    points: Points,
    method: str,
    k: int,
    halvings: Sequence[Sequence[Ints]],
    seed: int,
    is_given: bool,
) -> Candidate | None:
    """Each half is clustered by itself and by the other half's rule (Lange and others, 2004)."""
    from sklearn.metrics import adjusted_rand_score

    agreements = []
    # A rule, its label for every row, the rows that it was fitted to, and the others.
    fits: list[tuple[ClusterRule, Ints, Ints, Ints]] = []
    for halves in halvings:
        rules = [fit_clusters(method, points.x[half], k, seed) for half in halves]
        if rules[0] is None or rules[1] is None:
            agreements.append(0.0)
        else:
            labels = [rule.assign(points.x) for rule in rules if rule]
            scores = [adjusted_rand_score(labels[0][half], labels[1][half]) for half in halves]
            agreements.append(float(np.mean(scores)))
            fits += zip(filter(None, rules), labels, halves, halves[::-1], strict=True)
        if np.mean(agreements) < HOPELESS and not is_given:
            break
    if not fits and not is_given:
        return None
    stability, separation = float(np.mean(agreements)), None
    if fits and (is_given or stability >= STABLE):
        rng, is_curved = np.random.default_rng(seed), method == "density" and points.is_continuous
        depths = [min(_valleys(points, *fit, is_curved, rng), default=0.0) for fit in fits]
        # Each halving holds every row out once, so a mean of two depths has half the variance.
        separation = float(np.sqrt(2) * np.mean(depths))
    return Candidate(method, k, stability, separation)


def _valleys(
    points: Points,
    rule: ClusterRule,
    labels: Ints,
    fitted: Ints,
    held: Ints,
    is_curved: bool,
    rng: np.random.Generator,
) -> Iterator[float]:
    """For each pair of clusters, the depth of the valley between their held-out rows."""
    for pair in combinations(np.unique(labels[fitted]).tolist(), 2):
        own = held[np.isin(labels[held], pair)]
        x = points.x[own]
        if is_curved and isinstance(rule, NearestCentre):
            searches = (NeighbourSearch(rule.centres[rule.clusters == each]) for each in pair)
            places = np.subtract(*(search.nearest(x, 1)[1][:, 0] for search in searches))
        else:
            direction = _discriminant(*(points.x[fitted[labels[fitted] == each]] for each in pair))
            places = x @ direction + points.blur(direction, len(x), rng)
        yield _depth(places, labels[own] == pair[1])


def _discriminant(first: Floats, second: Floats) -> Floats:
    centred = np.vstack([first - first.mean(axis=0), second - second.mean(axis=0)])
    scatter = centred.T @ centred / len(centred) + RIDGE * np.eye(first.shape[1])
    return np.linalg.solve(scatter, second.mean(axis=0) - first.mean(axis=0))


def _depth(places: Floats, is_second: Bools) -> float:
    """By how many standard errors a window between two clusters has fewer rows than one on either.

    A density with one peak is nowhere lower between two points than at both.
    """
    if is_second.all() or not is_second.any():
        return 0.0
    start, end = np.median(places[~is_second]), np.median(places[is_second])
    middles = start + (end - start) * np.array([0, 1, *VALLEYS])
    counts = (np.abs(places - middles[:, np.newaxis]) < WINDOW / 2 * (end - start)).sum(axis=1)
    peak, valley = counts[:2].min(), counts[2:].min()
    return float((peak - valley) / np.sqrt(max(peak + valley, 1)))
