"""Cut points near quantiles that give away no row's value."""

import math
from collections.abc import Iterable

import numpy as np

from surefit.arrays import Floats

FEWEST_SHARING = 5


def round_cuts(rising: Floats, shares: Iterable[float]) -> Floats:
    """For each share, a value that several rows have, or else a round number among its neighbours.

    >>> round_cuts(np.sqrt(np.arange(100.0)), [0.25, 0.9]).tolist()
    [5.0, 9.5]
    """
    if len(rising) < FEWEST_SHARING:
        return np.empty(0)
    reach, cuts = max(FEWEST_SHARING // 2, len(rising) // 200), []
    for share in shares:
        place = int(share * len(rising) + 1e-9)
        value = rising[place]
        first, after = rising.searchsorted(value), rising.searchsorted(value, "right")
        if after - first >= FEWEST_SHARING:
            cuts.append(float(value))
        else:
            start = min(max(place - reach, 0), len(rising) - 2 * reach - 1)
            cuts.append(_roundest(float(rising[start]), float(rising[start + 2 * reach])))
    return np.array(cuts)


def _roundest(low: float, high: float) -> float:
    """The number with the fewest digits that lies strictly between the two."""
    middle = low / 2 + high / 2
    if not 0 < high - low < math.inf:
        return middle if math.isfinite(middle) else 0.0
    digits = -math.ceil(math.log10(high - low))
    rounded = (round(middle, digits + more) for more in range(3))
    return next((cut + 0.0 for cut in rounded if low < cut < high), middle)
