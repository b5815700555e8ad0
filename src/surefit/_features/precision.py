"""Keeping apart, in single precision, numbers that are large beside their differences."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from surefit._features.base import (
    Feature,
    FeatureStep,
    require_positions,
    sample_of,
)
from surefit._features.numbers import LARGEST_RAW, MEDIAN_ROWS, clip_in_place
from surefit._storage.codec import storable
from surefit._utils.arrays import Bools, Floats, Ints
from surefit._utils.privacy import FEWEST_SHARING, local_means

# A median so many interquartile ranges from zero costs four of single precision's 24 bits.
FAR_FROM_ZERO = 16.0
# The share of neighbouring values that single precision may merge.
MOST_MERGED = 0.25


@storable("shift")
class Shift(FeatureStep):
    """The first features less `origins`, and what single precision drops from the `split` ones."""

    origins: Floats
    split: Ints

    def apply(self, x: Floats) -> Floats:
        x[:, : len(self.origins)] -= self.origins
        if not len(self.split):
            return x
        whole = x.take(self.split, axis=1)
        return np.concatenate([x, whole - whole.astype(np.float32)], axis=1)

    def describe(self, inputs: Sequence[Feature]) -> list[Feature]:
        shifted = [
            replace(feature, center=feature.center + feature.scale * origin) if origin else feature
            for feature, origin in zip(inputs, self.origins.tolist(), strict=False)
        ]
        split = [inputs[position] for position in self.split]
        digits = [Feature(f"{f.name}: last digits", f.sources, linear=False) for f in split]
        return [*shifted, *inputs[len(shifted) :], *digits]

    def check(self) -> None:
        require_positions(self.split, len(self.origins))


def fit_shift(x: Floats, may_split: Bools) -> Shift | None:
    """For unscaled features. None where single precision does them no harm, as is usual."""
    x = clip_in_place(x[sample_of(len(x), MEDIAN_ROWS)].T.copy(), LARGEST_RAW)
    inexact = np.flatnonzero((np.abs(x - x.astype(np.float32)) > 0).any(axis=1))
    ordered = np.sort(x[inexact], axis=1)
    present = np.count_nonzero(ordered == ordered, axis=1)
    places = np.rint(np.outer(present - 1, [0, 0.25, 0.5, 0.75, 1])).astype(np.intp)
    least, low, median, high, most = np.take_along_axis(ordered, places, axis=1).T
    spread = np.where(high > low, high - low, most - least)
    middle = local_means(ordered, present, places[:, 2:3] + 0.0, FEWEST_SHARING)[:, 0]
    origins = np.zeros(len(x))
    origins[inexact] = middle * (np.abs(median) > FAR_FROM_ZERO * spread) * (spread > 0)
    # No one origin suits codes in several far ranges, or times with zeros for "never".
    is_step = np.diff(ordered) >= np.clip(1e-13 * np.abs(ordered[:, 1:]), 1e-30, 1.0)
    is_merged = np.diff((ordered - origins[inexact, np.newaxis]).astype(np.float32)) == 0
    loses = (is_step & is_merged).sum(axis=1) > MOST_MERGED * is_step.sum(axis=1)
    split = inexact[loses & may_split[inexact]]
    return Shift(origins, split) if origins.any() or len(split) else None
