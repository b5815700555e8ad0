"""Where to cut the positive class's probability, learnt from out-of-fold predictions."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

from surefit.arrays import Floats
from surefit.errors import SurefitError, quoted, warn
from surefit.stats.outcomes import Outcomes

BAGS = 25
# The best cut of many rows is steady enough without all the bags.
_MOST_BAGGED_ROWS = 1_000_000


class Confusion(NamedTuple):
    """The weight in each cell, at every cut from the lowest to the highest."""

    tp: Floats
    fp: Floats
    fn: Floats
    tn: Floats


def _share(right: Floats, wrong: Floats) -> Floats:
    total = right + wrong
    return np.divide(right, total, out=np.zeros_like(total), where=total > 0)


# Higher is better in each.
CURVES: dict[str, Callable[[Confusion], Floats]] = {
    "f1": lambda c: _share(2 * c.tp, c.fp + c.fn),
    "balanced_error": lambda c: _share(c.tp, c.fn) + _share(c.tn, c.fp),
}
# With each, whether the cut should be the highest that reaches the goal, or the lowest.
GOALS: dict[str, tuple[Callable[[Confusion], Floats], bool]] = {
    "sensitivity": (lambda c: _share(c.tp, c.fn), True),
    "specificity": (lambda c: _share(c.tn, c.fp), False),
    "precision": (lambda c: _share(c.tp, c.fp), False),
    "npv": (lambda c: _share(c.tn, c.fn), True),
}


class Cuts:
    """Every cut that sorts the rows differently, each midway between two probabilities."""

    def __init__(self, outcomes: Outcomes) -> None:
        scores = outcomes.predicted[:, outcomes.positive].astype(float)
        distinct, self._ranks = np.unique(scores, return_inverse=True)
        self._is_positive = outcomes.codes == outcomes.positive
        above = np.nextafter(distinct, 2)
        between = np.maximum((distinct + np.append(distinct[1:], 1.0)) / 2, above)
        self.thresholds = np.concatenate([[0.0], between])

    def confusion(self, weight: Floats) -> Confusion:
        fn, tn = (
            np.concatenate([[0.0], np.cumsum(np.bincount(self._ranks, weight * side))])
            for side in (self._is_positive, ~self._is_positive)
        )
        return Confusion(fn[-1] - fn, tn[-1] - tn, fn, tn)


def best_cut(outcomes: Outcomes, metric: str, bags: int = BAGS) -> float:
    """The median of the best cuts of reweighted rows, since the one best cut is noisy."""
    cuts, shares = Cuts(outcomes), outcomes.row_shares()
    rng = np.random.default_rng(0)
    bags = min(bags, _MOST_BAGGED_ROWS // len(shares))
    weights = [shares, *(shares * rng.exponential(size=len(shares)) for _ in range(bags - 1))]
    best = sorted(int(np.argmax(CURVES[metric](cuts.confusion(each)))) for each in weights)
    return float(cuts.thresholds[best[len(best) // 2]])


def cut_reaching(outcomes: Outcomes, goal: Mapping[str, float]) -> float:
    """The cut that just reaches a wanted rate, and gives up the least for it."""
    name, wanted = next(iter(goal.items()), ("", 0.0))
    if len(goal) != 1 or name not in GOALS or not 0 < wanted <= 1:
        raise SurefitError(
            f"threshold cannot be {dict(goal)}. Give one of {quoted(GOALS)} with a fraction, "
            'such as {"sensitivity": 0.9}.'
        )
    curve, highest = GOALS[name]
    cuts = Cuts(outcomes)
    rates = curve(cuts.confusion(outcomes.row_shares()))
    if rates.max() < wanted - 1e-9:
        warn(
            f"No threshold reached a {name} of {wanted:.1%} in cross-validation, so the one that "
            f"came nearest ({rates.max():.1%}) is used. Ask for less, or add rows or columns."
        )
    reaching = np.flatnonzero(rates >= min(wanted, rates.max()) - 1e-9)
    return float(cuts.thresholds[reaching[-1 if highest else 0]])


def expected_f1_cut(outcomes: Outcomes) -> float:
    """For true probabilities the best cut is half the best F1, which needs no labels to find."""
    scores, shares = outcomes.predicted[:, outcomes.positive], outcomes.row_shares()
    expected = shares * scores
    cut, positives = 0.0, float(expected.sum())
    for _ in range(5):
        chosen = scores >= cut
        cut = float(expected @ chosen) / (positives + float(shares @ chosen) or 1.0)
    return cut or 0.5
