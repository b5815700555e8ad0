"""How decisions between two classes turn out at each of some thresholds."""

import numpy as np

from surefit._storage.codec import require, storable
from surefit._utils.arrays import Floats
from surefit._utils.privacy import FEWEST_SHARING, round_cuts
from surefit.stats._outcomes import Outcomes

# The shares of rows that lie below the thresholds, before those are rounded.
SHARES = (0.01, 0.02, *np.arange(1, 20) / 20, 0.98, 0.99)


@storable("cutoffs")
class Cutoffs:
    """`confusions` has, for each rising threshold, the share of rows by (true, decided) class."""

    rows: int
    thresholds: Floats
    confusions: Floats

    def check(self) -> None:
        is_even = self.thresholds.ndim == 1 and self.confusions.shape[1:] == (2, 2)
        require(is_even and len(self.thresholds) == len(self.confusions), "cut-offs are uneven")


def tabulate_cutoffs(outcomes: Outcomes, in_use: float | None) -> Cutoffs | None:
    """No fewer than five rows lie between two thresholds, or beyond one. None unless binary."""
    if outcomes.classes != 2:
        return None
    scores, positive = outcomes.predicted[:, outcomes.positive], outcomes.positive
    rising = np.sort(scores.astype(float))
    rounded = [_two_digits(cut) for cut in round_cuts(rising, SHARES) if 0 < cut < 1]
    # By threshold, how many rows lie below it.
    kept: dict[float, int] = {}
    for threshold in [0.5 if in_use is None else in_use, 0.5, *rounded]:
        below = int(rising.searchsorted(threshold))
        is_apart = all(abs(below - other) >= FEWEST_SHARING for other in kept.values())
        if is_apart and not 0 < min(below, len(rising) - below) < FEWEST_SHARING:
            kept[threshold] = below
    thresholds, shares = np.array(sorted(kept)), outcomes.row_shares()
    cells = (
        2 * outcomes.codes + np.where(scores >= cut, positive, 1 - positive) for cut in thresholds
    )
    confusions = np.reshape([np.bincount(each, shares, 4) for each in cells], (-1, 2, 2))
    return Cutoffs(len(outcomes), thresholds, confusions.astype(float))


def _two_digits(probability: float) -> float:
    """Of its distance from the nearer of 0 and 1."""
    return round(float(probability), 1 - int(np.floor(np.log10(min(probability, 1 - probability)))))
