"""Number columns: filling their gaps, and bringing them to a common scale."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from surefit._features.base import (
    BATCH_CELLS,
    Feature,
    FeatureSource,
    FeatureStep,
    require_aligned,
    require_positions,
    sample_of,
    whole_numbers,
)
from surefit._schema.columns import Rows
from surefit._storage.codec import require, storable
from surefit._utils.arrays import Bools, Floats, Ints
from surefit._utils.privacy import FEWEST_SHARING, local_means, rounded_marks

# Unscaled values must fit single precision, in which trees compare them.
LARGEST_RAW = 1e37
# No training row lies this many standard deviations out, and its powers stay finite.
LARGEST_SCALED = 1e6
# Squares of numbers up to this size can be summed.
LARGEST_SUMMED = 1e150
SOFT_LIMIT = 3.0
QUANTILES = 101
MEDIAN_ROWS = 1000


@storable("numbers")
class Numbers(FeatureSource):
    """An infinity becomes `low` or `high`: the column's extreme in training, or a little beyond."""

    columns: Ints
    low: Floats
    high: Floats
    binary: Bools

    def apply(self, rows: Rows) -> Floats:
        x: Floats = rows.values.take(self.columns, axis=1)
        infinite = np.isinf(x)
        if np.count_nonzero(infinite):
            x = np.where(infinite, np.where(x > 0, self.high, self.low), x)
        return x

    def describe(self, names: Sequence[str]) -> list[Feature]:
        return [
            Feature(names[column], (column,), "binary" if binary else "number", increasing=True)
            for column, binary in zip(self.columns.tolist(), self.binary.tolist(), strict=True)
        ]

    def check(self) -> None:
        require_positions(self.columns)
        require_aligned(self.columns, self.low, self.high, self.binary)


def fit_numbers(values: Floats, columns: Ints, *, exact: bool) -> Numbers:
    """Leaves out the columns that never vary, not even by being missing."""
    low = np.minimum.reduce(values, axis=0, initial=np.inf)[columns]
    high = np.maximum.reduce(values, axis=0, initial=-np.inf)[columns]
    varies, binary = low < high, (low == 0) & (high == 1)
    odd = ~(np.isfinite(low) & np.isfinite(high))
    x = values[:, columns[odd]]
    finite = np.where(np.isinf(x), np.nan, x)
    low[odd] = np.fmin.reduce(finite, axis=0, initial=np.inf)
    high[odd] = np.fmax.reduce(finite, axis=0, initial=-np.inf)
    varies[odd] = (low[odd] < high[odd]) | ((low[odd] == high[odd]) & np.isnan(x).any(axis=0))
    x = values[:, columns[binary]]
    binary[binary] = ((x == 0) | (x == 1)).all(axis=0)
    ends = np.column_stack([low[varies], high[varies]])
    low, high = (ends if exact else rounded_marks(ends)).T.copy()
    return Numbers(columns[varies], low, high, binary[varies])


def clip_in_place(x: Floats, limit: float) -> Floats:
    """Clip in place. `np.clip` spends longer on its arguments than this does on one row."""
    if x.size > 1000:
        return np.clip(x, -limit, limit, out=x)
    np.minimum(x, limit, out=x)
    np.maximum(x, -limit, out=x)
    return x


@storable("hold")
class ClipFeatures(FeatureStep):
    limit: float

    def apply(self, x: Floats) -> Floats:
        return clip_in_place(x, self.limit)

    def describe(self, inputs: Sequence[Feature]) -> list[Feature]:
        return list(inputs)


@storable("impute")
class Impute(FeatureStep):
    """Fills gaps, and adds an indicator of them for the `flagged` features."""

    fill: Floats
    flagged: Ints

    def apply(self, x: Floats) -> Floats:
        gaps = np.isnan(x)
        np.copyto(x, self.fill, where=gaps)
        if len(self.flagged):
            return np.concatenate([x, gaps.take(self.flagged, axis=1)], axis=1)
        return x

    def describe(self, inputs: Sequence[Feature]) -> list[Feature]:
        flagged = [inputs[position] for position in self.flagged]
        return [*inputs, *(Feature(f"{f.name} is missing", f.sources, "binary") for f in flagged)]

    def check(self) -> None:
        require_positions(self.flagged, len(self.fill))


