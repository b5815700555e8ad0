"""How many test rows an interval of a wanted width needs."""

import math
from functools import partial

from surefit._utils.errors import SurefitError
from surefit.stats._arguments import check_between, check_fraction
from surefit.stats._intervals import (
    binomial_ends,
    student_quantile,
)
from surefit.stats._metrics import describe_metric
from surefit.stats._risk import Risk

_MOST_ROWS = 10**12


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
    metric = describe_metric(pilot.metric)
    is_share = metric.is_share and metric.uses_decisions and pilot.low >= 0
    model = partial(_binomial_width, pilot.estimate) if is_share else partial(_student_width, 1.0)
    return (pilot.high - pilot.low) * model(tail, rows) / model((1 - pilot.level) / 2, pilot.rows)
