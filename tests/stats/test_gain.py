from dataclasses import replace

import numpy as np
import pytest
from stats_samples import binary, clustered, counts, multiclass

from surefit.stats._metrics import applicable_metrics, custom_metric, get_metric
from surefit.stats._outcomes import Outcomes
from surefit.stats._paired import gain_over_baseline
from surefit.stats._risk import estimate_risk

SOURCES = {
    "plain": (binary, [0.45, 0.55]),
    "priors": (lambda rows, seed: binary(rows, seed, priors=np.array([0.6, 0.4])), [0.6, 0.4]),
    "grouped": (lambda rows, seed: clustered(rows // 5, 5, seed), [0.45, 0.55]),
    "classes": (multiclass, [0.4, 0.3, 0.2, 0.1]),
    "counts": (counts, [4.0]),
}


def constant(outcomes, outputs):
    return replace(outcomes, predicted=np.tile(outputs, (len(outcomes), 1)))


@pytest.mark.parametrize("source", SOURCES)
def test_the_gain_covers_the_true_one_and_is_found(source):
    draw, outputs = SOURCES[source]
    everyone, samples = draw(100_000, 99), [draw(400, seed) for seed in range(40)]
    for metric in applicable_metrics(everyone):
        if not metric.can_choose:
            continue
        truth = metric.value(everyone) - metric.value(constant(everyone, outputs))
        truth *= 1 if metric.higher_is_better else -1
        gains = [gain_over_baseline(metric, s, constant(s, outputs), 0.95) for s in samples]
        assert np.mean([gain.low <= truth <= gain.high for gain in gains]) >= 0.85, metric.name
        if metric.name in ("auc", "error", "balanced_error", "brier", "rmse", "r2"):
            assert np.mean([gain.low > 0 for gain in gains]) >= 0.8, metric.name


def test_auc_is_held_against_a_half():
    outcomes, auc = binary(500), get_metric("auc")
    gain, risk = (
        gain_over_baseline(auc, outcomes, constant(outcomes, [0.3, 0.7]), 0.95),
        estimate_risk(auc, outcomes),
    )
    assert (gain.low, gain.high) == pytest.approx((risk.low - 0.5, risk.high - 0.5))


def test_pairing_finds_a_gain_that_separate_intervals_hide():
    rng = np.random.default_rng(0)
    signal = rng.normal(0, 0.35, 500)
    outcomes = Outcomes(signal + rng.normal(size=500), signal[:, None])
    baseline = constant(outcomes, [0.0])
    own = custom_metric(lambda truth, predicted: (truth - predicted) ** 2, "regression")
    for metric in (get_metric("rmse"), own):
        assert estimate_risk(metric, outcomes).high > estimate_risk(metric, baseline).low
        assert gain_over_baseline(metric, outcomes, baseline, 0.95).low > 0