@storable("scale")
class Scale(FeatureStep):
    """(x - center) / scale for the first features; where `soft`, bent to stay within 3."""

    center: Floats
    scale: Floats
    soft: bool = False

    def apply(self, x: Floats) -> Floats:
        z = clip_in_place(x[:, : len(self.center)], LARGEST_SUMMED)
        z -= self.center
        z /= self.scale
        clip_in_place(z, LARGEST_SCALED)
        if self.soft:
            z /= np.sqrt(z * z / SOFT_LIMIT**2 + 1)
        return x

    def describe(self, inputs: Sequence[Feature]) -> list[Feature]:
        scaled = [
            Feature(
                f.name,
                f.sources,
                linear=f.linear and not self.soft,
                center=f.center + f.scale * center,
                scale=f.scale * scale,
                increasing=f.increasing,
            )
            for f, center, scale in zip(
                inputs, self.center.tolist(), self.scale.tolist(), strict=False
            )
        ]
        return [*scaled, *inputs[len(scaled) :]]

    def check(self) -> None:
        require_aligned(self.center, self.scale)
        require((self.scale > 0).all(), "a scale must be positive")


@storable("normal_scores")
class NormalScores(FeatureStep):
    """Maps each of the first features, by its rank in training, to a standard normal shape.

    Feature j is squashed into the stretch from 4j - 1 to 4j + 1, so that one interpolation
    between `knots` and `scores` serves them all.
    """

    center: Floats
    scale: Floats
    knots: Floats
    scores: Floats

    def apply(self, x: Floats) -> Floats:
        width = len(self.center)
        places = _squash(x[:, :width], self.center, self.scale) + self._offsets
        # Feature by feature, each search starts near where the last one ended.
        x[:, :width] = np.interp(places.T, self.knots, self.scores).T
        return x

    @cached_property
    def _offsets(self) -> Floats:
        return 4.0 * np.arange(len(self.center))

    def describe(self, inputs: Sequence[Feature]) -> list[Feature]:
        width = len(self.center)
        return [*(replace(f, kind="number", linear=False) for f in inputs[:width]), *inputs[width:]]

    def check(self) -> None:
        require_aligned(self.center, self.scale)
        require_aligned(self.knots, self.scores)


def fit_scaling(style: str, x: Floats, may_flag: Bools, fewest: int) -> tuple[FeatureStep, ...]:
    """The steps for one of `Recipe.numbers`. Features with the same gaps share one indicator.

    Every median or quantile that they hold rests on at least `fewest` rows, or is rounded.
    """
    if not x.shape[1]:
        return ()
    if style == "raw":
        return (ClipFeatures(LARGEST_RAW),)
    if style in ("imputed", "standard") and (steps := _fit_without_gaps(style, x, fewest)):
        return steps
    ordered = clip_in_place(np.array(x.T, order="C"), LARGEST_SUMMED)
    gaps = np.isnan(ordered)
    ordered.sort(axis=1)
    present = len(x) - gaps.sum(axis=1)
    low, median, high = _quantiles(ordered, present, np.array([0.25, 0.5, 0.75]), fewest).T
    patterns = {
        np.packbits(gaps[j]).tobytes(): j
        for j in np.flatnonzero(may_flag & (present < len(x)))[::-1]
    }
    impute = Impute(median.copy(), whole_numbers(sorted(patterns.values())))
    if style == "imputed":
        return impute, ClipFeatures(LARGEST_RAW)
    if style == "standard":
        np.copyto(ordered, median[:, np.newaxis], where=np.isnan(ordered))
        mean = ordered.mean(axis=1)
        spread = ordered.std(axis=1)
        # Beside the fill, the mean of so few values would give them away.
        few = (present > 0) & (present < fewest)
        mean[few], spread[few] = median[few], np.abs(median[few])
        return impute, Scale(mean, _usable(spread, mean))
    spread = _usable(_robust_spread(ordered, median, high - low, fewest), median)
    if style == "robust":
        return impute, Scale(impute.fill, spread, soft=True)
    return impute, _normal_scores(ordered, present, impute.fill, spread, fewest)


