"""Scores of the whole confusion matrix: the F scores, Matthews' correlation and Cohen's kappa.

Each gives its slope by every cell. That is its influence, and so its interval. It also gives the
best decisions: they are the cheapest ones when the slopes at the optimum are taken as gains.

Reference: Narasimhan, Ramaswamy, Saha and Agarwal (2015).
"""

from abc import abstractmethod
from collections.abc import Sequence

import numpy as np

from surefit._utils.arrays import Floats
from surefit.stats._intervals import (
    Interval,
    LinearisedEstimate,
    effective_count,
    share_hull,
)
from surefit.stats._metrics.base import (
    Metric,
    TunedMetric,
    absent_classes,
    balanced,
    balancing_costs,
    ratio,
)
from surefit.stats._metrics.classification import Brier, Error
from surefit.stats._metrics.mean_loss import mean_influence
from surefit.stats._metrics.rates import FALSE_NEGATIVE, FALSE_POSITIVE, TRUE_POSITIVE, Rate
from surefit.stats._outcomes import Outcomes, shares_of

_STEPS = 5


class ConfusionScore(TunedMetric):
    """From `least` to 1."""

    higher_is_better = True
    least = 0.0

    @property
    def surrogate(self) -> Metric:
        """Not the error: on rare classes, a good rule makes more mistakes than a constant does."""
        return Brier()

    @abstractmethod
    def slopes(self, matrix: Floats, positive: int) -> Floats:
        """Of the value, by each cell of a matrix that sums to one. A constant may be added."""

    def value(self, outcomes: Outcomes) -> float:
        return float(self.of_confusion(_confusion(outcomes), outcomes.positive))

    def influence(self, outcomes: Outcomes) -> Floats:
        slopes = self.slopes(_confusion(outcomes), outcomes.positive)
        return mean_influence(slopes[outcomes.codes, outcomes.decisions], outcomes)

    def limits(self, outcomes: Outcomes) -> tuple[float, float]:
        return self.least, 1.0

    def applies(self, outcomes: Outcomes) -> bool:
        return super().applies(outcomes) and not absent_classes(outcomes)

    def interval(self, outcomes: Outcomes, level: float) -> Interval:
        if np.count_nonzero(outcomes.class_totals) < 2 or (
            outcomes.priors is not None and absent_classes(outcomes)
        ):
            return Interval(self.least, 1.0)
        value, floor = self.value(outcomes), self._all_wrong(outcomes.classes)
        floor = floor if value > floor else self.least
        span, shares = 1 - floor, self._evidence(outcomes)
        scaled = (value - floor) / span
        influence = self.influence(outcomes) / span
        linearised = LinearisedEstimate.of(scaled, influence, shares, outcomes.units)
        interval = share_hull(linearised, level, effective_count(shares))
        return interval.through(lambda share: floor + span * share if share else self.least)

    def _all_wrong(self, classes: int) -> float:
        """Its value if even classes are all missed. From there to 1, it varies as a share does."""
        return self.least / (classes - 1)

    def _evidence(self, outcomes: Outcomes) -> Floats:
        """The rows' shares in it. Of two classes, it is no steadier than the rarer allows."""
        return (balanced(outcomes) if outcomes.classes == 2 else outcomes).row_shares()

    def implied_costs(self, outcomes: Outcomes) -> Floats:
        """By turns: the confusion that the probabilities expect, and the slopes there."""
        expected = outcomes.row_shares()[:, np.newaxis] * outcomes.predicted

        def confusion_under(costs: Floats) -> Floats:
            decided = (outcomes.predicted @ costs).argmin(axis=1)
            return np.array([np.bincount(decided, true, len(costs)) for true in expected.T])

        # The likeliest class stays unless a rule is better, so that a constant guesses that one.
        best: Floats = 1 - np.eye(outcomes.classes)
        costs = balancing_costs(expected.sum(axis=0))
        best_value = np.nan_to_num(self.of_confusion(confusion_under(best), outcomes.positive))
        for _ in range(_STEPS):
            matrix = confusion_under(costs)
            if (value := self.of_confusion(matrix, outcomes.positive)) > best_value + 1e-9:
                best, best_value = costs, value
            slopes = self.slopes(matrix, outcomes.positive)
            costs = np.diag(slopes)[:, np.newaxis] - slopes
            if not costs.any():
                break
        return best


