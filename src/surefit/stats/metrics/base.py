"""What every metric declares."""

import math
from abc import ABC, abstractmethod

import numpy as np

from surefit.arrays import Floats
from surefit.stats.approximate import LinearisedEstimate
from surefit.stats.claims import held_out_claim
from surefit.stats.exact import Interval
from surefit.stats.outcomes import TIME_BLOCKS, Outcomes
from surefit.stats.risk import Risk
from surefit.stats.spells import rise_ahead, step_correlation, stretch

_MOST_LOG_RATIO = 3.0
# With about this many groups or fewer, Student's margin is short for a skewed loss even as a ratio.
_SKEWED_BELOW = 3
_OPEN = "these rows are too few, or their largest losses too extreme, to set a limit on it"
_TREND = "these rows show a trend, and the interval allows for it to go on as long again"


class Metric(ABC):
    """A way to score predictions, with the interval that suits it."""

    name: str
    label: str
    task = "classification"
    binary_only = False
    higher_is_better = False
    # Whether it scores the decided classes, not the probabilities.
    uses_decisions = False
    # Whether it is printed as a percentage.
    is_share = False
    # Whether it makes sense as the one thing to optimise: sensitivity alone does not.
    can_choose = True

    @property
    def surrogate(self) -> str:
        """The name of the per-row loss to race, compare and monitor on."""
        return self.name

    @abstractmethod
    def value(self, outcomes: Outcomes) -> float:
        """The metric on its usual scale; NaN where the rows leave it undefined."""

    @abstractmethod
    def losses(self, outcomes: Outcomes) -> Floats:
        """The surrogate's loss for each row, to be averaged with `outcomes.row_weights()`."""

    @abstractmethod
    def influence(self, outcomes: Outcomes) -> Floats:
        """Each row's part in the error of `value`, to first order. They sum to zero."""

    @abstractmethod
    def limits(self, outcomes: Outcomes) -> tuple[float, float]:
        """The least and the most that it can be, whatever the rows."""

    @abstractmethod
    def interval(self, outcomes: Outcomes, level: float) -> Interval:
        """For rows on which `value` is finite. `risk` clips it to the limits."""

    def applies(self, outcomes: Outcomes) -> bool:
        """Whether it suits the task and is defined on these rows."""
        if (self.task == "classification") != bool(outcomes.classes):
            return False
        if not outcomes.row_shares().any():
            return False
        return not self.binary_only or outcomes.classes == 2

    def rows(self, outcomes: Outcomes) -> int:
        """How many rows the figure rests on."""
        return len(outcomes)

    def caveat(self, outcomes: Outcomes) -> str:
        """Words to add to the claim, where these rows are a special case."""
        return ""

    def linearised(self, outcomes: Outcomes) -> LinearisedEstimate:
        influence = self.influence(outcomes)
        return LinearisedEstimate.of(
            self.value(outcomes), influence, outcomes.row_shares(), outcomes.units
        )

    def spell_correlation(self, outcomes: Outcomes) -> float:
        """How alike neighbouring stretches of time-ordered rows are in their effect on it."""
        return step_correlation(self.influence(outcomes))

    def worsening(self, outcomes: Outcomes, level: float) -> float:
        """How much worse it may be over as many time-ordered rows again; 0 with no clear trend."""
        blocks = [self.value(outcomes.take(outcomes.units == k)) for k in range(TIME_BLOCKS)]
        return rise_ahead(np.array(blocks) * (-1 if self.higher_is_better else 1), level)

    def risk(self, outcomes: Outcomes, level: float = 0.95) -> Risk:
        """The estimate and its interval, for rows that played no part in any choice."""
        estimate = self.value(outcomes) if len(outcomes) else math.nan
        least, most = self.limits(outcomes)
        if math.isfinite(estimate):
            interval, caveat = self.interval(outcomes, level), self.caveat(outcomes)
            if outcomes.units is not None and len(outcomes) >= TIME_BLOCKS:
                interval, trend = self._dependent(outcomes, estimate, interval, level)
                caveat = "; ".join(filter(None, (caveat, trend)))
            if math.isinf(interval.high - interval.low) and not caveat:
                caveat = _OPEN
            least, most = min(least, estimate), max(most, estimate)
            low = float(np.clip(interval.low, least, estimate))
            high = float(np.clip(interval.high, estimate, most))
        else:
            interval, low, high = Interval(least, most), least, most
            caveat = "these rows leave it undefined, so the interval is its whole range"
        exact = interval.bounds is not None
        bound = interval.bounds[not self.higher_is_better] if interval.bounds else None
        return Risk(
            metric=self.name,
            estimate=estimate,
            low=low,
            high=high,
            level=level,
            exact=exact,
            bound=bound if bound is None else float(np.clip(bound, low, high)),
            higher_is_better=self.higher_is_better,
            rows=self.rows(outcomes),
            claim=held_out_claim(outcomes, exact, caveat),
        )

    def _dependent(
        self, outcomes: Outcomes, estimate: float, interval: Interval, level: float
    ) -> tuple[Interval, str]:
        """The interval widened for few groups, long spells and a trend, with words for the last."""
        sign = -1 if self.higher_is_better else 1
        best, worst = self.limits(outcomes)[::sign]
        better, worse = (abs(end - estimate) for end in interval[:2][::sign])
        factor = stretch(self.spell_correlation(outcomes), level) if outcomes.ordered else 1.0
        if math.isinf(worst) and 0 < (loss := abs(estimate - best)) < math.inf:
            # Easy groups, or a quiet spell, shrink the spread with the loss: margins are ratios.
            linearised = self.linearised(outcomes)
            skew = 1 + (_SKEWED_BELOW / linearised.count) ** 2
            margin = factor * skew * linearised.margin((1 - level) / 2)
            worse = max(factor * worse, loss * math.expm1(min(margin / loss, _MOST_LOG_RATIO)))
            better = max(better, -loss * math.expm1(-factor * better / loss))
        else:
            better, worse = factor * better, factor * worse
        rise = self.worsening(outcomes, level) if outcomes.ordered else 0.0
        low, high = (estimate - sign * better, estimate + sign * max(worse, rise))[::sign]
        return Interval(low, high), _TREND if rise > worse else ""


def weighted_mean(values: Floats, weight: Floats | None) -> float:
    total = len(values) if weight is None else float(weight.sum())
    if not total:
        return math.nan
    return float(values.sum() if weight is None else values @ weight) / total


def absent_classes(outcomes: Outcomes) -> bool:
    """Whether a class that counts has no row."""
    counts = True if outcomes.priors is None else outcomes.priors > 0
    return bool(np.any(counts & (outcomes.class_totals == 0)))


def given_priors(influence: Floats, outcomes: Outcomes) -> Floats:
    """Under priors the class shares are given, so only the spread within classes is chance."""
    if outcomes.priors is None:
        return influence
    shares = outcomes.row_shares()
    totals = np.bincount(outcomes.codes, shares, outcomes.classes)
    sums = np.bincount(outcomes.codes, influence, outcomes.classes)
    within: Floats = influence - shares * (sums / np.where(totals, totals, 1))[outcomes.codes]
    return within