def _fit_without_gaps(style: str, x: Floats, fewest: int) -> tuple[FeatureStep, ...]:
    """The quick way for ordinary values, else nothing. A median for later gaps needs few rows."""
    if not -LARGEST_SUMMED < x.min(initial=0.0) <= x.max(initial=0.0) < LARGEST_SUMMED:
        return ()
    few = np.sort(x[sample_of(len(x), MEDIAN_ROWS)], axis=0)
    median = _quantiles(few.T, np.full(x.shape[1], len(few)), np.array([0.5]), fewest)[:, 0]
    impute = Impute(median, whole_numbers([]))
    if style == "imputed":
        return impute, ClipFeatures(LARGEST_RAW)
    mean, squares = x.mean(axis=0), np.zeros(x.shape[1])
    size = BATCH_CELLS // x.shape[1] + 1
    for start in range(0, len(x), size):
        centred = x[start : start + size] - mean
        squares += np.einsum("ij,ij->j", centred, centred)
    return impute, Scale(mean, _usable(np.sqrt(squares / len(x)), mean))


def fit_normal_scores(x: Floats) -> NormalScores:
    """For features without gaps."""
    no_flags = np.zeros(x.shape[1], dtype=bool)
    scores = fit_scaling("quantile", x.astype(np.float64), no_flags, FEWEST_SHARING)[-1]
    assert isinstance(scores, NormalScores)
    return scores


def _quantiles(ordered: Floats, present: Ints, shares: Floats, fewest: int) -> Floats:
    """(features, shares), from values sorted with the gaps last. 0 where all are gaps."""
    places = np.maximum(present - 1, 0)[:, np.newaxis] * shares
    if fewest > 1:
        return local_means(ordered, present, places, fewest)
    below = np.take_along_axis(ordered, np.floor(places).astype(np.intp), axis=1)
    above = np.take_along_axis(ordered, np.ceil(places).astype(np.intp), axis=1)
    return np.nan_to_num(below + (above - below) * (places % 1))


def _robust_spread(ordered: Floats, median: Floats, quartile_range: Floats, fewest: int) -> Floats:
    """Where most values are one and the same, the typical distance of the others from it."""
    spread = quartile_range.copy()
    tied = np.flatnonzero(spread == 0)
    distances = np.abs(ordered[tied] - median[tied, np.newaxis])
    distances[distances == 0] = np.nan
    distances.sort(axis=1)
    spread[tied] = _quantiles(distances, (distances > 0).sum(axis=1), np.array([0.5]), fewest)[:, 0]
    return spread


def _usable(spread: Floats, center: Floats) -> Floats:
    """1 where the spread is mere rounding error, which scaling would blow up."""
    return np.where(spread > 1e-12 * np.abs(center) + 1e-150, spread, 1.0)


def _squash(x: Floats, center: Floats, scale: Floats) -> Floats:
    z = clip_in_place(x, LARGEST_SUMMED) - center
    z /= np.abs(z) + scale
    return z


def _normal_scores(
    ordered: Floats, present: Ints, center: Floats, scale: Floats, fewest: int
) -> NormalScores:
    from scipy.special import ndtr, ndtri

    # Knots evenly spaced in the normal score follow the tails as closely as the middle.
    count = min(QUANTILES, ordered.shape[1] // 4 + 3)
    reach = -ndtri(0.5 / max(2, ordered.shape[1]))
    shares = ndtr(np.linspace(-reach, reach, count))
    steps = (shares - shares[0]) / (shares[-1] - shares[0])
    places = _squash(_quantiles(ordered, present, steps, fewest).T, center, scale).T
    offsets = 4.0 * np.arange(len(center))[:, np.newaxis]
    knots, first, ties = np.unique(places + offsets, return_index=True, return_counts=True)
    # Equal values share the middle of their ranks.
    scores = ndtri((shares[first % count] + shares[(first + ties - 1) % count]) / 2)
    # Beyond the training range the score stays level, up to a post at each end of the stretch.
    starts = np.flatnonzero(first % count == 0)
    ends = np.append(starts[1:], len(knots)) - 1
    knots = np.concatenate([knots, offsets[:, 0] - 1.5, offsets[:, 0] + 1.5])
    scores = np.concatenate([scores, scores[starts], scores[ends]])
    order = np.argsort(knots)
    return NormalScores(center, scale, knots[order], scores[order])
