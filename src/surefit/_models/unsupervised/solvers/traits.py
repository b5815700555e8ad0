"""What sets each cluster apart, in the table's own words."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from surefit._checks.statistics import commonest
from surefit._models.unsupervised.solvers.space import FARTHEST
from surefit._schema.columns import TEXT_KINDS, Column, Rows
from surefit._utils import formatting
from surefit._utils.arrays import Bools, Floats, Ints
from surefit._utils.privacy import FEWEST_SHARING

MOST_TRAITS, MOST_LEVELS = 3, 32
# In standard deviations: how far a cluster's mean must lie from that of all rows to be named.
LEAST_SHIFT = 0.3

Trait = tuple[float, str]


def describe_clusters(
    columns: Sequence[Column], rows: Rows, labels: Ints
) -> tuple[tuple[str, ...], ...]:
    """For each cluster, a phrase on each of the few columns in which it differs most."""
    plain = [(c, rows.values[:, j]) for j, c in enumerate(columns) if c.kind not in TEXT_KINDS]
    described = []
    for label in range(labels.max() + 1):
        best = (max(_traits(*each, labels == label), default=(0.0, "")) for each in plain)
        strongest = sorted(best, reverse=True)[:MOST_TRAITS]
        described.append(tuple(words for shift, words in strongest if shift >= LEAST_SHIFT))
    return tuple(described)


def _traits(column: Column, values: Floats, inside: Bools) -> Iterator[Trait]:
    yield from _share(f"{column.name} is missing", np.isnan(values), inside)
    if column.kind == "category":
        for code in commonest(values[inside], MOST_LEVELS).tolist():
            yield from _share(f'{column.name} is "{column.levels[code]}"', values == code, inside)
        return
    known = np.isfinite(values) & (np.abs(values) < 1e150)
    if (known & inside).sum() < FEWEST_SHARING or not (spread := values[known].std()):
        return
    overall = values[known].mean()
    own = np.clip(values[known & inside], overall - FARTHEST * spread, overall + FARTHEST * spread)
    is_date, is_high = column.kind == "date", bool(own.mean() > overall)
    word = (("low", "high"), ("early", "late"))[is_date][is_high]
    written: Callable[[float], str] = formatting.date if is_date else formatting.number
    # To a hundredth of the spread or so: further digits would be those of single rows.
    digits = 1 - int(np.floor(np.log10(spread)))
    means = (
        written(round(float(mean), digits)) for mean in (values[known & inside].mean(), overall)
    )
    yield (
        abs(own.mean() - overall) / spread,
        f"{word} {column.name} (mean {' against '.join(means)})",
    )


def _share(phrase: str, holds: Bools, inside: Bools) -> Iterator[Trait]:
    own, overall = holds[inside].mean(), holds.mean()
    if own > overall and holds[inside].sum() >= FEWEST_SHARING:
        yield (own - overall) / holds.std(), f"{phrase} ({own:.0%} against {overall:.0%})"