def _confusion(outcomes: Outcomes) -> Floats:
    classes = outcomes.classes
    cells = classes * outcomes.codes + outcomes.decisions
    return np.bincount(cells, outcomes.row_shares(), classes**2).reshape(classes, -1).astype(float)


def _margins(matrices: Floats) -> tuple[Floats, Floats, Floats]:
    """Each class's share of the rows: rightly decided, in truth, and by decision."""
    shares = ratio(matrices, matrices.sum(axis=(-2, -1), keepdims=True))
    return np.diagonal(shares, axis1=-2, axis2=-1), shares.sum(axis=-1), shares.sum(axis=-2)


class FBeta(ConfusionScore):
    """Of the positive class; with three or more classes, the mean over those that occur."""

    name, label = "fbeta", "F score"
    meaning = "a mean of precision and sensitivity, in which sensitivity counts beta times as much"
    option: str | None = "beta"
    parameter = 1.0

    def _is_mean(self, classes: int) -> bool:
        return classes > 2

    def _parts(self, matrices: Floats, positive: int) -> tuple[Floats, Floats]:
        """Each class's score, and its share in the mean."""
        right, true, decided = _margins(matrices)
        sizes, classes = self.parameter**2 * true + decided, matrices.shape[-1]
        counted = 1.0 * (sizes > 0) * (self._is_mean(classes) or np.arange(classes) == positive)
        shares = ratio(counted, counted.sum(axis=-1, keepdims=True))
        return ratio((1 + self.parameter**2) * right, sizes), shares

    def of_confusion(self, matrices: Floats, positive: int) -> Floats:
        scores, shares = self._parts(matrices, positive)
        return np.where(shares.any(axis=-1), (scores * shares).sum(axis=-1), np.nan)

    def slopes(self, matrix: Floats, positive: int) -> Floats:
        scores, shares = self._parts(matrix, positive)
        weight = self.parameter**2
        scale = ratio(shares, weight * matrix.sum(axis=1) + matrix.sum(axis=0))
        dilution = np.add.outer(weight * scores * scale, scores * scale)
        return np.asarray(np.diag((1 + weight) * scale) - dilution)

    def _evidence(self, outcomes: Outcomes) -> Floats:
        if self._is_mean(outcomes.classes):
            return balanced(outcomes).row_shares()
        # The rows' parts in the denominator. Under priors the others have influence too.
        positive = outcomes.positive
        parts = self.parameter**2 * (outcomes.codes == positive) + (outcomes.decisions == positive)
        return shares_of(len(outcomes), outcomes.row_shares() * (parts + 1e-9))

    def interval(self, outcomes: Outcomes, level: float) -> Interval:
        """A class that does not occur may have any score."""
        low, high, _ = super().interval(outcomes, level)
        seen = float(np.mean(np.add(*_margins(_confusion(outcomes))[1:]) > 0))
        return Interval(seen * low, seen * high + 1 - seen)


class MacroF1(FBeta):
    name, label, option = "macro_f1", "Macro F1", None
    meaning = "the mean of every class's F1"
    aliases: Sequence[str] = ("f1_macro",)

    def _is_mean(self, classes: int) -> bool:
        return True


class _Overlap(Rate):
    right, wrong = TRUE_POSITIVE, (FALSE_POSITIVE, FALSE_NEGATIVE)


