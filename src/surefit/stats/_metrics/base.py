"""What every metric declares."""

import copy
import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from typing import Self

import numpy as np

from surefit._utils.arrays import Floats, Values
from surefit.stats._intervals import (
    Interval,
    LinearisedEstimate,
)
from surefit.stats._intervals.serial import rise_ahead, step_correlation
from surefit.stats._outcomes import TIME_BLOCKS, Outcomes
from surefit.stats._training_loss import TrainingLoss


class Metric(ABC):
    """A way to score predictions, with the interval that suits it.

    It declares all that the rest of surefit needs to know of it.
    """

    name: str
    label: str
    # What the report says that it is.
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
    parameter = 0.0
    # Whether it scores the decided classes, not the probabilities; or only the rows' order.
    uses_decisions = False
    uses_ranks = False
    needs_costs = False
    # Whether it counts a mistake by how far apart the two classes are in their order.
    uses_class_order = False
    # Whether it is a `TunedMetric`.
    tunes_decision = False
    # Whether a constant scores the same on any rows, as with its AUC of a half.
    has_fixed_baseline = False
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
        """With this parameter, or else the default, named in the label."""
        if self.option is None:
            return self
        changed = copy.copy(self)
        changed.parameter = self.parameter if parameter is None else parameter
        changed.label = f"{type(self).label} ({self.option} {changed.parameter:g})"
        return changed

    def for_target(self, truth: Values) -> Self:
        """With whatever it has to learn from the training rows' target."""
        return self

    def best_constant(self, truth: Values, weight: Floats | None) -> float | None:
        """The number with the least loss, where `training_loss` does not tell it."""
        return None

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
        units = np.asarray(outcomes.units)
        blocks = [self.value(outcomes.take(units == block)) for block in range(TIME_BLOCKS)]
        return rise_ahead(np.array(blocks) * (-1 if self.higher_is_better else 1), level)


class TunedMetric(Metric):
    """A metric of decisions that another rule than that of the likeliest class serves better."""

    uses_decisions = tunes_decision = True

    @abstractmethod
    def of_confusion(self, matrices: Floats, positive: int) -> Floats:
        """Its value for each of a stack of matrices of weights, by (true, decided) class."""

    @abstractmethod
    def implied_costs(self, outcomes: Outcomes) -> Floats:
        """The costs whose cheapest decisions serve it best, if the probabilities are true."""


def balancing_costs(shares: Floats, power: float = 1.0) -> Floats:
    """Costs that lean towards rare classes: at a power of 1, as if all were equally common."""
    # A class without rows has no share to go by, and is not favoured.
    dearness = np.where(shares > 0, shares, 1.0) ** -power
    return np.asarray(dearness[:, np.newaxis] * (1 - np.eye(len(shares))))


def balanced(outcomes: Outcomes) -> Outcomes:
    return replace(outcomes, priors=np.full(outcomes.classes, 1 / outcomes.classes))


def ratio(above: Floats, below: Floats) -> Floats:
    """0 where there is nothing to divide by."""
    return np.asarray(above / np.where(below > 0, below, np.inf))


def lowered(label: str) -> str:
    """A label as it stands inside a sentence: "log loss", but "AUC" and "Brier score"."""
    is_name = (
        label.startswith(("Brier", "Cohen", "Matthews", "Poisson", "Tweedie"))
        or not label[1:2].islower()
    )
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
