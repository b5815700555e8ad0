"""A number beside its mean at the row's level of a category: a price, against its district's."""

from collections.abc import Sequence

import numpy as np

from surefit._features.base import (
    Feature,
    FeatureSource,
    Supervision,
    require_positions,
    sample_of,
    whole_numbers,
)
from surefit._features.reduction import additive_residuals, binned_gain, rank_bins
from surefit._features.target_coding import number_levels
from surefit._schema.columns import Rows
from surefit._storage.codec import require, storable
from surefit._utils.arrays import Floats, Ints

FEWEST_LEVELS = 5
MOST_KEYS, MOST_NUMBERS = 10, 16
SAMPLE_ROWS = 5000


@storable("level_means")
class LevelMeans(FeatureSource):
    """The `means` of `columns` at the row's value of column `key`, then its distances from them.

    `levels` are sorted. Any other value of the key gives NaN.
    """

    key: int
    columns: Ints
    levels: Floats
    means: Floats

    def apply(self, rows: Rows) -> Floats:
        keys = rows.values[:, self.key]
        places = self.levels.searchsorted(keys)
        means = self.means.take(places, axis=0, mode="clip")
        means[self.levels.take(places, mode="clip") != keys] = np.nan
        distances = rows.values.take(self.columns, axis=1) - means
        distances[np.isinf(distances)] = np.nan
        return np.hstack([means, distances])

    def describe(self, names: Sequence[str]) -> list[Feature]:
        return [
            Feature(f"{names[j]}: {what} by {names[self.key]}", (j, self.key), linear=False)
            for what in ("mean", "less its mean")
            for j in self.columns.tolist()
        ]

    def check(self) -> None:
        require_positions(np.append(self.columns, self.key))
        shape = len(self.levels), len(self.columns)
        require(self.means.shape == shape and self.means.size > 0, "a level needs its means")


def fit_level_means(
    values: Floats, keys: Sequence[int], numbers: Ints, target: Supervision, most: int
) -> list[LevelMeans]:
    """For the `most` pairs of a key and a number whose features tell most beyond the number."""
    few = sample_of(len(values), SAMPLE_ROWS)
    sample, responses = Rows(values[few]), target.take(few).responses
    alone = binned_gain(rank_bins(sample.values[:, numbers].T), responses)
    numbers = numbers[np.argsort(-alone, kind="stable")[:MOST_NUMBERS]]
    every = [_means(values, key, numbers, target.fewest) for key in keys]
    fitted = sorted(filter(None, every), key=lambda each: -len(each.levels))[:MOST_KEYS]
    merits = {}
    for place, number in enumerate(numbers.tolist()):
        left = additive_residuals(rank_bins(sample.values[np.newaxis, :, number]), responses)
        for source in (each for each in fitted if each.key != number):
            x = _only(source, whole_numbers([place])).apply(sample)
            merits[source, place] = binned_gain(rank_bins(x.T), left).max()
    chosen = sorted(merits, key=merits.__getitem__, reverse=True)[:most]
    places = {source: sorted(p for s, p in chosen if s is source) for source in fitted}
    return [_only(source, whole_numbers(own)) for source, own in places.items() if own]


def _only(source: LevelMeans, places: Ints) -> LevelMeans:
    return LevelMeans(source.key, source.columns[places], source.levels, source.means[:, places])


def _means(values: Floats, key: int, columns: Ints, fewest: int) -> LevelMeans | None:
    levels, ids = number_levels(values[:, key])
    kept = np.flatnonzero((np.bincount(ids) >= max(2, fewest)) & np.isfinite(levels))
    if len(kept) < FEWEST_LEVELS or not len(columns):
        return None
    means = np.full((len(levels), len(columns)), np.nan)
    for place, x in enumerate(values[:, columns].T):
        present = np.isfinite(x)
        counts = np.bincount(ids[present], minlength=len(levels))
        sums = np.bincount(ids[present], x[present], len(levels))
        np.divide(sums, counts, out=means[:, place], where=counts >= max(2, fewest))
    return LevelMeans(key, columns, levels[kept], means[kept])
