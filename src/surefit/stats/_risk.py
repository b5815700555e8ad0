"""A metric's estimate, its interval, and what they may be taken to mean."""

import dataclasses
import math
from functools import partial
from typing import Any

import numpy as np

from surefit._storage.codec import require, storable
from surefit._utils.errors import SurefitError
from surefit._utils.formatting import finite_or_none, format_figure
from surefit.stats._arguments import check_between, check_fraction
from surefit.stats._intervals import (
    Interval,
    binomial_ends,
    student_quantile,
)
from surefit.stats._metrics import Metric, describe_metric
from surefit.stats._metrics.base import _OPEN
from surefit.stats._outcomes import TIME_BLOCKS, Outcomes, held_out_claim

_MOST_ROWS = 10**12


@storable("risk", eq=True)
class Risk:
    """How well a predictor does by one metric, on that metric's usual scale.

    Attributes
    ----------
    metric : str
        The metric's name.
    estimate : float
        Its value on the rows scored; NaN if they leave it undefined.
    low, high : float
        The two-sided interval. An end that the rows cannot fix is the metric's own limit, which
        may be infinite.
    level : float
        How often such an interval holds the true value.
    exact : bool
        Whether it does so at every sample size, not only in large samples.
    bound : float or None
        The one-sided finite-sample bound at `level`, on the unfavourable side, where one exists.
    higher_is_better : bool
        Which side is the favourable one.
    rows : int
        How many rows the figure rests on.
    claim : str
        One sentence on what the numbers cover.

    Examples
    --------
    >>> import surefit
    >>> risk = surefit.certify([0, 1] * 50, [0, 1] * 45 + [1, 0] * 5, "error")
    >>> risk.estimate, risk.exact
    (0.1, True)
    >>> print(risk)
    error 10.0% on 100 rows; exact 95% interval 4.9% to 17.6%
    Interval for this predictor's risk on new rows from the same source...
    """

    metric: str
    estimate: float
    low: float
    high: float
    level: float
    exact: bool
    bound: float | None
    higher_is_better: bool
    rows: int
    claim: str

    def check(self) -> None:
        require(self.low <= self.high and 0 < self.level < 1, "a risk's interval is malformed")

    def to_dict(self) -> dict[str, Any]:
        """The fields, fit for JSON: a figure that is undefined or infinite becomes None."""
        return {name: finite_or_none(value) for name, value in dataclasses.asdict(self).items()}

    def __str__(self) -> str:
        is_share = describe_metric(self.metric).is_share
        estimate, low, high = (
            format_figure(value, is_share, self.high - self.low)
            for value in (self.estimate, self.low, self.high)
        )
        kind = "exact" if self.exact else "approximate"
        rows = f"{self.rows:,} row{'' if self.rows == 1 else 's'}"
        interval = f"{kind} {100 * self.level:g}% interval {low} to {high}"
        return f"{self.metric} {estimate} on {rows}; {interval}\n{self.claim}"


def estimate_risk(metric: Metric, outcomes: Outcomes, level: float = 0.95) -> Risk:
    """The estimate and its interval, for rows that played no part in any choice."""
    estimate = metric.value(outcomes) if len(outcomes) else math.nan
    least, most = metric.limits(outcomes)
    if math.isfinite(estimate):
        interval, caveat = metric.interval(outcomes, level), metric.caveat(outcomes)
        if outcomes.units is not None and len(outcomes) >= TIME_BLOCKS:
            interval, trend = metric._dependent(outcomes, estimate, interval, level)
            caveat = "; ".join(filter(None, (caveat, trend)))
        if math.isinf(interval.high - interval.low) and not caveat:
            caveat = _OPEN
        least, most = min(least, estimate), max(most, estimate)
        low = float(np.clip(interval.low, least, estimate))
        high = float(np.clip(interval.high, estimate, most))
    else:
        interval, low, high = Interval(least, most), least, most
        caveat = "these rows leave it undefined, so the interval is its whole range"
    exact = interval.bounds is not None
    bound = interval.bounds[not metric.higher_is_better] if interval.bounds else None
    return Risk(
        metric=metric.name,
        estimate=estimate,
        low=low,
        high=high,
        level=level,
        exact=exact,
        bound=bound if bound is None else float(np.clip(bound, low, high)),
        higher_is_better=metric.higher_is_better,
        rows=metric.rows(outcomes),
        claim=held_out_claim(outcomes, exact, caveat),
    )


# How many test rows an interval of a wanted width needs.


def rows_needed(
    width: float,
    expected: float | Risk = 0.5,
    *,
    deviation: float | None = None,
    level: float = 0.95,
) -> int:
    """The number of test rows that gives an interval `width` wide, from end to end.

    Parameters
    ----------
    width : float
        On the metric's scale: 0.04 for an error known to about two points either way.
    expected : float or Risk
        The error rate that you expect; the default of 0.5 is the worst case. For sensitivity and
        the like, the answer counts the rows of that rate's own denominator. Or a `Risk` of any
        metric from a pilot test, whose width is scaled to the number of rows.
    deviation : float, optional
        In place of `expected`: the standard deviation of any loss per row, for Student's interval.
    level : float

    Examples
    --------
    >>> from surefit.stats import rows_needed
    >>> rows_needed(0.04, expected=0.1)
    914
    >>> rows_needed(0.5, deviation=2.0)
    249
    """
    check_between("width", width, 0)
    check_fraction("level", level)
    tail = (1 - level) / 2
    if deviation is not None:
        check_between("deviation", deviation, 0)
        width_at = partial(_student_width, deviation, tail)
    elif isinstance(expected, Risk):
        width_at = partial(_scaled_width, expected, tail)
    else:
        check_between("expected", expected, 0, 1)
        width_at = partial(_binomial_width, expected, tail)
    too_few, enough = 1, 2
    while not width_at(enough) <= width:
        too_few, enough = enough, 2 * enough
        if enough > _MOST_ROWS:
            raise SurefitError(f"No test set could give a width of {width:g}. Ask for a wider one.")
    while enough - too_few > 1:
        middle = (too_few + enough) // 2
        too_few, enough = (too_few, middle) if width_at(middle) <= width else (middle, enough)
    return enough


def _student_width(deviation: float, tail: float, rows: int) -> float:
    return 2 * student_quantile(rows - 1, 1 - tail) * deviation / math.sqrt(rows)


def _binomial_width(share: float, tail: float, rows: int) -> float:
    low, high = binomial_ends(share * rows, rows, tail)
    return high - low


def _scaled_width(pilot: Risk, tail: float, rows: int) -> float:
    """Near 0 or 1 a share's interval does not shrink as the square root, as others' do."""
    if not 0 < pilot.high - pilot.low < math.inf or not math.isfinite(pilot.estimate):
        raise SurefitError("That risk's interval has no finite width to scale. Test on more rows.")
    is_share = describe_metric(pilot.metric).is_share and pilot.low >= 0
    model = partial(_binomial_width, pilot.estimate) if is_share else partial(_student_width, 1.0)
    return (pilot.high - pilot.low) * model(tail, rows) / model((1 - pilot.level) / 2, pilot.rows)
