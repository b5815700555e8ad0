"""What each column's values look like, as a few arrays with a row per column."""

from collections.abc import Sequence

import numpy as np

from surefit.arrays import Floats, Ints
from surefit.codec import require, storable
from surefit.findings.discretion import FEWEST_SHARING, rounded_values
from surefit.findings.sample import count_codes, is_kind
from surefit.tables.columns import Column

BARS = 20
QUANTILES = (0.0, 0.25, 0.5, 0.75, 1.0)
# Tukey's "far out": this many interquartile ranges beyond a quartile.
FENCE = 3


@storable("distributions")
class Distributions:
    """Summaries of columns. Dates are in days since 1970, and text is measured by its length.

    `missing`, `outliers` and `bars` are shares of the rows. The bars of a category are its
    commonest levels, named in `labels`; other bars divide `spans` evenly, and the outer two take in
    what lies beyond. `quantiles` are the least value, the quartiles and the greatest. Whatever does
    not apply to a column is NaN. If `rounded`, quantiles and spans are as `rounded_values` gives
    them, and a level of fewer than five rows has no bar.
    """

    names: tuple[str, ...]
    kinds: tuple[str, ...]
    reasons: tuple[str, ...]
    missing: Floats
    distinct: Ints
    mean: Floats
    quantiles: Floats
    outliers: Floats
    spans: Floats
    bars: Floats
    labels: tuple[tuple[str, ...], ...]
    rounded: bool = False

    def __len__(self) -> int:
        return len(self.names)

    def check(self) -> None:
        count = len(self)
        texts = (self.kinds, self.reasons, self.labels)
        vectors = (self.missing, self.distinct, self.mean, self.outliers)
        require(all(len(field) == count for field in texts), "a profile lacks columns")
        require(all(field.shape == (count,) for field in vectors), "a profile lacks columns")
        shapes = (self.quantiles.shape, self.spans.shape, self.bars.shape)
        expected = ((count, len(QUANTILES)), (count, 2), (count, BARS))
        require(shapes == expected, "a profile's distributions have the wrong shape")
        require(all(len(labels) <= BARS for labels in self.labels), "a profile has stray labels")


def describe(columns: Sequence[Column], values: Floats, rounded: bool = False) -> Distributions:
    """`values` has a row per column, as `sample.by_column` gives it."""
    ordered = np.sort(values, axis=1)
    absent = np.isnan(ordered)
    present = values.shape[1] - absent.sum(axis=1)
    distinct = ((ordered[:, 1:] != ordered[:, :-1]) & ~absent[:, 1:]).sum(axis=1) + (present > 0)
    categories = is_kind(columns, "category")
    ordered[categories] = np.nan
    fewest = FEWEST_SHARING if rounded else 1
    with np.errstate(all="ignore"):
        quantiles = _quantiles(ordered, present, QUANTILES, rounded)
        mean = np.where(categories | (present < fewest), np.nan, np.nansum(ordered, 1) / present)
        spans = _spans(quantiles[:, [0, -1]], _quantiles(ordered, present, (0.01, 0.99), rounded))
        bars = _bars(ordered, spans)
        outliers = np.where(is_kind(columns, "number"), _outliers(ordered, quantiles), np.nan)
    labels: list[tuple[str, ...]] = [()] * len(columns)
    for index in np.flatnonzero(categories).tolist():
        counts = np.bincount(values[index][values[index] >= 0].astype(np.intp))
        common = np.argsort(-counts, kind="stable")[: min(BARS, np.count_nonzero(counts >= fewest))]
        labels[index] = tuple(columns[index].levels[code] for code in common)
        bars[index, : len(common)] = counts[common]
        distinct[index] = len(columns[index].levels)
    rows = values.shape[1]
    return Distributions(
        names=tuple(column.name for column in columns),
        kinds=tuple(column.kind for column in columns),
        reasons=tuple(column.reason for column in columns),
        missing=1 - present / rows,
        distinct=distinct,
        mean=mean,
        quantiles=quantiles,
        outliers=outliers / rows,
        spans=spans,
        bars=(bars / rows).astype(np.float32),
        labels=tuple(labels),
        rounded=rounded,
    )


def _quantiles(ordered: Floats, present: Ints, levels: Sequence[float], rounded: bool) -> Floats:
    places = np.maximum(present - 1, 0)[:, None] * np.array(levels)
    if rounded:
        return rounded_values(ordered, places)
    below = np.take_along_axis(ordered, np.floor(places).astype(np.intp), axis=1)
    above = np.take_along_axis(ordered, np.ceil(places).astype(np.intp), axis=1)
    return np.asarray(below + (above - below) * (places % 1))


def _spans(whole: Floats, inner: Floats) -> Floats:
    """The whole range, unless a few far values would squeeze all the others into one bar."""
    inner_width = np.diff(inner)
    return np.where((inner_width > 0) & (np.diff(whole) > 2 * inner_width), inner, whole)


def _bars(ordered: Floats, spans: Floats) -> Floats:
    widths = np.diff(spans)
    places = (ordered - spans[:, :1]) * (BARS / np.where(widths > 0, widths, 1))
    codes = np.nan_to_num(np.clip(places, 0, BARS - 1), nan=BARS).astype(np.intp)
    return count_codes(codes, BARS + 1)[:, :BARS]


def _outliers(ordered: Floats, quantiles: Floats) -> Ints:
    """Where the middle half of the values are equal there is no scale, and nothing counts."""
    low, high = quantiles[:, [1]], quantiles[:, [3]]
    reach = np.where(high > low, FENCE * (high - low), np.inf)
    return np.asarray(((ordered < low - reach) | (ordered > high + reach)).sum(axis=1))
