"""Whether one of two streams has the higher mean, asked as often as one likes.

Each interval is a confidence sequence: the means against which a bettor has never grown rich.

Reference: Waudby-Smith and Ramdas (2024), "Estimating means of bounded random variables by
betting".
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from surefit._utils.arrays import Floats
from surefit._utils.errors import SurefitError
from surefit.stats._arguments import check_fraction, check_length, scaled_to_bounds
from surefit.stats._intervals.exact import anytime_ends


@dataclass(frozen=True)
class ABTest:
    """What `ab_test` returns.

    Attributes
    ----------
    difference : float
        The mean of `b` less that of `a`.
    low, high : float
        An interval for the true difference.
    level : float
        The chance that the intervals hold it at every look, however many there are.
    rows : tuple of int
        How many values `a` and `b` have.

    Examples
    --------
    >>> from surefit.stats import ab_test
    >>> ab_test([0, 1], [1, 1]).rows
    (2, 2)
    """

    difference: float
    low: float
    high: float
    level: float
    rows: tuple[int, int]

    @property
    def higher(self) -> str | None:
        """``"a"`` or ``"b"``, once its mean is shown to be the higher; until then None."""
        return "b" if self.low > 0 else "a" if self.high < 0 else None


def ab_test(
    a: ArrayLike,
    b: ArrayLike,
    *,
    bounds: tuple[float, float] = (0.0, 1.0),
    paired: bool = False,
    level: float = 0.95,
) -> ABTest:
    """Compare two means, with an interval that stays valid however often it is looked at.

    Call it again on all the values so far whenever more arrive, and stop when you like. If the
    means are equal, the chance that `higher` ever names one is at most ``1 - level``. The values
    of each stream must be independent, with a mean that does not change.

    Parameters
    ----------
    a, b : array
        Rewards or losses, **in the order of their arrival**. Sorted values void the interval.
    bounds : (float, float)
        The least and the most that a value can be, known before any is seen.
    paired : bool
        Whether ``a[i]`` and ``b[i]`` belong together, as two models' losses on one row do, or two
        visitors who were sent one each way. It needs fewer rows.
    level : float

    Examples
    --------
    >>> from surefit.stats import ab_test
    >>> old, new = [1, 0, 0, 0, 0] * 200, [1, 0, 1, 0, 0] * 200
    >>> print(ab_test(old[:50], new[:50]).higher)
    None
    >>> test = ab_test(old, new)
    >>> round(test.difference, 2), test.higher
    (0.2, 'b')
    """
    check_fraction("level", level)
    first, second = scaled_to_bounds("a", a, bounds), scaled_to_bounds("b", b, bounds)
    if paired:
        check_length("b", second, len(first))
        low, high = (2 * end - 1 for end in _ends((second - first + 1) / 2, (1 - level) / 2))
    else:
        # Either end can fail through either stream.
        (a_low, a_high), (b_low, b_high) = (_ends(x, (1 - level) / 4) for x in (first, second))
        low, high = b_low - a_high, b_high - a_low
    span, difference = bounds[1] - bounds[0], float(second.mean() - first.mean())
    return ABTest(span * difference, span * low, span * high, level, (len(first), len(second)))


def _ends(values: Floats, tail: float) -> tuple[float, float]:
    steps = np.diff(values)
    # Chance leaves 30 values of each of two kinds in order less than once in 10^16 times.
    is_mixed = min(np.sum(values > values.min()), np.sum(values < values.max())) >= 30
    if is_mixed and (steps.min() >= 0 or steps.max() <= 0):
        raise SurefitError("The values are sorted. Give them in the order in which they arrived.")
    return anytime_ends(values, tail)
