"""Bootstrap bias-corrected cross-validation: the risk of selecting, without a test set.

Reference: Tsamardinos, Greasidou and Borboudakis (2018).
"""

import math
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from surefit._utils.arrays import Floats
from surefit._utils.errors import SurefitWarning
from surefit.stats._claims import population
from surefit.stats._decisions import ThresholdOption, choose_decision, plug_in_decision
from surefit.stats._intervals import (
    binomial_ends,
    effective_count,
)
from surefit.stats._intervals.approximate import resample_counts
from surefit.stats._metrics import Metric
from surefit.stats._metrics.base import balanced
from surefit.stats._outcomes import Outcomes, unit_sums
from surefit.stats._risk import Risk, estimate_risk

RESAMPLES = 500
_BATCH = 50
# Fewer than for the delivered threshold, for speed. A noisier cut only errs on the safe side.
_BAGS = 3


def bbc_risks(
    predictions: Floats | Sequence[Floats],
    outcomes: Outcomes,
    metric: Metric,
    metrics: Sequence[Metric],
    level: float = 0.95,
    seed: int = 0,
    threshold: ThresholdOption = "auto",
) -> dict[str, Risk]:
    """Pick the best column by `metric` on resampled rows, and record `metrics` on the undrawn.

    `predictions` are out of fold, (columns, rows, outputs), for a list of candidates fixed before
    any score was seen. A threshold that is tuned is tuned on the drawn rows too.
    """
    columns = [replace(outcomes, predicted=column, decided=None) for column in predictions]
    weight = np.ones(len(outcomes)) if outcomes.weight is None else outcomes.weight
    records, wins = [], np.zeros(len(columns))
    with warnings.catch_warnings():
        # The delivered threshold warns once if its goal is out of reach.
        warnings.simplefilter("ignore", SurefitWarning)
        for winner, counts in _winners(columns, metric, threshold, seed):
            wins[winner] += 1
            drawn = replace(columns[winner], weight=weight * counts)
            undrawn = columns[winner].take(counts == 0)
            if outcomes.classes:
                undrawn = choose_decision(drawn, metric, threshold, _BAGS).applied(undrawn)
            records.append([each.value(undrawn) for each in metrics])
    table = np.array(records).reshape(len(records), len(metrics))
    usual = columns[int(wins.argmax())]
    return {
        each.name: _widened(_risk(each, table[:, j], outcomes, level), each, usual)
        for j, each in enumerate(metrics)
    }


def _widened(risk: Risk, metric: Metric, winner: Outcomes) -> Risk:
    """Resampling cannot find unseen large losses. The winner's own interval allows for them."""
    least, most = metric.limits(winner)
    if math.isfinite(most - least) or not math.isfinite(risk.estimate):
        return risk
    own = estimate_risk(metric, winner, risk.level)
    if metric.higher_is_better:
        return replace(risk, low=float(np.fmin(risk.low, risk.estimate + own.low - own.estimate)))
    return replace(risk, high=float(np.fmax(risk.high, risk.estimate + own.high - own.estimate)))


def _winners(
    columns: list[Outcomes], metric: Metric, threshold: ThresholdOption, seed: int
) -> Iterator[tuple[int, Floats]]:
    """For each resample that leaves a row undrawn: the best column, and each row's draws.

    A column's score on a resample comes from its influence. That ranks unweighted mean losses
    exactly and the other metrics to first order, in one matrix product.
    """
    units = columns[0].units
    scores, influences = zip(*(_scored(each, metric, threshold) for each in columns), strict=True)
    influence = unit_sums(np.column_stack(influences), units)
    shares = unit_sums(columns[0].row_shares(), units)
    rng = np.random.default_rng(seed)
    for _ in range(RESAMPLES // _BATCH):
        counts = resample_counts(len(shares), _BATCH, rng)
        counts = counts[(counts == 0).any(axis=1) & (counts @ shares > 0)]
        resampled = np.array(scores) + counts @ influence / (counts @ shares)[:, np.newaxis]
        for winner, draws in zip(resampled.argmin(axis=1), counts, strict=True):
            yield int(winner), draws if units is None else draws[units]


def _scored(column: Outcomes, metric: Metric, threshold: ThresholdOption) -> tuple[float, Floats]:
    """The score, signed so that less is better, and its influence."""
    if metric.uses_decisions and isinstance(threshold, str | None):
        column = plug_in_decision(column, metric).applied(column)
    elif metric.uses_decisions:
        column = choose_decision(column, metric, threshold).applied(column)
    value = metric.value(column)
    if not math.isfinite(value):
        return math.inf, np.zeros(len(column))
    if metric.loss_power == 2:
        # The square root would make the ranking only approximate.
        return value**2, 2 * value * metric.influence(column)
    sign = -1 if metric.higher_is_better else 1
    return sign * value, sign * metric.influence(column)


def _risk(metric: Metric, records: Floats, outcomes: Outcomes, level: float) -> Risk:
    records, tail = records[np.isfinite(records)], (1 - level) / 2
    least, most = metric.limits(outcomes)
    estimate, low, high = math.nan, least, most
    if len(records):
        estimate = float(records.mean())
        low, high = map(float, np.quantile(records, [tail, 1 - tail]))
    if len(records) and 0 < most - least < math.inf:
        # Records that never vary, as when no row is wrong, do not make the risk certain.
        units = effective_count(unit_sums(_counted_shares(metric, outcomes), outcomes.units))
        unseen = binomial_ends(0, units, tail)[1] * (most - least)
        low, high = min(low, most - unseen), max(high, least + unseen)
    return Risk(
        metric=metric.name,
        estimate=estimate,
        low=float(np.fmin(low, estimate)),
        high=float(np.fmax(high, estimate)),
        level=level,
        exact=False,
        bound=None,
        higher_is_better=metric.higher_is_better,
        rows=len(outcomes),
        claim=(
            "Approximate interval for the procedure that selects a candidate and then fits it, on "
            f"{population(outcomes)}; the delivered predictor itself is untested."
        ),
    )


def _counted_shares(metric: Metric, outcomes: Outcomes) -> Floats:
    """For a score that turns on each class, the rows as it counts them: the rare ones more."""
    if metric.higher_is_better or metric.tunes_decision:
        outcomes = balanced(outcomes)
    return outcomes.row_shares()
