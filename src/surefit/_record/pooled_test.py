"""The test's outcomes in groups of rows with like predictions: all that its pictures need."""

import numpy as np

from surefit._storage.codec import require, storable
from surefit._utils.arrays import Floats, Ints, is_array
from surefit._utils.privacy import FEWEST_SHARING
from surefit.stats._outcomes import Outcomes

MOST_CURVES = 40
MOST_NUMBER_GROUPS = 30
# A group may hold this share of the rows beyond it, so the ends of a curve keep their detail.
GROWTH = 0.05


@storable("outcome_groups")
class Groups:
    """By rising prediction: each group's share of the weight, and its means.

    `squares` sums its rows' squared shares, and `spread` is their errors' standard deviation.
    """

    share: Floats
    squares: Floats
    predicted: Floats
    observed: Floats
    spread: Floats

    def check(self) -> None:
        arrays = (self.share, self.squares, self.predicted, self.observed, self.spread)
        require(all(is_array(a, "f", (len(self.share),)) for a in arrays), "uneven groups")
        require(len(self.share) > 0, "a test has no groups")


@storable("pooled_test")
class PooledTest:
    rows: int
    # Of the number, of the positive class of two, or of the likeliest class of more.
    overall: Groups
    # Of each of three or more classes against the rest, unless they are too many to draw.
    by_class: tuple[Groups, ...] = ()
    # A line for each pair of true and decided class that occurs, with its count.
    confusion: Ints | None = None

    def check(self) -> None:
        if self.confusion is not None:
            require(is_array(self.confusion, "i", (None, 3)), "a confusion has the wrong shape")
            is_whole = (self.confusion >= 0).all() and self.confusion[:, 2].sum() == self.rows
            require(is_whole, "a confusion does not count the rows")


def pool_test(outcomes: Outcomes, fewest: int = FEWEST_SHARING) -> PooledTest | None:
    """None if the rows would not fill one group of `fewest`."""
    rows, stated, classes = len(outcomes), outcomes.predicted, outcomes.classes
    if rows < fewest:
        return None
    if not classes:
        fewest = max(fewest, rows // MOST_NUMBER_GROUPS)
        return PooledTest(rows, _groups(stated[:, 0], outcomes.truth, np.ones(rows) / rows, fewest))

    def of_class(code: int | Ints) -> Groups:
        own = stated[np.arange(rows), code]
        return _groups(own, 1.0 * (outcomes.codes == code), outcomes.row_shares(), fewest)

    cells, counts = np.unique(outcomes.codes * classes + outcomes.decisions, return_counts=True)
    return PooledTest(
        rows,
        of_class(outcomes.positive if classes == 2 else stated.argmax(axis=1)),
        tuple(map(of_class, range(classes))) if 2 < classes <= MOST_CURVES else (),
        np.column_stack([*np.divmod(cells, classes), counts]),
    )


def _groups(predicted: Floats, truth: Floats, shares: Floats, fewest: int) -> Groups:
    order = np.argsort(predicted, kind="stable")
    predicted, truth, shares = predicted[order].astype(float), truth[order], shares[order]
    starts = _starts(predicted, fewest)
    totals = np.add.reduceat(shares, starts)

    def means(values: Floats) -> Floats:
        return np.asarray(np.add.reduceat(shares * values, starts) / np.maximum(totals, 1e-300))

    errors = truth - predicted
    errors -= np.repeat(means(errors), np.diff(starts, append=len(errors)))
    squares = np.add.reduceat(shares**2, starts)
    return Groups(totals, squares, means(predicted), means(truth), np.sqrt(means(errors**2)))


def _starts(rising: Floats, fewest: int) -> Ints:
    """Where each group begins. Equal predictions stay together."""
    starts, rows = [0], len(rising)
    while True:
        size = max(fewest, int(GROWTH * min(starts[-1], rows - starts[-1])))
        start = int(np.searchsorted(rising, rising[starts[-1] + size - 1], "right"))
        if start > rows - fewest:
            return np.array(starts)
        starts.append(start)
