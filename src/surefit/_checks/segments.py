"""Where a model does worst: found on the training rows, measured on the test rows.

A search for bad segments always finds some, so their losses on the rows that it searched are too
gloomy. The test rows played no part in the search, and say how bad each really is.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from surefit._checks.statistics import by_column, commonest, draw, is_kind, sample_size, with_target
from surefit._schema.columns import Column, Rows
from surefit._storage.codec import require, storable
from surefit._utils import formatting
from surefit._utils.arrays import Bools, Floats, Ints
from surefit._utils.privacy import round_cuts
from surefit.stats._intervals import LinearisedEstimate, hull, share_hull
from surefit.stats._outcomes import shares_of

MOST_ROWS = 10_000
MOST_COLUMNS = 15
MOST_LEVELS = 12
MOST_SEGMENTS = 5
LEAST_ROWS = 20
LEAST_TEST_ROWS = 10
LEAST_SHARE = 0.04
# In standard errors above the mean loss. Chance can reach it; the test rows then tell.
LEAST_EXCESS = 2.5
_CUTS = (0.05, 0.1, 0.25, 0.5, 0.75, 0.9, 0.95)


@storable("segment", eq=True)
class Segment:
    """Rows that meet every one of `conditions`, and their mean loss beside that of all rows.

    The test figures are NaN where there are no such test rows, and the interval where too few.
    """

    conditions: tuple[str, ...]
    share: float
    train_loss: float
    train_overall: float
    test_rows: int
    test_loss: float
    low: float
    high: float
    test_overall: float

    def check(self) -> None:
        require(self.conditions and self.test_rows >= 0, "a segment is empty")


@dataclass(frozen=True)
class _Condition:
    index: int
    relation: str
    value: float = math.nan

    def holds(self, values: Floats) -> Bools:
        own = values[self.index]
        if self.relation == "missing":
            return np.asarray(np.isnan(own))
        compare = {"is": np.equal, "≤": np.less_equal, ">": np.greater}[self.relation]
        return np.asarray(compare(own, self.value))

    def text(self, columns: Sequence[Column]) -> str:
        column = columns[self.index]
        if self.relation == "missing":
            return f"{column.name} is missing"
        if self.relation == "is":
            return f'{column.name} is "{column.levels[int(self.value)]}"'
        if column.kind == "date":
            side = "is after" if self.relation == ">" else "is no later than"
            return f"{column.name} {side} {formatting.date(self.value)}"
        subject = f"length of {column.name}" if column.kind == "text" else column.name
        return f"{subject} {self.relation} {self.value:.12g}"


def worst_segments(
    columns: Sequence[Column],
    train_rows: Rows,
    train_losses: Floats,
    test_rows: Rows | None,
    test_losses: Floats | None,
    level: float,
    *,
    test_group: Ints | None = None,
    train_weight: Floats | None = None,
    test_weight: Floats | None = None,
) -> tuple[Segment, ...]:
    """`train_losses` are out of fold, and NaN for rows that no fold scored."""
    scored = np.flatnonzero(np.isfinite(train_losses))
    if len(scored) < 3 * LEAST_ROWS or not len(columns):
        return ()
    positions = scored[draw(len(scored), sample_size(len(columns), MOST_ROWS))]
    values, losses = by_column(columns, train_rows, positions), train_losses[positions]
    if test_rows is None or test_losses is None:
        test_rows, test_losses = train_rows.take(slice(0)), np.zeros(0)
    test_values = by_column(columns, test_rows, slice(None))
    weight = np.ones(len(losses)) if train_weight is None else train_weight[positions]
    test_weight = np.ones(len(test_losses)) if test_weight is None else test_weight
    segments = []
    for conditions, inside in _search(columns, values, losses, weight):
        tested = np.logical_and.reduce([condition.holds(test_values) for condition in conditions])
        group = None if test_group is None else test_group[tested]
        low, high = _interval(test_losses[tested], test_weight[tested], group, level)
        segments.append(
            Segment(
                conditions=tuple(condition.text(columns) for condition in conditions),
                share=float(inside.mean()),
                train_loss=_mean(losses[inside], weight[inside]),
                train_overall=_mean(losses, weight),
                test_rows=int(tested.sum()),
                test_loss=_mean(test_losses[tested], test_weight[tested]),
                low=low,
                high=high,
                test_overall=_mean(test_losses, test_weight),
            )
        )
    return tuple(segments)


def _search(
    columns: Sequence[Column], values: Floats, losses: Floats, weight: Floats
) -> Iterator[tuple[list[_Condition], Bools]]:
    """The worst single conditions on different columns, each narrowed by a second if that pays."""
    # One wild loss would otherwise make every segment that holds its row look bad.
    capped = np.minimum(losses, np.quantile(losses, 0.995, method="higher"))
    conditions = [
        c for i in _telling(columns, values, capped) for c in _conditions(columns, values, i)
    ]
    influence = weight * (capped - _mean(capped, weight))
    if not conditions or capped.std() == 0 or not influence.std() > 0:
        return
    masks = np.array([condition.holds(values) for condition in conditions])
    marks, standard = masks.astype(np.float32), influence / influence.std()
    singles = _excess(marks, standard, np.ones(len(losses), dtype=bool))
    indices = np.array([condition.index for condition in conditions])
    taken: list[Bools] = []
    for _ in range(2 * MOST_SEGMENTS):
        first = int(singles.argmax())
        if singles[first] < 1 or len(taken) == MOST_SEGMENTS:
            return
        pairs = _excess(marks, standard, masks[first])
        second = int(pairs.argmax())
        narrows = pairs[second] > 1.1 * singles[first] + 1
        chosen, excess = ([first, second], pairs[second]) if narrows else ([first], singles[first])
        inside = np.logical_and.reduce(masks[chosen])
        singles[indices == indices[first]] = -np.inf
        is_new = all((inside & other).sum() < 0.5 * (inside | other).sum() for other in taken)
        if is_new and excess >= LEAST_EXCESS:
            taken.append(inside)
            yield [conditions[position] for position in chosen], inside


def _telling(columns: Sequence[Column], values: Floats, losses: Floats) -> Ints:
    usable = np.flatnonzero(~is_kind(columns, "image", "tags", "vector"))
    if len(usable) <= MOST_COLUMNS:
        return usable
    categories = is_kind(columns, "category")[usable]
    strength = with_target(values[usable, :3000], categories, losses[:3000], is_class=False)
    return usable[np.argsort(-strength, kind="stable")[:MOST_COLUMNS]]


def _conditions(columns: Sequence[Column], values: Floats, index: int) -> Iterator[_Condition]:
    present = values[index][~np.isnan(values[index])]
    if len(present) < values.shape[1]:
        yield _Condition(index, "missing")
    if not len(present):
        return
    if columns[index].kind == "category":
        for code in commonest(present, MOST_LEVELS):
            yield _Condition(index, "is", float(code))
        return
    # Cuts are rounded before they are used, so that the words describe the rows exactly.
    cuts = round_cuts(np.sort(present), _CUTS)
    if not len(cuts):
        return
    if columns[index].kind == "date":
        cuts = np.nextafter(np.floor(cuts) + 1, -np.inf)
    else:
        digits = 3 + max(
            0, int(np.log10((np.abs(cuts).max() + 1e-300) / (np.ptp(cuts) or np.inf) + 1))
        )
        cuts = np.array([float(f"{cut:.{digits}g}") for cut in cuts])
    for cut in np.unique(cuts):
        yield _Condition(index, "≤", float(cut))
        yield _Condition(index, ">", float(cut))


def _excess(marks: Floats, standard: Floats, within: Bools) -> Floats:
    """By how many standard errors each condition's rows, among `within`, exceed the mean loss."""
    rows = len(standard)
    sizes, totals = (marks @ np.stack([within, within * standard], axis=1, dtype=np.float32)).T
    allowed = (sizes >= max(LEAST_ROWS, LEAST_SHARE * rows)) & (sizes <= 0.6 * rows)
    deviation = np.sqrt(np.maximum(sizes * (1 - sizes / rows), 1))
    return np.where(allowed, totals / deviation, -np.inf)


def _mean(losses: Floats, weight: Floats) -> float:
    return float(np.average(losses, weights=weight)) if weight.any() else math.nan


def _interval(
    losses: Floats, weight: Floats, group: Ints | None, level: float
) -> tuple[float, float]:
    if np.count_nonzero(weight) < LEAST_TEST_ROWS:
        return math.nan, math.nan
    shares, mean = shares_of(len(losses), weight), _mean(losses, weight)
    estimate = LinearisedEstimate.of(mean, shares * (losses - mean), shares, group)
    interval = (share_hull if np.isin(losses, (0, 1)).all() else hull)(estimate, level)
    return max(interval.low, 0.0) if losses.min() >= 0 else interval.low, interval.high
