"""A summary of a table that stands in for it in reports. It holds no rows."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from surefit._checks.statistics import (
    between_columns,
    by_column,
    commonest,
    count_codes,
    draw,
    is_kind,
    sample_size,
    with_target,
)
from surefit._schema.columns import TEXT_KINDS, Column, Rows, Target
from surefit._storage.codec import require, storable
from surefit._utils.arrays import Floats, Ints, Values
from surefit._utils.privacy import FEWEST_SHARING, rounded_values

BARS = 20
QUANTILES = (0.0, 0.25, 0.5, 0.75, 1.0)
# Tukey's "far out": this many interquartile ranges beyond a quartile.
FENCE = 3
MOST_ROWS = 20_000
MOST_ASSOCIATION_ROWS = 5000
MOST_PAIR_ROWS = 2000
MOST_PAIRED = 100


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
    """`values` has a row per column, as `by_column` gives it."""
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
        common = commonest(values[index], BARS, fewest)
        labels[index] = tuple(columns[index].levels[code] for code in common)
        bars[index, : len(common)] = (values[index] == common[:, np.newaxis]).sum(axis=1)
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


@storable("profile")
class Profile:
    """The columns and the target of `rows` rows, of which `sampled` were looked at.

    `association` is each column's with the target: NaN for text and images, or with no target.
    `pairs` holds the associations among the columns at the positions `paired`, which in a wide
    table are those that go most closely with the target.
    """

    rows: int
    sampled: int
    columns: Distributions
    target: Distributions | None
    association: Floats
    paired: Ints
    pairs: Floats

    def closest(self) -> dict[int, tuple[int, float]]:
        """For each paired column, the other that it goes with most closely, and how closely."""
        if len(self.paired) < 2:
            return {}
        others = self.pairs - 2 * np.eye(len(self.paired))
        return {
            int(own): (int(self.paired[row.argmax()]), float(row.max()))
            for own, row in zip(self.paired, others, strict=True)
        }

    def check(self) -> None:
        count, paired = len(self.columns), len(self.paired)
        require(self.association.shape == (count,), "a profile lacks associations")
        require(self.pairs.shape == (paired, paired), "a profile's pairs have the wrong shape")
        require(np.isin(self.paired, np.arange(count)).all(), "a profile pairs unknown columns")
        require(self.target is None or len(self.target) == 1, "a profile has several targets")


def profile_table(
    columns: Sequence[Column],
    rows: Rows,
    target: Target | None,
    y: Values | None,
    *,
    sampled: int | None = None,
    rounded: bool = False,
) -> Profile:
    """Summarise the rows. Distributions use `sampled` of them; by default, few enough for a fit.

    If `rounded`, it holds no value that fewer than five rows share.
    """
    positions = draw(len(rows), sampled or sample_size(len(columns), MOST_ROWS))
    values = by_column(columns, rows, positions)
    categories = is_kind(columns, "category")
    comparable = np.flatnonzero(~is_kind(columns, *TEXT_KINDS))
    association = np.full(len(columns), np.nan)
    if target is not None and y is not None:
        some = slice(MOST_ASSOCIATION_ROWS)
        association[comparable] = with_target(
            values[comparable, some],
            categories[comparable],
            y[positions[some]],
            bool(target.classes),
        )
    paired = np.sort(comparable[np.argsort(-association[comparable], kind="stable")[:MOST_PAIRED]])
    pairs = between_columns(values[paired, :MOST_PAIR_ROWS], categories[paired])
    distributions = describe(columns, values, rounded)
    return Profile(
        rows=len(rows),
        sampled=len(positions),
        columns=distributions if len(positions) == len(rows) else _made_exact(distributions, rows),
        target=None if target is None or y is None else _describe_target(target, y, rounded),
        association=association,
        paired=paired,
        pairs=pairs.astype(np.float32),
    )


def _describe_target(target: Target, y: Values, rounded: bool) -> Distributions:
    levels = tuple(map(str, target.classes))
    column = Column(target.name, "category" if levels else "number", levels, target.reason)
    # A model names every class, however rare.
    return describe([column], y.astype(np.float64)[None], rounded and not levels)


def _made_exact(sampled: Distributions, rows: Rows) -> Distributions:
    """A sample misses the extremes and rare gaps, which are cheap to take from all the rows."""
    is_stored = np.array([name not in rows.texts for name in sampled.names], dtype=bool)
    missing = 1 - np.isfinite(rows.values).sum(axis=0) / len(rows)
    quantiles = sampled.quantiles.copy()
    for end, extreme in () if sampled.rounded else ((0, np.fmin), (-1, np.fmax)):
        exact = extreme.reduce(rows.values, axis=0)
        usable = np.isfinite(exact) & ~np.isnan(quantiles[:, end])
        quantiles[usable, end] = exact[usable]
    missing = np.where(is_stored, missing, sampled.missing)
    return replace(sampled, missing=missing, quantiles=quantiles)
