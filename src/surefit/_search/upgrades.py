"""Upgrades: fits to all the training rows that replace a blend's fold models, where time allows."""

from collections import Counter
from collections.abc import Mapping

from surefit._models.predictors import RowPredictor
from surefit._search.attempt import Attempt
from surefit._search.costs import seconds_in_turn
from surefit._search.ensembling import MODELS_PER_BLEND, kept_count

# The most of the budget that is kept back for upgrades.
UPGRADE_SHARE = 0.25
# One that is late costs nothing but its time, so it needs little margin.
UPGRADE_MARGIN = 1.05
# A fit to all the training rows is worth at least so many fold models.
FOLD_MODELS_PER_REFIT = 2


def upgrades(weights: Mapping[Attempt, float], seconds: float, slots: int) -> Counter[Attempt]:
    """How often to refit each member in this time. Those that gain most for it get theirs first."""
    wanted = [
        (turn * attempt.refit_seconds / weight, attempt)
        for attempt, weight in weights.items()
        for turn in range(1, _wanted(attempt, weight) + 1)
    ]
    counts: Counter[Attempt] = Counter()
    for _, attempt in sorted(wanted, key=lambda each: each[0]):
        if upgrade_seconds(counts + Counter([attempt]), slots) <= seconds:
            counts[attempt] += 1
    return counts


def _wanted(member: Attempt, weight: float) -> int:
    """How many fits to all the training rows would replace the fold models that it keeps."""
    if not (member.is_whole and member.method.reads_columns):
        return 0
    most = kept_count(member.scored, weight) if member.method.varies_by_seed else 1
    return min(most, round(weight * MODELS_PER_BLEND / FOLD_MODELS_PER_REFIT))


def upgrade_seconds(counts: Mapping[Attempt, int], slots: int) -> float:
    return UPGRADE_MARGIN * seconds_in_turn(counts, slots)


def upgraded(
    member: Attempt, kept: list[RowPredictor], refits: list[RowPredictor]
) -> list[RowPredictor]:
    """A member's models, once `refits` have replaced those of the `kept` that they stand for."""
    if not member.method.varies_by_seed:
        return refits
    return refits + kept[FOLD_MODELS_PER_REFIT * len(refits) :]
