"""The could-be-best set, racing, paired tests, bias correction and penalties."""

import math
from dataclasses import replace

import numpy as np
import pytest
from scipy import stats
from stats_samples import binary, clustered, counts

from surefit import SurefitError
from surefit.stats import compare_losses, penalised_loss, vc_bound
from surefit.stats._bbc import bbc_risks
from surefit.stats._best_set import could_be_best, is_beaten
from surefit.stats._metrics import applicable_metrics, get_metric
from surefit.stats._paired import difference_risk
from surefit.stats._paired_tests import holm, paired_tests

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def losses_with(means, seed, rows=200, group=None):
    rng = np.random.default_rng(seed)
    losses = means + rng.exponential(size=(rows, 1)) + rng.normal(0, 0.3, (rows, len(means)))
    return losses if group is None else losses + rng.normal(0, 0.3, (rows, len(means)))[group]


@pytest.mark.parametrize("group", [None, np.arange(200) // 20])
def test_a_best_column_is_kept_among_ties_and_a_bad_one_dropped(group):
    means = np.array([0, 0, 0, 0, 0, 0, 1.0])
    sets = [could_be_best(losses_with(means, s, group=group), group=group) for s in range(200)]
    kept = np.mean(sets, axis=0)
    assert 0.935 <= kept[:-1].mean() < 0.99
    assert kept[-1] == 0


def test_copies_constant_gaps_and_failures():
    base = np.random.default_rng(0).exponential(size=50)
    losses = np.column_stack([base, base, base + 0.01, np.full(50, np.nan)])
    assert could_be_best(losses).tolist() == [True, True, False, False]
    assert could_be_best(losses[:, :3], group=np.zeros(50, int)).all()


def test_racing_waits_for_a_hundred_rows_and_a_clear_gap():
    leader, close, far = losses_with(np.array([0, 0.01, 0.5]), 0).T
    assert is_beaten(far, leader)
    assert not is_beaten(far[:99], leader[:99])
    assert not is_beaten(close, leader) and not is_beaten(leader, leader)
    assert not is_beaten(far, leader, group=np.zeros(200, int))


def test_one_pair_agrees_with_scipy():
    losses = losses_with(np.array([0, 0.2]), 3, rows=14)
    (pair,) = paired_tests(losses)
    exact = stats.permutation_test(
        [losses[:, 0] - losses[:, 1]], np.mean, permutation_type="samples", n_resamples=np.inf
    )
    assert pair.p_student == pytest.approx(stats.ttest_rel(*losses.T).pvalue)
    assert pair.p_permutation == pytest.approx(exact.pvalue, abs=0.025)


def test_holm_agrees_with_statsmodels():
    from statsmodels.stats.multitest import multipletests

    p_values = [0.04, 0.001, 0.6, 0.012, 0.011]
    assert holm(p_values) == pytest.approx(multipletests(p_values, method="holm")[1])


def test_corrected_tests_seldom_find_anything_among_equals():
    runs = [paired_tests(losses_with(np.zeros(5), seed, rows=40)) for seed in range(150)]
    assert np.mean([any(pair.p_student < 0.05 for pair in run) for run in runs]) <= 0.08
    assert np.mean([any(pair.p_permutation < 0.05 for pair in run) for run in runs]) <= 0.08
    assert np.mean([any(not pair.low < 0 < pair.high for pair in run) for run in runs]) > 0.15


def test_a_real_difference_is_found_in_many_rows():
    result = compare_losses(losses_with(np.array([0, 0, 0.05]), 0, rows=5000))
    assert [pair["p_permutation"] < 0.01 for pair in result["pairs"]] == [False, True, True]


def blurred(outcomes, seed):
    noise = np.random.default_rng([seed, 2]).normal(0, 0.6, outcomes.predicted.shape)
    predicted = outcomes.predicted * np.exp(noise)
    return replace(outcomes, predicted=predicted / predicted.sum(axis=1, keepdims=True))


@pytest.mark.parametrize("name", ["error", "log_loss", "auc", "f1"])
def test_paired_differences_cover(name):
    metric, everyone = get_metric(name), binary(200_000, 999)
    truth = metric.value(everyone) - metric.value(blurred(everyone, 999))
    samples = [binary(200, seed) for seed in range(120)]
    risks = [difference_risk(metric, o, blurred(o, seed), 0.95) for seed, o in enumerate(samples)]
    assert np.mean([risk.low <= truth <= risk.high for risk in risks]) >= 0.9
    assert risks[0].exact == (name == "error")


@pytest.mark.parametrize("outcomes", [binary(60), clustered(20, 3)])
def test_agreeing_on_a_few_rows_does_not_prove_two_rules_alike(outcomes):
    for metric in applicable_metrics(outcomes):
        risk = difference_risk(metric, outcomes, outcomes, 0.95)
        assert risk.estimate == 0
        assert metric.name == "log_loss" or risk.low < 0 < risk.high


@pytest.mark.parametrize("name", ["error", "auc"])
def test_bias_correction_sees_through_the_best_of_many_guesses(name):
    metric, corrected, naive = get_metric(name), [], []
    for seed in range(4):
        outcomes = binary(100, seed)
        guesses = [binary(100, [seed, k + 1]).predicted for k in range(100)]
        values = [metric.value(replace(outcomes, predicted=guess)) for guess in guesses]
        naive.append(max(values) if metric.higher_is_better else min(values))
        corrected.append(bbc_risks(guesses, outcomes, metric, [metric])[name].estimate)
    assert abs(np.mean(naive) - 0.5) > 0.1
    assert abs(np.mean(corrected) - 0.5) < 0.05


def test_bias_correction_finds_the_good_column_and_claims_no_exactness():
    outcomes = counts(300, group=np.arange(300) // 5)
    columns = outcomes.predicted + np.array([2.0, 0.0, -2.0])[:, None, None]
    risks = bbc_risks(columns, outcomes, get_metric("r2"), applicable_metrics(outcomes))
    assert risks["rmse"].estimate == pytest.approx(get_metric("rmse").value(outcomes), rel=0.02)
    assert all(not risk.exact and "procedure" in risk.claim for risk in risks.values())


def test_bias_correction_without_errors_is_not_certain():
    outcomes, metric = binary(100), get_metric("error")
    risk = bbc_risks([np.eye(2)[outcomes.truth]], outcomes, metric, [metric])["error"]
    assert (risk.estimate, risk.high) == (0, pytest.approx(1 - 0.025**0.01))


def test_information_criteria_agree_with_statsmodels():
    import statsmodels.api as sm

    rng = np.random.default_rng(0)
    x = sm.add_constant(rng.normal(size=(80, 3)))
    y = x[:, 1] + rng.normal(size=80)
    least_squares, logistic = sm.OLS(y, x).fit(), sm.Logit(y > 0, x).fit(disp=0)
    for rule in ("aic", "bic"):
        value = penalised_loss(rule, least_squares.ssr / 80, 4, 80, classification=False)
        assert 160 * value == pytest.approx(getattr(least_squares, rule))
        value = penalised_loss(rule, -logistic.llf / 80, 4, 80, classification=True)
        assert 160 * value == pytest.approx(getattr(logistic, rule))


def test_cp_is_unbiased_for_the_error_on_fresh_responses():
    rng = np.random.default_rng(0)
    basis = np.linalg.qr(rng.normal(size=(40, 10)))[0]
    noise = rng.normal(size=(40, 4000))
    training = np.mean((noise - basis @ basis.T @ noise) ** 2)
    fresh = np.mean((rng.normal(size=noise.shape) - basis @ basis.T @ noise) ** 2)
    cp = penalised_loss("cp", training, 10, 40, classification=False, noise_variance=1.0)
    assert cp == pytest.approx(fresh, rel=0.02)


def test_srm_adds_the_prior_to_the_vc_bound_and_always_prefers_the_smaller_class():
    value = penalised_loss("srm", 0.1, 5, 1000, classification=True, rank=2)
    assert value == pytest.approx(vc_bound(0.1, 5, 1000) + math.sqrt(math.log(12) / 2000))
    values = [penalised_loss("srm", 0, v, 50, classification=True) for v in (0, 9, 50, 51, 900)]
    assert values == sorted(set(values))
    with pytest.raises(SurefitError, match="two classes"):
        penalised_loss("srm", 0.1, 5, 1000, classification=False)