class F1(FBeta):
    """For two classes it is 2J / (1 + J), where J is a rate, and so its interval is exact."""

    name, label, option = "f1", "F1", None
    meaning = "the harmonic mean of precision and sensitivity"
    is_routine = True

    @property
    def surrogate(self) -> Metric:
        return Error()

    def value(self, outcomes: Outcomes) -> float:
        if outcomes.classes == 2:
            return _f1_of(_Overlap().value(outcomes))
        return super().value(outcomes)

    def interval(self, outcomes: Outcomes, level: float) -> Interval:
        if outcomes.classes == 2:
            return _Overlap().interval(outcomes, level).through(_f1_of)
        return super().interval(outcomes, level)

    def applies(self, outcomes: Outcomes) -> bool:
        return _Overlap().applies(outcomes) if outcomes.classes == 2 else super().applies(outcomes)


def _f1_of(overlap: float) -> float:
    return 2 * overlap / (1 + overlap)


class MatthewsCorrelation(ConfusionScore):
    """As in scikit-learn, it is 0 where the truth or the decision never varies."""

    name, label = "mcc", "Matthews correlation"
    meaning = "the correlation of the decided class with the true one"
    aliases: Sequence[str] = ("matthews_corrcoef",)
    has_fixed_baseline = True
    least = -1.0

    def of_confusion(self, matrices: Floats, positive: int) -> Floats:
        right, true, decided = _margins(matrices)
        covariance = (right - true * decided).sum(axis=-1)
        return np.clip(ratio(covariance, np.sqrt(_variance(true) * _variance(decided))), -1, 1)

    def slopes(self, matrix: Floats, positive: int) -> Floats:
        _, true, decided = _margins(matrix)
        if not (variances := _variance(true) * _variance(decided)):
            return np.zeros_like(matrix)
        of_covariance = np.eye(len(matrix)) - np.add.outer(decided, true)
        of_scale = np.add.outer(true / _variance(true), decided / _variance(decided))
        value = self.of_confusion(matrix, positive)
        return np.asarray(of_covariance / np.sqrt(variances) + value * of_scale)


def _variance(shares: Floats) -> Floats:
    """The chance that two rows differ in class; 0 where that is only rounding."""
    chance = 1 - np.square(shares).sum(axis=-1)
    return np.where(chance > 1e-12, chance, 0.0)


class Kappa(ConfusionScore):
    """One less the ratio of the disagreement to that of the same decisions made at random."""

    name, label = "kappa", "Cohen's kappa"
    meaning = "agreement with the truth, from 0 for chance to 1 for perfect"
    aliases: Sequence[str] = ("cohen_kappa",)
    has_fixed_baseline = True
    least = -1.0

    def _distances(self, classes: int) -> Floats:
        return 1 - np.eye(classes)

    def of_confusion(self, matrices: Floats, positive: int) -> Floats:
        distances, (_, true, decided) = self._distances(matrices.shape[-1]), _margins(matrices)
        seen = ratio((matrices * distances).sum(axis=(-2, -1)), matrices.sum(axis=(-2, -1)))
        by_chance = (true @ distances * decided).sum(axis=-1)
        return np.where(by_chance > 0, 1 - ratio(seen, by_chance), np.nan)

    def slopes(self, matrix: Floats, positive: int) -> Floats:
        distances, (_, true, decided) = self._distances(len(matrix)), _margins(matrix)
        if not (by_chance := true @ distances @ decided):
            return np.zeros_like(matrix)
        of_chance = np.add.outer(distances @ decided, true @ distances)
        unexplained = 1 - self.of_confusion(matrix, positive)
        return np.asarray((unexplained * of_chance - distances) / by_chance)


class QuadraticKappa(Kappa):
    name, label = "quadratic_kappa", "Quadratic kappa"
    meaning = "agreement with the truth beyond chance, where a miss counts by its distance squared"
    aliases: Sequence[str] = ()
    uses_class_order = True

    def _all_wrong(self, classes: int) -> float:
        return self.least

    def _distances(self, classes: int) -> Floats:
        return np.square(np.subtract.outer(np.arange(classes), np.arange(classes)), dtype=float)
