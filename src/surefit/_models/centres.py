"""Stand-ins for training rows: centres, each a mean of several rows that lie near one another."""

import hashlib
from dataclasses import dataclass

import numpy as np

from surefit._models.base import Choice, ProblemShape
from surefit._models.distances import NeighbourSearch, blocks
from surefit._utils.arrays import Floats, Ints
from surefit._utils.privacy import FEWEST_SHARING

# The rows of a centre are drawn from this many, so that centres near one another still differ.
NEAREST_ROWS = 8
# In a centre, no row counts for more than this many times another.
MOST_WEIGHT_RATIO = 3.0
CENTRES = Choice(
    (False, True),
    "Hold centres, each a mean of five rows, in place of the rows, as in a default search.",
    searched=False,
)


@dataclass(frozen=True)
class Neighbourhoods:
    """`members` is (centres, `FEWEST_SHARING`): the position of a row, then of others near it."""

    members: Ints
    rng: np.random.Generator

    @classmethod
    def of(
        cls, placed: Floats, count: int, targets: Floats | None = None, classes: int = 0
    ) -> "Neighbourhoods":
        """Those of about `count` rows, each within its class. A tiny class has none.

        The members of one differ from each other, in `placed` or else in `targets`, if enough do.
        """
        whole = placed if targets is None else np.column_stack([placed, targets])
        # Unlike the run's seed, this cannot be had from a model file.
        digest = hashlib.sha256(np.ascontiguousarray(whole).data).digest()
        rng = np.random.default_rng(int.from_bytes(digest))
        groups = [np.flatnonzero(targets == label) for label in range(classes)]
        shuffled = [rng.permutation(group) for group in groups or [np.arange(len(placed))]]
        parts = [_distinct(whole[own]) for own in shuffled]
        if max(len(distinct) for distinct, _ in parts) < FEWEST_SHARING:
            # The table repeats a handful of patterns, and a pattern is no one's row.
            parts = [(np.arange(len(own)), np.arange(len(own))) for own in shuffled]
        found = []
        for own, (distinct, anchors) in zip(shuffled, parts, strict=True):
            if len(distinct) >= FEWEST_SHARING:
                anchors = np.resize(anchors, -(-count * len(own) // len(placed)))
                found.append(own[distinct][_around(anchors, placed[own[distinct]], rng)])
        if not found:
            raise ValueError(
                f"a centre needs {FEWEST_SHARING} rows{' of one class' * bool(classes)}"
            )
        return cls(rng.permutation(np.vstack(found)), rng)

    def means(self, values: Floats) -> Floats:
        """A row for each neighbourhood.

        Every cell has a random weight, so no sum or difference of centres, from one fit or from
        several, leaves a row. A column's few highest and lowest values are first drawn in to the
        rest: an outlier, or the entries of a sparse column, would show through a mean.
        """
        rank = min(FEWEST_SHARING, len(values) // 2)
        ends = np.partition(values, [rank - 1, rank, -rank - 1, -rank], axis=0)
        inwards = self.rng.uniform(0.25, 0.75, (2, values.shape[1]))
        low = ends[rank - 1] + inwards[0] * (ends[rank] - ends[rank - 1])
        high = ends[-rank] + inwards[1] * (ends[-rank - 1] - ends[-rank])
        means = np.empty((len(self.members), values.shape[1]))
        for part in blocks(len(means), FEWEST_SHARING * values.shape[1]):
            cells = np.clip(values[self.members[part]], low, high)
            weights = self.rng.uniform(1, MOST_WEIGHT_RATIO, cells.shape)
            means[part] = np.average(cells, axis=1, weights=weights)
        return means


def centring_seconds(shape: ProblemShape, count: int) -> float:
    searched = min(count, shape.rows) * shape.rows * (1.5e-9 + 3e-11 * shape.width)
    return 1e-3 + searched + (count + shape.rows) * (2e-6 + 8e-8 * shape.width)


def _distinct(rows: Floats) -> tuple[Ints, Ints]:
    """The positions of the distinct rows; and which of them each row is, with repeats last."""
    # Adding 0 makes -0.0 the same bytes as 0.0.
    cells = np.ascontiguousarray(rows + 0.0).view(f"V{rows.shape[1] * rows.itemsize}")[:, 0]
    _, firsts, which = np.unique(cells, return_index=True, return_inverse=True)
    is_repeat = firsts[which] != np.arange(len(rows))
    return firsts, which[np.argsort(is_repeat, kind="stable")]


def _around(anchors: Ints, rows: Floats, rng: np.random.Generator) -> Ints:
    asked, which = np.unique(anchors, return_inverse=True)
    near = NeighbourSearch(rows).nearest(rows[asked], min(NEAREST_ROWS, len(rows)))[0][which]
    draws = rng.random(near.shape)
    draws[near == anchors[:, np.newaxis]] = -1
    return np.take_along_axis(near, np.argsort(draws, axis=1)[:, :FEWEST_SHARING], axis=1)
