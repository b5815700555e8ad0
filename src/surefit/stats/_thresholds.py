"""Where to cut the positive class's probability, learnt from out-of-fold predictions."""

from collections.abc import Mapping

import numpy as np

from surefit._utils.arrays import Floats
from surefit._utils.errors import SurefitError, quoted, warn
from surefit.stats._metrics import METRICS
from surefit.stats._metrics.base import TunedMetric, ratio
from surefit.stats._metrics.rates import FALSE_NEGATIVE, Rate
from surefit.stats._outcomes import Outcomes

BAGS = 25
# The best cut of many rows is steady enough without all the bags.
_MOST_BAGGED_ROWS = 1_000_000


class Cuts:
    """Every cut that sorts the rows differently, each midway between two probabilities."""

    def __init__(self, outcomes: Outcomes) -> None:
        scores = outcomes.predicted[:, outcomes.positive].astype(float)
        distinct, self._ranks = np.unique(scores, return_inverse=True)
        self._is_positive = outcomes.codes == outcomes.positive
        above = np.nextafter(distinct, 2)
        between = np.maximum((distinct + np.append(distinct[1:], 1.0)) / 2, above)
        self.thresholds = np.concatenate([[0.0], between])

    def confusion(self, weight: Floats) -> Floats:
        """At each cut, the weight by (true, decided) class, with the positive class second."""
        fn, tn = (
            np.concatenate([[0.0], np.cumsum(np.bincount(self._ranks, weight * side))])
            for side in (self._is_positive, ~self._is_positive)
        )
        return np.stack([tn, tn[-1] - tn, fn, fn[-1] - fn], axis=1).reshape(-1, 2, 2)


def best_cut(outcomes: Outcomes, metric: TunedMetric, bags: int = BAGS) -> float:
    """The median of the best cuts of reweighted rows, since the one best cut is noisy."""
    cuts, shares = Cuts(outcomes), outcomes.row_shares()
    rng = np.random.default_rng(0)
    bags = min(bags, _MOST_BAGGED_ROWS // len(shares))
    weights = [shares, *(shares * rng.exponential(size=len(shares)) for _ in range(bags - 1))]
    pick = np.nanargmax if metric.higher_is_better else np.nanargmin
    best = sorted(int(pick(metric.of_confusion(cuts.confusion(each), 1))) for each in weights)
    return float(cuts.thresholds[best[len(best) // 2]])


def cut_reaching(outcomes: Outcomes, goal: Mapping[str, float]) -> float:
    """The cut that just reaches a wanted rate, and gives up the least for it."""
    name, wanted = next(iter(goal.items()), ("", 0.0))
    goals = {each.name: each for each in METRICS.values() if isinstance(each, Rate)}
    if len(goal) != 1 or name not in goals or not 0 < wanted <= 1:
        raise SurefitError(
            f"threshold cannot be {dict(goal)}. Give one of {quoted(goals)} with a fraction, "
            'such as {"sensitivity": 0.9}.'
        )
    rate, cuts = goals[name], Cuts(outcomes)
    cells = cuts.confusion(outcomes.row_shares()).reshape(-1, 4)
    rates = ratio(cells[:, rate.right], cells[:, [rate.right, *rate.wrong]].sum(axis=1))
    if rates.max() < wanted - 1e-9:
        warn(
            f"No threshold reached a {name} of {wanted:.1%} in cross-validation, so the one that "
            f"came nearest ({rates.max():.1%}) is used. Ask for less, or add rows or columns."
        )
    reaching = np.flatnonzero(rates >= min(wanted, rates.max()) - 1e-9)
    # A rate that misses spoil falls as the cut rises.
    return float(cuts.thresholds[reaching[-1 if FALSE_NEGATIVE in rate.wrong else 0]])
