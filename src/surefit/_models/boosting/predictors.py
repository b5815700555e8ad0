"""A sum of boosted trees, whichever library grew them."""

import dataclasses
from typing import Self

import numpy as np

from surefit._models.trees.predictors import Forest
from surefit._storage.codec import require, storable
from surefit._utils.arrays import Floats, Matrix, is_array


@storable("boosted_trees")
class Booster(Forest):
    """A forest in which every branch has a leaf of its own, so that it has exact Shapley values."""

    # For each split, the share of its training rows that went left. None where that is not known.
    left_shares: Floats | None = None

    @property
    def rounds(self) -> int:
        return self.trees // self.trees_per_round

    def after(self, rounds: int) -> Self:
        """The booster as it stood after so many rounds. It shares the arrays."""
        return dataclasses.replace(self, trees=rounds * self.trees_per_round)

    def contributions(self, x: Matrix, usual: Matrix) -> Floats:
        """(rows, scores, features + 1): exact Shapley values of the scores, then their base.

        The `usual` rows weigh the branches where the training rows' shares are not known.
        """
        left = self.splits.left_shares(usual) if self.left_shares is None else self.left_shares
        shares = self.splits.shapley_values(x, self.values, self.trees, len(self.base), left)
        shares *= self.scale
        shares[:, :, -1] += self.base
        return shares

    def compact(self) -> Self:
        kept = super().compact()
        if self.left_shares is None:
            return kept
        return dataclasses.replace(kept, left_shares=self.left_shares[: kept.splits.count].copy())

    def check(self) -> None:
        super().check()
        if self.left_shares is not None:
            require(is_array(self.left_shares, "f", (self.splits.count,)), "splits lack shares")
            require(np.isfinite(self.left_shares).all(), "a split's share is not finite")
