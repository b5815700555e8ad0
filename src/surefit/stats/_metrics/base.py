"""What every metric declares."""

import copy
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, Self

import numpy as np

from surefit._utils.arrays import Floats, Values
from surefit._utils.errors import SurefitError
from surefit.stats._intervals import (
    Interval,
    LinearisedEstimate,
    bounded_ends,
    effective_count,
    exact_interval,
    hull,
    rise_ahead,
    share_hull,
    step_correlation,
    stretch,
    unseen_mean,
)
from surefit.stats._outcomes import TIME_BLOCKS, Outcomes, unit_sums
from surefit.stats._training_loss import TrainingLoss

_MOST_LOG_RATIO = 3.0
# With about this many groups or fewer, Student's margin is short for a skewed loss even as a ratio.
_SKEWED_BELOW = 3
_OPEN = "these rows are too few, or their largest losses too extreme, to set a limit on it"
_TREND = "these rows show a trend, and the interval allows for it to go on as long again"
LossFunction = Callable[[Any, Any], Any]


class Metric(ABC):
    """A way to score predictions, with the interval that suits it.

    It declares all that the rest of surefit needs to know of it.
    """

    name: str
    label: str
    # For the report, as the words after "which is".
    meaning = "a loss of the user's own"
    # scikit-learn's names for the scorers that put models in the same order.
    aliases: Sequence[str] = ()
    task = "classification"
    binary_only = False
    higher_is_better = False
    # Whether it is printed as a percentage.
    is_share = False
    # Whether anyone can picture it, so that a report may open with it; and how it is then said.
    is_plain = False
    phrase = ""
    # Whether it makes sense as the one thing to optimise: sensitivity alone does not.
    can_choose = True
    # Whether it is measured in every run that it applies to, and not only when it is chosen.
    is_routine = False
    # The option that sets `parameter`, if it has one.
    option: str | None = None
    parameter: float | None = None
    # Whether it scores the decided classes, not the probabilities; or only the rows' order.
    uses_decisions = False
    uses_ranks = False
    needs_costs = False
    # Whether another rule than that of the likeliest class serves it better.
    tunes_decision = False
    # Whether `training_loss` rewards just what it does. Others move in steps, and steer poorly.
    is_smooth = False
    # The mean of `losses` is this power of the value.
    loss_power = 1

    @property
    def training_loss(self) -> TrainingLoss:
        return TrainingLoss("log" if self.task == "classification" else "squared")

    @property
    def surrogate(self) -> "Metric":
        """The metric whose loss per row stands in for this one's, in races and paired tests."""
        return self

    @property
    def monitored(self) -> "Metric":
        """The surrogate, unless its loss for one row depends on the other rows."""
        return self.surrogate

    @property
    def in_sentence(self) -> str:
        """The label as it stands inside a sentence."""
        return lowered(self.label)

    def with_parameter(self, parameter: float | None) -> Self:
        changed = copy.copy(self)
        changed.parameter = self.parameter if parameter is None else parameter
        return changed

    def unscorable(self, truth: Values) -> str:
        """Words for the values of a target that it cannot score; empty if there are none."""
        return ""

    def from_mean_loss(self, mean_loss: float) -> float:
        return float(max(mean_loss, 0) ** 0.5) if self.loss_power == 2 else mean_loss

    @abstractmethod
    def value(self, outcomes: Outcomes) -> float:
        """The metric on its usual scale; NaN where the rows leave it undefined."""

    def losses(self, outcomes: Outcomes) -> Floats:
        """The surrogate's loss for each row, to be averaged with `outcomes.row_weights()`."""
        return self.surrogate.losses(outcomes)

    @abstractmethod
    def influence(self, outcomes: Outcomes) -> Floats:
        """Each row's part in the error of `value`, to first order. They sum to zero."""

    @abstractmethod
    def limits(self, outcomes: Outcomes) -> tuple[float, float]:
        """The least and the most that it can be, whatever the rows."""

    @abstractmethod
    def interval(self, outcomes: Outcomes, level: float) -> Interval:
        """For rows on which `value` is finite. `estimate_risk` clips it to the limits."""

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


