"""The difference in a metric between two predictors that were scored on the same rows."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from surefit.stats._claims import population
from surefit.stats._intervals import Interval, LinearisedEstimate, binomial_ends, hull
from surefit.stats._intervals.serial import step_correlation, stretch
from surefit.stats._metrics import Metric
from surefit.stats._metrics.base import absent_classes, balanced
from surefit.stats._metrics.classification import BalancedError, Error
from surefit.stats._metrics.mean_loss import MeanLoss, mean_interval
from surefit.stats._outcomes import Outcomes
from surefit.stats._risk import Risk, estimate_risk


def gain_over_baseline(
    metric: Metric, outcomes: Outcomes, baseline: Outcomes, level: float
) -> Risk:
    """How much better than a constant a predictor is on the same rows, on the metric's scale.

    Above zero favours the predictor, whichever way the metric runs.
    """
    if _is_known_in_advance(metric, baseline):
        own, known = estimate_risk(metric, outcomes, level), metric.value(baseline)
        gain = replace(
            own,
            estimate=own.estimate - known,
            low=own.low - known,
            high=own.high - known,
            bound=None if own.bound is None else own.bound - known,
        )
    else:
        gain = difference_risk(metric, outcomes, baseline, level)
    if not metric.higher_is_better:
        gain = replace(
            gain,
            estimate=0.0 - gain.estimate,
            low=0.0 - gain.high,
            high=0.0 - gain.low,
            bound=None if gain.bound is None else 0.0 - gain.bound,
        )
    claim = (
        f"{'Interval' if gain.exact else 'Approximate interval'} for this predictor's gain in "
        f"{metric.name} over the baseline, on {population(outcomes)}; above zero favours it."
    )
    return replace(gain, higher_is_better=True, claim=claim)


def _is_known_in_advance(metric: Metric, baseline: Outcomes) -> bool:
    """Whether the constant would score the same on any rows."""
    if not baseline.classes or absent_classes(baseline):
        return False
    by_class = baseline.priors is not None or metric.has_fixed_baseline
    return by_class and math.isfinite(metric.value(baseline))


def difference_risk(metric: Metric, outcomes: Outcomes, other: Outcomes, level: float) -> Risk:
    """The metric of `outcomes` less that of `other`, on the metric's own scale."""
    estimate = metric.value(outcomes) - metric.value(other)
    least, most = metric.limits(outcomes)
    span = most - least
    interval = Interval(-span, span)
    if math.isfinite(estimate):
        interval = _difference_interval(metric, outcomes, other, level, span)
    low, high = float(np.fmin(interval.low, estimate)), float(np.fmax(interval.high, estimate))
    exact = interval.bounds is not None
    return Risk(
        metric=metric.name,
        estimate=estimate,
        low=max(low, -span),
        high=min(high, span),
        level=level,
        exact=exact,
        bound=interval.bounds[not metric.higher_is_better] if interval.bounds else None,
        higher_is_better=metric.higher_is_better,
        rows=len(outcomes),
        claim=(
            f"{'Interval' if exact else 'Approximate interval'} for the difference in "
            f"{metric.name}, this predictor's less the other's, on {population(outcomes)}; "
            f"{'above' if metric.higher_is_better else 'below'} zero favours this one."
        ),
    )


def _difference_interval(
    metric: Metric, outcomes: Outcomes, other: Outcomes, level: float, span: float
) -> Interval:
    if isinstance(metric, BalancedError):
        metric, outcomes, other = Error(), balanced(outcomes), balanced(other)
    if isinstance(metric, MeanLoss) and span < math.inf and outcomes.independent:
        gaps = metric.losses(outcomes) - metric.losses(other)
        return mean_interval(gaps, outcomes, level, (-span, span))
    linearised = _linearised_difference(metric, [outcomes], [other])
    estimate, (low, high, _) = linearised.estimate, hull(linearised, level)
    if outcomes.ordered:
        gaps = metric.influence(outcomes) - metric.influence(other)
        factor = stretch(step_correlation(gaps), level)
        low, high = (estimate + factor * (end - estimate) for end in (low, high))
    if span == math.inf or (linearised.error > 0 and not metric.uses_decisions):
        return Interval(low, high)
    # Predictors that seldom differ here may yet differ on rows too rare to have been seen.
    rows = min(linearised.count, metric.rows(outcomes), metric.rows(other))
    unseen = span * binomial_ends(0, rows, (1 - level) / 2)[1]
    return Interval(min(low, estimate - unseen), max(high, estimate + unseen))


def _linearised_difference(
    metric: Metric, rounds: Sequence[Outcomes], others: Sequence[Outcomes]
) -> LinearisedEstimate:
    pairs = list(zip(rounds, others, strict=True))
    estimate = np.mean([metric.value(one) - metric.value(other) for one, other in pairs])
    influence = np.mean([metric.influence(a) - metric.influence(b) for a, b in pairs], axis=0)
    return LinearisedEstimate.of(
        float(estimate), influence, rounds[0].row_shares(), rounds[0].units
    )


def repeated_difference(
    metric: Metric, rounds: Sequence[Outcomes], others: Sequence[Outcomes], level: float
) -> tuple[float, float, float]:
    """The mean difference over rounds of cross-validation, and its approximate interval."""
    if not all(math.isfinite(metric.value(each)) for each in (*rounds, *others)):
        return math.nan, -math.inf, math.inf
    linearised = _linearised_difference(metric, rounds, others)
    return linearised.estimate, *hull(linearised, level)[:2]
