"""A metric's estimate, its interval, and what they may be taken to mean."""

import dataclasses
import math
from typing import Any

import numpy as np

from surefit._storage.codec import require, storable
from surefit._utils.formatting import finite_or_none, format_figure, visible
from surefit.stats._claims import held_out_claim
from surefit.stats._intervals import (
    Interval,
)
from surefit.stats._intervals.serial import stretch
from surefit.stats._metrics import Metric, describe_metric
from surefit.stats._outcomes import TIME_BLOCKS, Outcomes

_MOST_LOG_RATIO = 3.0
# With about this many groups or fewer, Student's margin is short for a skewed loss even as a ratio.
_SKEWED_BELOW = 3
_OPEN = "these rows are too few, or their largest losses too extreme, to set a limit on it"
_TREND = "these rows show a trend, and the interval allows for it to go on as long again"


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
        return f"{self.metric} {estimate} on {rows}; {interval}\n{visible(self.claim)}"


def estimate_risk(metric: Metric, outcomes: Outcomes, level: float = 0.95) -> Risk:
    """The estimate and its interval, for rows that played no part in any choice."""
    estimate = metric.value(outcomes) if len(outcomes) else math.nan
    least, most = metric.limits(outcomes)
    if math.isfinite(estimate):
        interval, caveat = metric.interval(outcomes, level), metric.caveat(outcomes)
        if outcomes.units is not None and len(outcomes) >= TIME_BLOCKS:
            interval, trend = _allowing_for_dependence(metric, outcomes, estimate, interval, level)
            caveat = "; ".join(filter(None, (caveat, trend)))
        if math.isinf(interval.high - interval.low) and not caveat:
            caveat = _OPEN
        least, most = min(least, estimate), max(most, estimate)
        low = float(np.clip(interval.low, least, estimate))
        high = float(np.clip(interval.high, estimate, most))
    else:
        interval, low, high = Interval(least, most), least, most
        caveat = "these rows leave it undefined, so the interval is its whole range"
    if metric.option:
        caveat = "; ".join(filter(None, (f"{metric.option} is {metric.parameter:g}", caveat)))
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


def _allowing_for_dependence(
    metric: Metric, outcomes: Outcomes, estimate: float, interval: Interval, level: float
) -> tuple[Interval, str]:
    """The interval widened for few groups, long spells and a trend, with words for the last."""
    sign = -1 if metric.higher_is_better else 1
    best, worst = metric.limits(outcomes)[::sign]
    better, worse = (abs(end - estimate) for end in interval[:2][::sign])
    factor = stretch(metric.spell_correlation(outcomes), level) if outcomes.ordered else 1.0
    if math.isinf(worst) and 0 < (loss := abs(estimate - best)) < math.inf:
        # Easy groups, or a quiet spell, shrink the spread with the loss: margins are ratios.
        linearised = metric.linearised(outcomes)
        skew = 1 + (_SKEWED_BELOW / linearised.count) ** 2
        margin = factor * skew * linearised.margin((1 - level) / 2)
        worse = max(factor * worse, loss * math.expm1(min(margin / loss, _MOST_LOG_RATIO)))
        better = max(better, -loss * math.expm1(-factor * better / loss))
    else:
        better, worse = factor * better, factor * worse
    rise = metric.worsening(outcomes, level) if outcomes.ordered else 0.0
    low, high = (estimate - sign * better, estimate + sign * max(worse, rise))[::sign]
    return Interval(low, high), _TREND if rise > worse else ""


def with_caveats(risk: Risk, *caveats: str) -> Risk:
    """The risk, with these clauses at the end of its claim. Empty ones add nothing."""
    if not any(caveats):
        return risk
    claim = "; ".join([risk.claim.removesuffix("."), *filter(None, caveats)])
    return dataclasses.replace(risk, claim=f"{claim}.")