def lowered(label: str) -> str:
    """A label as it stands inside a sentence: "log loss", but "AUC" and "Brier score"."""
    is_name = label.startswith(("Brier", "Cohen", "Poisson", "Tweedie")) or not label[1:2].islower()
    return label if is_name else label[0].lower() + label[1:]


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


# Metrics that are the mean of a loss per row.


class MeanLoss(Metric):
    """Exact where the loss is bounded and the rows are independent and unweighted."""

    @abstractmethod
    def losses(self, outcomes: Outcomes) -> Floats: ...

    def value(self, outcomes: Outcomes) -> float:
        return weighted_mean(self.losses(outcomes), outcomes.row_weights())

    def limits(self, outcomes: Outcomes) -> tuple[float, float]:
        return 0.0, math.inf

    def possible_losses(self, outcomes: Outcomes) -> Floats | None:
        """The loss by (true, decided) class, if it depends on nothing else."""
        return None

    def influence(self, outcomes: Outcomes) -> Floats:
        return mean_influence(self.losses(outcomes), outcomes)

    def interval(self, outcomes: Outcomes, level: float) -> Interval:
        losses, limits = self.losses(outcomes), self.limits(outcomes)
        interval = mean_interval(losses, outcomes, level, limits, self.possible_losses(outcomes))
        if limits[1] < math.inf:
            return interval
        return interval._replace(high=self.beyond(interval.high, losses, outcomes, level))

    def beyond(self, high: float, losses: Floats, outcomes: Outcomes, level: float) -> float:
        """An unbounded loss's upper end, raised for losses larger than any that were seen."""
        return high + unseen_loss(losses, outcomes)

    def caveat(self, outcomes: Outcomes) -> str:
        if outcomes.priors is not None and absent_classes(outcomes):
            return "the estimate leaves out a class with no rows, and the interval allows for it"
        unbounded = self.limits(outcomes)[1] == math.inf
        if unbounded and len(outcomes) > 1 and np.ptp(self.losses(outcomes)) == 0:
            return "every row had the same loss, so it cannot allow for rarer, larger ones"
        return ""


def unseen_loss(losses: Floats, outcomes: Outcomes) -> float:
    """By the tail of the rows' losses, or by that of the groups' if it is heavier."""
    parts = outcomes.row_shares() * (losses - min(float(losses.min()), 0.0))
    by_row = unseen_mean(parts)
    return (
        by_row if outcomes.ordered else max(by_row, unseen_mean(unit_sums(parts, outcomes.units)))
    )


def mean_influence(losses: Floats, outcomes: Outcomes) -> Floats:
    shares = outcomes.row_shares()
    return given_priors(shares * (losses - shares @ losses), outcomes)


def mean_interval(
    losses: Floats,
    outcomes: Outcomes,
    level: float,
    limits: tuple[float, float],
    possible: Floats | None = None,
) -> Interval:
    least, most = limits
    bounded = math.isfinite(most - least)
    if bounded and outcomes.independent:
        return _exact(losses, outcomes, level, limits, possible)
    if least == most:
        return Interval(least, most)
    shares = outcomes.row_shares()
    if bounded:
        scaled = (losses - least) / (most - least)
        linearised = LinearisedEstimate.of(
            float(shares @ scaled), mean_influence(scaled, outcomes), shares, outcomes.units
        )
        counts_errors = possible is not None and len(np.unique(possible)) <= 2
        most_rows = effective_count(shares) if counts_errors else math.inf
        interval = share_hull(linearised, level, most_rows).through(
            lambda share: least + share * (most - least)
        )
    else:
        influence = mean_influence(losses, outcomes)
        interval = hull(
            LinearisedEstimate.of(float(shares @ losses), influence, shares, outcomes.units), level
        )
    if outcomes.priors is None or not absent_classes(outcomes):
        return interval
    unseen = float(outcomes.priors[outcomes.class_totals == 0].sum())
    return Interval(
        (1 - unseen) * interval.low + unseen * least, (1 - unseen) * interval.high + unseen * most
    )


