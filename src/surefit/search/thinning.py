"""Which of its members' fold models a blend keeps. Each one costs time at every prediction.

What a mean of fold models gains falls off as one over their number. Members that take different
folds pool that gain, so a dozen in all do nearly as well as a hundred.
"""

from collections.abc import Mapping

from surefit.predictors.base import RowPredictor
from surefit.search.attempt import Attempt, Score

MODELS_PER_BLEND = 12


def kept_count(score: Score, weight: float) -> int:
    """In step with the member's weight. A lone member keeps at least one whole round of folds."""
    models = len(score.predictors)
    in_all = max(MODELS_PER_BLEND, models // len(score.rounds))
    return min(models, max(1, round(weight * in_all)))


def kept_models(weights: Mapping[Attempt, float]) -> dict[Attempt, list[RowPredictor]]:
    """Each member starts at the fold after the last one taken, so that all rows count alike."""
    kept, taken = {}, 0
    for attempt, weight in weights.items():
        models, count = attempt.scored.predictors, kept_count(attempt.scored, weight)
        kept[attempt] = [models[(taken + step) % len(models)] for step in range(count)]
        taken += count
    return kept
