"""What losses too rare to have been seen may add to their mean.

A sample of a heavy-tailed loss usually lacks the largest values. Its mean and its spread are then
both too small, and no resampling can find what is not there.

References: Hill (1975); Weissman (1978).
"""

import math

import numpy as np

from surefit._utils.arrays import Floats
from surefit.stats._outcomes import Outcomes, unit_sums

# The tail's index is 0.5 where the variance of the loss becomes infinite, and 1 where its mean
# does. The allowance grows between these two.
LEAST_INDEX, MOST_INDEX = 0.4, 0.85
# The standard errors by which the index must exceed 1 for the interval to be left open.
ERRORS_TO_OPEN = 3.5
FEWEST_IN_A_TAIL, FEWEST_TO_OPEN = 3, 10


def unseen_loss(losses: Floats, outcomes: Outcomes) -> float:
    """By the tail of the rows' losses, or by that of the groups' if it is heavier."""
    parts = outcomes.row_shares() * (losses - min(float(losses.min()), 0.0))
    may_open = bool(outcomes.classes) or _has_a_wild_error(outcomes)
    levels = [parts] if outcomes.ordered else [parts, unit_sums(parts, outcomes.units)]
    return max(_unseen_mean(each, may_open) for each in levels)


def _has_a_wild_error(outcomes: Outcomes) -> bool:
    """A nearly perfect model has errors of all magnitudes too, but all small beside the target."""
    low, high = np.quantile(outcomes.truth, [0.05, 0.95])
    return bool(np.abs(outcomes.truth - outcomes.predicted[:, 0]).max() > high - low)


def _unseen_mean(parts: Floats, may_open: bool) -> float:
    """`parts` are the shares of the mean of rows or groups. Infinite if there seems to be no mean.

    A Pareto tail is fitted to the largest parts, and its mean is taken beyond the size that one
    part is expected to reach. That fades to nothing for light tails, where resampling serves.
    """
    count = min(int(len(parts) ** 0.55), int(np.count_nonzero(parts > 0)) - 1)
    if count < FEWEST_IN_A_TAIL:
        return 0.0
    largest = np.sort(parts)[: -count - 2 : -1]
    # Under a Pareto tail these are independent and exponential, with the index as their mean.
    spacings = -np.diff(np.log(largest)) * np.arange(1, count + 1)
    error = 1 / math.sqrt(count)
    # The median is not moved by one gap between a few real errors and many tiny ones.
    surely = min(spacings.mean(), np.median(spacings) / math.log(2)) / (1 + ERRORS_TO_OPEN * error)
    if may_open and surely > 1 and count >= FEWEST_TO_OPEN:
        return math.inf
    index = float(spacings.mean()) * (1 + error)
    reach = min(math.log(largest[-1]) + index * math.log(count), math.log(2 * largest[0]))
    index = min(max(index, LEAST_INDEX), MOST_INDEX)
    return math.exp(reach) * (index - LEAST_INDEX) / (1 - LEAST_INDEX) / (1 - index)