def _exact(
    losses: Floats,
    outcomes: Outcomes,
    level: float,
    limits: tuple[float, float],
    possible: Floats | None,
) -> Interval:
    """Under priors, the weighted sum of an interval per class, sharing the chance of error."""
    if outcomes.priors is None:
        parts = [(1.0, losses, possible)]
    else:
        parts = [
            (float(share), losses[outcomes.codes == k], None if possible is None else possible[k])
            for k, share in enumerate(outcomes.priors)
            if share > 0
        ]

    def ends(tail: float) -> tuple[float, float]:
        total = np.zeros(2)
        for share, part, values in parts:
            span = limits if values is None else (float(values.min()), float(values.max()))
            two_valued = values is not None and len(np.unique(values)) <= 2
            total += share * np.array(bounded_ends(part, span, two_valued, tail / len(parts)))
        return float(total[0]), float(total[1])

    return exact_interval(ends, level)


class CustomLoss(MeanLoss):
    """A user's own loss per row, as a metric."""

    def __init__(
        self,
        name: str,
        function: LossFunction,
        task: str,
        classes: Sequence[object],
        loss_range: Sequence[float] | None,
    ) -> None:
        self.name = self.label = name
        self.task = "regression" if task == "regression" else "classification"
        self._function = function
        self._labels = np.array(classes)
        self._range = _checked_range(loss_range)

    @property
    def in_sentence(self) -> str:
        return self.name

    def limits(self, outcomes: Outcomes) -> tuple[float, float]:
        return self._range

    def losses(self, outcomes: Outcomes) -> Floats:
        # Copies, since the function may write to its arguments.
        if outcomes.classes:
            losses = self._call(self._labels[outcomes.codes], outcomes.predicted.astype(float))
        else:
            losses = self._call(outcomes.truth.copy(), outcomes.predicted[:, 0].astype(float))
        if losses.shape != (len(outcomes),):
            raise SurefitError(
                f"The metric {self.name} must return one loss for each of {len(outcomes):,} rows, "
                f"but its result has shape {losses.shape}. {self._usage()}"
            )
        least, most = self._range
        stray = losses[~(np.isfinite(losses) & (losses >= least) & (losses <= most))]
        if len(stray):
            wanted = f"from {least:g} to {most:g}" if math.isfinite(stray[0]) else "finite"
            raise SurefitError(
                f"The metric {self.name} gave a loss of {stray[0]:g}, but each must be {wanted}. "
                "Correct the function, or the range given for it."
            )
        return losses

    def interval(self, outcomes: Outcomes, level: float) -> Interval:
        interval = super().interval(outcomes, level)
        if self._range[0] == -math.inf and self.losses(outcomes).min() >= 0:
            return interval._replace(low=max(interval.low, 0.0))
        return interval

    def _call(self, truth: Any, predicted: Floats) -> Floats:
        try:
            return np.asarray(self._function(truth, predicted), dtype=float)
        except Exception as error:
            raise SurefitError(
                f"The metric {self.name} failed with {type(error).__name__}: {error}. "
                f"{self._usage()}"
            ) from error

    def _usage(self) -> str:
        if self.task == "regression":
            return "It is called with two arrays: the true values and the predicted ones."
        return (
            "It is called with two arrays: the true labels, and the probabilities, which have a "
            "column for each class in sorted order."
        )


def _checked_range(loss_range: Sequence[float] | None) -> tuple[float, float]:
    if loss_range is None:
        return -math.inf, math.inf
    try:
        least, most = map(float, loss_range)
    except (TypeError, ValueError):
        least = most = math.nan
    if not least < most:
        raise SurefitError(
            f"The range of a loss cannot be {loss_range!r}. Give the least and the most that it "
            "can ever be, such as (0, 1)."
        )
    return least, most
