"""Where plain large-sample intervals fall short, and what allowing for that costs elsewhere."""

import json
import math

import numpy as np
import pytest
from scipy.signal import lfilter
from stats_samples import binary

from surefit.stats._bbc import bbc_risks
from surefit.stats._intervals.serial import stretch
from surefit.stats._metrics import get_metric
from surefit.stats._outcomes import Outcomes
from surefit.stats._risk import estimate_risk

RMSE, RUNS = get_metric("rmse"), 120
RAMP = np.arange(400) / 400


def errors(values, **context):
    return Outcomes(values, np.zeros((len(values), 1)), **context)


def heavy(rng):
    return errors(rng.standard_t(3, 400) / math.sqrt(3))


def wandering(rng):
    shocks = rng.normal(0, math.sqrt(1 - 0.99**2), 1000)
    return errors(lfilter([1], [1, -0.99], shocks)[600:], ordered=True)


def three_groups(rng):
    group = np.arange(60) // 20
    return errors(0.9 * rng.normal(size=3)[group] + rng.normal(0, 0.19**0.5, 60), group=group)


def drifting(rng):
    return errors(rng.normal(3 + 1.2 * RAMP), ordered=True)


@pytest.mark.parametrize(
    ("draw", "truth"),
    [(heavy, 1), (wandering, 1), (three_groups, 1), (drifting, math.sqrt(1 + 4.8**2 + 0.12))],
)
def test_rmse_is_covered_with_a_finite_end(draw, truth):
    risks = [estimate_risk(RMSE, draw(np.random.default_rng(seed))) for seed in range(RUNS)]
    assert np.mean([risk.low <= truth <= risk.high < math.inf for risk in risks]) >= 0.9


@pytest.mark.parametrize("ordered", [False, True])
def test_gaussian_errors_keep_a_narrow_interval(ordered):
    samples = np.random.default_rng(0).normal(size=(40, 400))
    risks = [estimate_risk(RMSE, errors(sample, ordered=ordered)) for sample in samples]
    # Normal theory gives 2 * 1.96 / sqrt(2 * 400) = 0.139, and 0.160 on ten blocks.
    assert np.median([risk.high - risk.low for risk in risks]) < (0.2 if ordered else 0.16)


def test_a_class_too_rare_to_be_seen_is_allowed_for():
    metric = get_metric("log_loss")
    truth = metric.value(binary(300_000, RUNS, shift=-5.7))
    risks = [estimate_risk(metric, binary(100, seed, shift=-5.7)) for seed in range(RUNS)]
    assert np.mean([risk.low <= truth <= risk.high for risk in risks]) >= 0.93


def test_errors_without_a_variance_leave_the_interval_open():
    outcomes = errors(np.random.default_rng(0).standard_cauchy(5000))
    risk = estimate_risk(RMSE, outcomes)
    assert (risk.high, estimate_risk(get_metric("r2"), outcomes).low) == (math.inf, -math.inf)
    assert "too extreme" in risk.claim
    assert json.loads(json.dumps(risk.to_dict(), allow_nan=False))["high"] is None


def test_a_few_real_errors_among_tiny_ones_do_not():
    values = np.random.default_rng(0).normal(0, np.where(np.arange(400) < 5, 1, 1e-9))
    assert estimate_risk(RMSE, errors(values)).high < 1


def test_nor_do_errors_of_all_magnitudes_that_are_small_beside_the_target():
    rng = np.random.default_rng(0)
    truth, gaps = rng.normal(size=100), 0.5 * 10 ** rng.uniform(-12, 0, 100)
    assert estimate_risk(RMSE, errors(gaps)).high == math.inf
    assert estimate_risk(get_metric("r2"), Outcomes(truth, (truth + gaps)[:, None])).low > 0.8


def test_the_claim_names_a_trend():
    outcomes = drifting(np.random.default_rng(0))
    assert "a trend" in estimate_risk(RMSE, outcomes).claim
    assert "a trend" not in estimate_risk(RMSE, errors(outcomes.truth[::-1], ordered=True)).claim


def test_the_stretch_restores_students_level():
    shocks = np.random.default_rng(0).normal(size=(4000, 140))
    blocks = lfilter([1], [1, -0.8], shocks)[:, 100:].reshape(-1, 10, 4).mean(axis=2)
    ratios = np.abs(blocks.mean(axis=1)) / blocks.std(axis=1, ddof=1) * math.sqrt(10)
    assert np.mean(ratios < 2.262) < 0.87
    assert np.mean(ratios < 2.262 * stretch(0.8, 0.95)) == pytest.approx(0.95, abs=0.015)


def test_bias_corrected_cross_validation_allows_for_the_tail_too():
    outcomes = heavy(np.random.default_rng(1))
    risk = bbc_risks([outcomes.predicted], outcomes, RMSE, [RMSE])["rmse"]
    own = estimate_risk(RMSE, outcomes)
    assert risk.high - risk.estimate >= own.high - own.estimate - 1e-12
