"""Sensitivity, specificity, precision and NPV.

Each is the share of right decisions among certain rows. Given how many such rows there are, the
number right is binomial, so Clopper-Pearson is exact.
"""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from surefit._utils.arrays import Bools, Floats, Ints
from surefit.stats._intervals import (
    Interval,
    LinearisedEstimate,
    binomial_ends,
    effective_count,
    share_hull,
)
from surefit.stats._intervals.exact import exact_interval
from surefit.stats._metrics.base import (
    Metric,
    absent_classes,
    given_priors,
)
from surefit.stats._metrics.classification import Error
from surefit.stats._outcomes import Outcomes, shares_of

# The cells of a binary confusion matrix, numbered 2 * (truly positive) + (decided positive).
TRUE_NEGATIVE, FALSE_POSITIVE, FALSE_NEGATIVE, TRUE_POSITIVE = range(4)


class Rate(Metric):
    """The share of the `right` cell among itself and the `wrong` ones."""

    right: int
    wrong: tuple[int, ...]
    higher_is_better = uses_decisions = binary_only = is_share = is_routine = True
    can_choose = False

    @property
    def surrogate(self) -> Metric:
        return Error()

    def limits(self, outcomes: Outcomes) -> tuple[float, float]:
        return 0.0, 1.0

    def applies(self, outcomes: Outcomes) -> bool:
        return super().applies(outcomes) and not math.isnan(self.value(outcomes))

    def value(self, outcomes: Outcomes) -> float:
        outcomes = self._relevant(outcomes)
        if outcomes.priors is not None and absent_classes(outcomes):
            return math.nan
        return self.of_cells(np.bincount(_cells(outcomes), outcomes.row_weights(), 4).astype(float))

    def of_cells(self, cells: Floats) -> float:
        total = float(cells[self.right] + cells[list(self.wrong)].sum())
        return float(cells[self.right]) / total if total else math.nan

    def influence(self, outcomes: Outcomes) -> Floats:
        gaps = (_cells(outcomes) == self.right) - self.value(outcomes)
        return given_priors(self._shares(outcomes) * gaps, outcomes)

    def rows(self, outcomes: Outcomes) -> int:
        return int(self._counted(outcomes).sum())

    def interval(self, outcomes: Outcomes, level: float) -> Interval:
        outcomes = self._relevant(outcomes)
        if not outcomes.independent:
            shares, influence = self._shares(outcomes), self.influence(outcomes)
            if outcomes.priors is not None:
                # The rows outside the rate then have influence too, through their class's weight.
                shares = shares + 1e-9 * outcomes.row_shares()
            linearised = LinearisedEstimate.of(
                self.value(outcomes), influence, shares, outcomes.units
            )
            return share_hull(linearised, level, effective_count(shares))
        cells = np.bincount(_cells(outcomes), minlength=4).astype(float)
        if outcomes.priors is None:
            rows = self.rows(outcomes)
            return exact_interval(lambda tail: binomial_ends(cells[self.right], rows, tail), level)
        prior = float(outcomes.priors[outcomes.positive])
        return exact_interval(lambda tail: self._ends_under(prior, cells, tail), level)

    def _ends_under(self, prior: float, cells: Floats, tail: float) -> tuple[float, float]:
        """Every rate rises with both sensitivity and specificity, so their ends give its ends."""
        found = binomial_ends(cells[TRUE_POSITIVE], cells[2:].sum(), tail / 2)
        cleared = binomial_ends(cells[TRUE_NEGATIVE], cells[:2].sum(), tail / 2)
        scale = np.array([1 - prior, 1 - prior, prior, prior])
        low, high = (
            self.of_cells(scale * [specificity, 1 - specificity, 1 - sensitivity, sensitivity])
            for sensitivity, specificity in zip(found, cleared, strict=True)
        )
        return 0.0 if math.isnan(low) else low, 1.0 if math.isnan(high) else high

    def _relevant(self, outcomes: Outcomes) -> Outcomes:
        """Priors cannot change a rate within one true class."""
        one_class = all(cell // 2 == self.right // 2 for cell in self.wrong)
        has_priors = outcomes.priors is not None
        return replace(outcomes, priors=None) if one_class and has_priors else outcomes

    def _counted(self, outcomes: Outcomes) -> Bools:
        return np.isin(_cells(outcomes), [self.right, *self.wrong])

    def _shares(self, outcomes: Outcomes) -> Floats:
        weights = self._relevant(outcomes).row_shares() * self._counted(outcomes)
        return shares_of(len(outcomes), weights)


def _cells(outcomes: Outcomes) -> Ints:
    positive = outcomes.positive
    return np.asarray(2 * (outcomes.codes == positive) + (outcomes.decisions == positive))


class Sensitivity(Rate):
    name, label = "sensitivity", "Sensitivity"
    meaning = "the share of positive rows that are found"
    aliases: Sequence[str] = ("recall",)
    right, wrong = TRUE_POSITIVE, (FALSE_NEGATIVE,)


class Specificity(Rate):
    name, label = "specificity", "Specificity"
    meaning = "the share of negative rows that are cleared"
    right, wrong = TRUE_NEGATIVE, (FALSE_POSITIVE,)


class Precision(Rate):
    name, label = "precision", "Precision"
    meaning = "the share of rows called positive that are"
    right, wrong = TRUE_POSITIVE, (FALSE_POSITIVE,)


class NegativePredictiveValue(Rate):
    name, label = "npv", "NPV"
    meaning = "the share of rows called negative that are"
    right, wrong = TRUE_NEGATIVE, (FALSE_NEGATIVE,)
