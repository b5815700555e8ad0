"""What the features may know of the target, and how they keep a row from seeing its own."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from surefit.arrays import Floats, Ints, Values

INNER_FOLDS = 5
MOST_CLASSES = 8


@dataclass(frozen=True, eq=False)
class Supervision:
    """The training rows' target. `classes` is 0 for a regression.

    Nothing is stored about a level, word or value that fewer than `fewest` of the rows share.
    """

    y: Values
    weight: Floats | None
    classes: int
    seed: int
    group: Values | None = None
    time: Values | None = None
    fewest: int = 1

    @cached_property
    def weights(self) -> Floats:
        if self.weight is None or not self.weight.sum() > 0:
            return np.ones(len(self.y))
        scaled: Floats = self.weight / self.weight.mean()
        return scaled

    @cached_property
    def followed(self) -> Ints:
        """The classes that have a response: the second of two, or the commonest few of more."""
        if self.classes <= 2:
            return np.array([1] * bool(self.classes), dtype=np.int64)
        counts = np.bincount(self.y.astype(np.intp), minlength=self.classes)
        return np.argsort(-counts, kind="stable")[:MOST_CLASSES]

    @cached_property
    def responses(self) -> Floats:
        """(outputs, rows): the standardised target, or centred indicators of classes."""
        if self.classes:
            values = (self.y == self.followed[:, np.newaxis]).astype(np.float64)
        else:
            values = self.y[np.newaxis] / (np.abs(self.y).max(initial=0.0) or 1.0)
        centred: Floats = values - (values @ self.weights / max(1, len(self.y)))[:, np.newaxis]
        if not self.classes and centred.any():
            centred /= centred.std()
        return centred

    @cached_property
    def folds(self) -> Ints:
        """Each row's inner fold: whole groups, stretches of time, or rows at random."""
        random = np.random.default_rng(self.seed)
        if self.group is not None:
            groups, member_of = np.unique(self.group, return_inverse=True)
            return (random.permutation(len(groups)) % INNER_FOLDS)[member_of]
        if self.time is not None:
            cuts = np.quantile(self.time, np.arange(1, INNER_FOLDS) / INNER_FOLDS, method="lower")
            return np.searchsorted(cuts, self.time)
        return random.permutation(len(self.y)) % INNER_FOLDS

    def take(self, positions: Ints | slice) -> "Supervision":
        weight, group, time = (
            None if values is None else values[positions]
            for values in (self.weight, self.group, self.time)
        )
        return replace(self, y=self.y[positions], weight=weight, group=group, time=time)


def sample_of(rows: int, most: int) -> Ints | slice:
    """Positions of at most so many rows: always the same ones, and following no period."""
    if rows <= most:
        return slice(None)
    return np.sort(np.random.default_rng(0).choice(rows, most, replace=False, shuffle=False))
