"""The range that a regression's predictions and intervals keep to."""

import math

import numpy as np

from surefit._evaluation.labelled import Labels
from surefit._models.predictors import Clip
from surefit._parsing.words import words_in
from surefit._schema.columns import Target
from surefit._utils.arrays import Floats, Values
from surefit._utils.errors import SurefitError, warn
from surefit.stats._conformal import OPEN

Bounds = tuple[float, float]
PERCENT_WORDS = {"pct", "perc", "percent", "percentage", "percentile"}
SHARE_WORDS = {"share", "fraction", "proportion", "probability", "prob"}
# Fewer rows than this may lie between 0 and 1 by chance.
FEWEST_IN_A_SHARE = 30
# A ceiling shows in this many rows that lie on it, or that are missing beyond it.
ROWS_AT_A_CEILING = 3
# The correlation with time from which a target may just not have passed a ceiling yet.
RISING = 0.7


def target_range(target: Target, train: Labels, given: Bounds | None) -> Clip | None:
    """The last step of the predictor: the bounds given, or those that the training rows show."""
    if target.classes:
        return None
    if given is not None:
        _check(target.name, train.y, given)
        return None if given == OPEN else Clip(*given)
    if train.y.min() < 0:
        return None
    return Clip(0.0, _ceiling(target.name, train.y, train.structure.time))


def interval_range(clip: Clip | None, truth: Values, is_given: bool) -> Bounds:
    """A bound that was only inferred does not bind the intervals if a test row lies beyond it."""
    if clip is None:
        return OPEN
    return (
        clip.least if is_given or np.all(truth >= clip.least) else -math.inf,
        clip.most if is_given or np.all(truth <= clip.most) else math.inf,
    )


def _check(name: str, y: Values, bounds: Bounds) -> None:
    low, high = bounds
    outside = int(np.count_nonzero((y < low) | (y > high)))
    where = f"the bounds {low:g} to {high:g}"
    if outside == len(y):
        raise SurefitError(
            f'"{name}" runs from {y.min():g} to {y.max():g}, and no row of it is within {where}. '
            "Give bounds in the target's own units."
        )
    if outside:
        warn(
            f'"{name}" is outside {where} in {outside:,} of {len(y):,} training rows. No '
            "prediction or interval can reach such values, and the risk counts them as errors. "
            "Widen the bounds, or correct those rows."
        )


def _ceiling(name: str, y: Values, time: Floats | None) -> float:
    """1 for a share, 100 for a percentage, and otherwise none."""
    words = set(words_in(name))
    has_settled = len(y) >= FEWEST_IN_A_SHARE and (time is None or not _is_rising(y, time))
    if y.max() <= 1 and (has_settled or words & SHARE_WORDS or _pile_up(y, 1)):
        return 1.0
    # Many things stay under 100. Were there no wall, the last two tenths would go on thinning.
    before, last = np.histogram(y, [80, 90, 100])[0]
    is_cut_off = has_settled and last * min(last / max(before, 1), 1) >= ROWS_AT_A_CEILING
    if y.max() <= 100 and (is_cut_off or "%" in name or words & PERCENT_WORDS or _pile_up(y, 100)):
        return 100.0
    return math.inf


def _pile_up(y: Values, ceiling: float) -> bool:
    return bool(np.count_nonzero(y == ceiling) >= ROWS_AT_A_CEILING)


def _is_rising(y: Values, time: Floats) -> bool:
    y, time = y - y.mean(), time - time.mean()
    return bool(y @ time > RISING * np.linalg.norm(y) * np.linalg.norm(time))
