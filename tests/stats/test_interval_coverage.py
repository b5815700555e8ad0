"""Intervals against the truth from a very large sample. The allowances are for simulation error."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.signal import lfilter
from stats_samples import binary, clustered, counts, multiclass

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
    "serial": (serial, 400),
}


@pytest.mark.parametrize("source", SOURCES)
def test_every_interval_covers(source):
    draw, rows = SOURCES[source]
    everyone = draw(200_000, RUNS)
    samples = [draw(rows, seed) for seed in range(RUNS)]
    for metric in applicable_metrics(everyone):
        truth = metric.value(everyone)
        risks = [estimate_risk(metric, sample, 0.95) for sample in samples]
        covered = np.mean([risk.low <= truth <= risk.high for risk in risks])
        assert covered >= (0.92 if risks[0].exact else 0.89), metric.name
        spread = np.std([risk.estimate for risk in risks])
        assert np.median([risk.high - risk.low for risk in risks]) < 12 * spread, metric.name


def test_ignoring_groups_would_not_cover():
    metric = get_metric("log_loss")
    truth = metric.value(clustered(10_000, 20, RUNS))
    samples = [replace(clustered(30, 20, seed), group=None) for seed in range(60)]
    risks = [estimate_risk(metric, sample, 0.95) for sample in samples]
    assert np.mean([risk.low <= truth <= risk.high for risk in risks]) < 0.8
