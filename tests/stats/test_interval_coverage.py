"""Intervals against the truth from a very large sample. The allowances are for simulation error."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from scipy.signal import lfilter
from stats_samples import (
    CHOSEN_FOR_CLASSES,
    CHOSEN_FOR_NUMBERS,
    amounts,
    binary,
    clustered,
    counts,
    multiclass,
)

from surefit.stats._metrics import applicable_metrics, get_metric
from surefit.stats._outcomes import Outcomes
from surefit.stats._risk import estimate_risk

RUNS = 150
COSTS = np.array([[0.0, 1.0], [5.0, 0.0]])


def weighted(rows, seed):
    outcomes = binary(rows, seed)
    return replace(outcomes, weight=np.exp(2 * outcomes.predicted[:, 1]))


def serial(rows, seed):
    errors = lfilter([1], [1, -0.8], np.random.default_rng(seed).normal(size=rows + 50))[50:]
    signal = np.random.default_rng([seed, 1]).normal(0, 3, rows)
    return Outcomes(signal + errors, signal[:, None], ordered=True)


SOURCES = {
    "plain": (lambda rows, seed: binary(rows, seed, costs=COSTS), 100),
    "priors": (lambda rows, seed: binary(rows, seed, priors=np.array([0.8, 0.2])), 100),
    "weighted": (weighted, 200),
    "grouped": (lambda rows, seed: clustered(rows // 8, 8, seed), 240),
    "classes": (multiclass, 150),
    "counts": (counts, 150),
    "amounts": (amounts, 150),
    "serial": (serial, 400),
}
WHEN_CHOSEN = {
    "plain": CHOSEN_FOR_CLASSES,
    "classes": CHOSEN_FOR_CLASSES,
    "amounts": CHOSEN_FOR_NUMBERS,
}


@cache
def simulated(source):
    """For each metric, (runs, 4): the truth, the estimate and the interval's ends."""
    draw, rows = SOURCES[source]
    everyone = draw(100_000, RUNS)
    samples = [draw(rows, seed) for seed in range(RUNS)]
    results = {}
    for metric in [*applicable_metrics(everyone), *WHEN_CHOSEN.get(source, ())]:
        truth, risks = metric.value(everyone), [estimate_risk(metric, each) for each in samples]
        results[metric.name] = np.array([(truth, r.estimate, r.low, r.high) for r in risks])
    return results


def check_coverage(source, scale=1.0):
    """With each end at `scale` times its distance from the estimate."""
    covered = {}
    for name, results in simulated(source).items():
        truth, estimate, *ends = results.T
        low, high = estimate + scale * (ends - estimate)
        covered[name] = np.mean((low <= truth) & (truth <= high))
        assert np.median(high - low) < 12 * np.std(estimate), name
    assert min(covered.values()) >= 0.9, covered
    # One metric's share is too noisy to tell 89% from 95%. The mean of them all is not.
    assert np.mean(list(covered.values())) >= 0.94, covered


@pytest.mark.parametrize("source", SOURCES)
def test_every_interval_covers(source):
    check_coverage(source)


# On the other sources' samples, intervals err so far on the safe side that narrowed ones cover.
@pytest.mark.parametrize("source", ["plain", "grouped", "classes", "counts", "serial"])
def test_intervals_a_fifth_too_narrow_would_fail(source):
    with pytest.raises(AssertionError):
        check_coverage(source, scale=0.8)


def test_ignoring_groups_would_not_cover():
    metric = get_metric("log_loss")
    truth = metric.value(clustered(10_000, 20, RUNS))
    samples = [replace(clustered(30, 20, seed), group=None) for seed in range(60)]
    risks = [estimate_risk(metric, sample, 0.95) for sample in samples]
    assert np.mean([risk.low <= truth <= risk.high for risk in risks]) < 0.8
