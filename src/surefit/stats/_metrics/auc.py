"""The area under the ROC curve; with three or more classes, the mean of each against the rest.

References: DeLong, DeLong and Clarke-Pearson (1988); Obuchowski (1997) for groups; Newcombe (2006).
"""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from surefit._utils.arrays import Bools, Floats
from surefit.stats._intervals import (
    Interval,
    effective_count,
    student_quantile,
)
from surefit.stats._metrics.base import Metric, given_priors, weighted_mean
from surefit.stats._metrics.classification import Brier
from surefit.stats._outcomes import Outcomes, unit_sums


class Ranking:
    """One class against the rest. Each side's shares sum to one."""

    def __init__(self, scores: Floats, is_positive: Bools, weight: Floats) -> None:
        self.is_positive = is_positive
        positive, negative = weight * is_positive, weight * ~is_positive
        self.sides = positive / positive.sum(), negative / negative.sum()
        self._ranks = np.unique(scores, return_inverse=True)[1]
        self._beaten = self._share_below(self.sides[1])
        area = float(self.sides[0] @ self._beaten)
        self.area = float(round(area)) if min(area, 1 - area) < 1e-12 else area

    def _share_below(self, shares: Floats) -> Floats:
        """Ties count half."""
        tied = np.bincount(self._ranks, shares)
        below: Floats = (np.cumsum(tied) - tied / 2)[self._ranks]
        return below

    def influence(self) -> Floats:
        placements = np.where(self.is_positive, self._beaten, 1 - self._share_below(self.sides[0]))
        influence: Floats = (self.sides[0] + self.sides[1]) * (placements - self.area)
        return influence


def _rankings(outcomes: Outcomes) -> Iterator[Ranking]:
    """One for each class that has rows both in and outside it."""
    binary = outcomes.classes == 2
    weight = outcomes.weight if binary else outcomes.row_weights()
    weight = np.ones(len(outcomes)) if weight is None else weight
    present = np.flatnonzero(np.bincount(outcomes.codes, weight, outcomes.classes))
    if len(present) > 1:
        for code in [outcomes.positive] if binary else present:
            yield Ranking(outcomes.predicted[:, code], outcomes.codes == code, weight)


class Auc(Metric):
    name, label = "auc", "AUC"
    meaning = "how often a row of a class is scored above a row of another"
    aliases: Sequence[str] = ("roc_auc", "roc_auc_ovr")
    higher_is_better = uses_ranks = has_fixed_baseline = is_routine = True

    @property
    def surrogate(self) -> Metric:
        return Brier()

    def value(self, outcomes: Outcomes) -> float:
        return weighted_mean(np.array([ranking.area for ranking in _rankings(outcomes)]), None)

    def influence(self, outcomes: Outcomes) -> Floats:
        influence: Floats = np.mean([each.influence() for each in _rankings(outcomes)], axis=0)
        return given_priors(influence, outcomes)

    def limits(self, outcomes: Outcomes) -> tuple[float, float]:
        return 0.0, 1.0

    def applies(self, outcomes: Outcomes) -> bool:
        return super().applies(outcomes) and bool(outcomes.class_totals.all())

    def interval(self, outcomes: Outcomes, level: float) -> Interval:
        tail = (1 - level) / 2
        if outcomes.classes == 2 and outcomes.independent:
            (ranking,) = _rankings(outcomes)
            return _outermost(_delong(ranking, tail), _newcombe(ranking.area, ranking.sides, tail))
        low, high, _ = self._resampled(outcomes, tail)
        seen = 1.0 if outcomes.classes == 2 else float(np.mean(outcomes.class_totals > 0))
        return Interval(seen * low, seen * high + 1 - seen)

    def _resampled(self, outcomes: Outcomes, tail: float) -> Interval:
        """Student's interval on the logit scale and the bootstrap-t, both over whole units."""
        linearised = self.linearised(outcomes)
        if linearised.count < 2:
            return Interval(0.0, 1.0)
        area = linearised.estimate
        flat = linearised.error == 0 or area in (0, 1)
        # With no spread to go by, the rows of a unit must be taken to move as one.
        units = outcomes.units if flat else None
        sides = [
            (unit_sums(each.sides[0], units), unit_sums(each.sides[1], units))
            for each in _rankings(outcomes)
        ]
        # The classes of a mean are pooled as if they were independent samples.
        pooled = tuple(np.concatenate(side) for side in zip(*sides, strict=True))
        floor = _newcombe(area, pooled, tail)
        if flat:
            return floor
        return _outermost(
            floor, _logit(area, linearised.margin(tail)), linearised.bootstrap_t(tail)
        )


def _outermost(*intervals: Interval | tuple[float, float]) -> Interval:
    return Interval(min(ends[0] for ends in intervals), max(ends[1] for ends in intervals))


def _logit(area: float, margin: float) -> Interval:
    from scipy.special import expit

    centre, margin = math.log(area / (1 - area)), margin / (area * (1 - area))
    return Interval(float(expit(centre - margin)), float(expit(centre + margin)))


def _delong(ranking: Ranking, tail: float) -> Interval:
    influence = ranking.influence()
    sides = influence[ranking.is_positive], influence[~ranking.is_positive]
    if ranking.area in (0, 1):
        return Interval(ranking.area, ranking.area)
    variance = sum(float(side @ side) * len(side) / max(len(side) - 1, 1) for side in sides)
    return _logit(ranking.area, student_quantile(1e9, 1 - tail) * math.sqrt(variance))


def _newcombe(area: float, sides: tuple[Floats, ...], tail: float) -> Interval:
    """Every true area from which the one seen is no more than the normal quantile away."""
    positives, negatives = map(effective_count, sides)
    scale = student_quantile(1e9, tail) ** 2 / (positives * negatives)
    others = (positives + negatives) / 2 - 1

    def end(outside: float) -> float:
        inside = area
        for _ in range(40):
            u = (inside + outside) / 2
            variance = u * (1 - u) * (1 + others * ((1 - u) / (2 - u) + u / (1 + u)))
            inside, outside = (u, outside) if (area - u) ** 2 <= scale * variance else (inside, u)
        return outside

    return Interval(end(0.0), end(1.0))
