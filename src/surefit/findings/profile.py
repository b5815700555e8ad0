"""A summary of a table that stands in for it in reports. It holds no rows."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from surefit.arrays import Floats, Ints, Values
from surefit.codec import require, storable
from surefit.findings.association import between_columns, with_target
from surefit.findings.distributions import Distributions, describe
from surefit.findings.sample import by_column, draw, is_kind, sample_size
from surefit.tables.columns import Column, Target
from surefit.tables.rows import Rows

MOST_ROWS = 20_000
MOST_ASSOCIATION_ROWS = 5000
MOST_PAIR_ROWS = 2000
MOST_PAIRED = 100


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
    comparable = np.flatnonzero(~is_kind(columns, "text", "image"))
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
