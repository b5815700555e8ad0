"""How many test rows an interval of a wanted width needs."""

import math

from surefit.errors import SurefitError
from surefit.stats.approximate import student_quantile
from surefit.stats.arguments import check_between, check_fraction
from surefit.stats.exact import binomial_ends
from surefit.stats.risk import Risk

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
        metric from a pilot test, whose width is taken to shrink as the square root of the rows.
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
    elif not isinstance(expected, Risk):
        check_between("expected", expected, 0, 1)
    elif not 0 < expected.high - expected.low < math.inf:
        raise SurefitError("That risk's interval has no finite width to scale. Test on more rows.")

    def width_at(rows: int) -> float:
        if deviation is not None:
            return 2 * student_quantile(rows - 1, 1 - tail) * deviation / math.sqrt(rows)
        if isinstance(expected, Risk):
            scale = student_quantile(1e9, tail) / student_quantile(1e9, (1 - expected.level) / 2)
            return (expected.high - expected.low) * scale * math.sqrt(expected.rows / rows)
        low, high = binomial_ends(expected * rows, rows, tail)
        return high - low

    too_few, enough = 1, 2
    while not width_at(enough) <= width:
        too_few, enough = enough, 2 * enough
        if enough > _MOST_ROWS:
            raise SurefitError(f"No test set could give a width of {width:g}. Ask for a wider one.")
    while enough - too_few > 1:
        middle = (too_few + enough) // 2
        too_few, enough = (too_few, middle) if width_at(middle) <= width else (middle, enough)
    return enough
