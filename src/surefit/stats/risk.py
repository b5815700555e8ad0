"""A metric's estimate, its interval, and what they may be taken to mean."""

import dataclasses
import math
from typing import Any

from surefit.codec import require, storable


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
        from surefit.stats.metrics import METRICS

        is_share = self.metric in METRICS and METRICS[self.metric].is_share
        estimate, low, high = (
            format_figure(value, is_share, self.high - self.low)
            for value in (self.estimate, self.low, self.high)
        )
        kind = "exact" if self.exact else "approximate"
        rows = f"{self.rows:,} row{'' if self.rows == 1 else 's'}"
        interval = f"{kind} {100 * self.level:g}% interval {low} to {high}"
        return f"{self.metric} {estimate} on {rows}; {interval}\n{self.claim}"


def finite_or_none(value: Any) -> Any:
    return None if isinstance(value, float) and not math.isfinite(value) else value


def format_figure(value: float, is_share: bool = False, width: float = math.inf) -> str:
    """A number as text, with enough digits to tell apart the ends of an interval this wide."""
    if not math.isfinite(value):
        return "undefined" if math.isnan(value) else "infinity" if value > 0 else "-infinity"
    if is_share:
        value, width = 100 * value, 100 * width
    decimals = 1 if is_share else 2 - math.floor(math.log10(abs(value) or 1))
    if 0 < width < math.inf:
        needed = 1 - math.floor(math.log10(width))
        decimals = min(max(decimals, needed), decimals + 3) if value else decimals
        if not is_share:
            # A third digit that the interval dwarfs is noise, but a small value keeps its second.
            decimals = min(decimals, max(needed + 1, min(decimals - 1, needed + 2)))
    if decimals > 7 or abs(value) >= 1e15:
        return f"{value:.3g}"
    return f"{value:,.{max(decimals, 0)}f}{'%' if is_share else ''}"
