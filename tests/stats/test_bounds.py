"""Each bound against a value worked by hand, and against simulation."""

import itertools
import math

import numpy as np
import pytest
from scipy import stats as reference
from scipy.special import expit

from surefit import SurefitError, stats

WORKED = [
    (stats.kl(0.5, 0.25), 0.5 * math.log(4 / 3)),
    (stats.kl(0, 0.5), math.log(2)),
    (stats.kl(0.5, 1), math.inf),
    (stats.kl_inverse(0, math.log(2)), 0.5),
    (stats.kl_inverse(0.5, 0.5 * math.log(4 / 3), upper=False), 0.25),
    (stats.gaussian_kl(1, 3, 2), 1),
    (stats.chernoff_tail(1, 0.5, 10), 1 / 1024),
    (stats.hoeffding_tail(1, 8, width=4), 1 / math.e),
    (stats.mcdiarmid_tail(5, [3, 4]), math.exp(-2)),
    (stats.chernoff_bound(0, 10, delta=1 / 1024), 0.5),
    (stats.hoeffding_bound(0.2, 100, delta=math.exp(-2)), 0.3),
    (stats.finite_class_bound(0.2, 10, 100, delta=10 * math.exp(-8)), 0.4),
    (stats.finite_class_bound(0, 2**2000, 10**6, delta=0.5), math.sqrt(2001 * math.log(2) / 2e6)),
    (stats.countable_class_bound(0.2, math.exp(-6), 100, delta=math.exp(-2)), 0.4),
    (stats.massart_bound(16, 8), math.sqrt(math.log(2))),
    (stats.rademacher_bound(0.2, 0.05, 100, math.exp(-2), empirical=False), 0.4),
    (stats.rademacher_bound(0.2, 0.05, 100, 2 * math.exp(-2)), 0.6),
    (stats.sauer_bound(3, 5), 26),
    (stats.sauer_bound(7, 5), 32),
    (stats.vc_bound(0.2, 1, 800, math.exp(-4)), 0.25 + math.sqrt(1 + math.log(800)) / 10),
    (stats.vc_excess_bound(1, 800, 2 * math.exp(-4)), 0.1 + math.sqrt(1 + math.log(800)) / 10),
    (stats.nearest_neighbour_bound(0.1, 2, 4, 10**10), 0.32),
    (stats.bayes_risk([0.2, 0.6], [3, 1]), 0.25),
    (stats.bayes_risk([[0.5, 0.3, 0.2]]), 0.5),
    (stats.bayes_risk([0.2], costs=[[0, 1], [5, 0]]), 0.8),
    (stats.excess_risk([0.2, 0.6], [0.9, 0.9]), 0.3),
    (stats.plug_in_bound([0.2, 0.6], [0.9, 0.9]), 1),
    (stats.plug_in_bound([0.0], [0.5], by="kl"), math.sqrt(2 * math.log(2))),
    (stats.surrogate_bound(0.2, "hinge"), 0.2),
    (stats.surrogate_bound(0.125, "logistic"), 0.5),
    (stats.surrogate_bound(0.2, "exponential"), 0.6),
]


@pytest.mark.parametrize(("value", "expected"), WORKED)
def test_worked_values(value, expected):
    assert value == pytest.approx(expected)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_divergences_are_mean_log_likelihood_ratios(rng):
    heads = rng.random(200_000) < 0.3
    ratios = np.where(heads, math.log(0.3 / 0.6), math.log(0.7 / 0.4))
    assert stats.kl(0.3, 0.6) == pytest.approx(ratios.mean(), rel=0.02)
    x = rng.normal(1, 2, 200_000)
    ratios = reference.norm.logpdf(x, 1, 2) - reference.norm.logpdf(x, 3, 2)
    assert stats.gaussian_kl(1, 3, 4) == pytest.approx(ratios.mean(), rel=0.02)


@pytest.mark.parametrize("errors", [24, 28, 32])
def test_tails_lie_above_the_frequency_and_chernoff_not_far_above(rng, errors):
    frequency = np.mean(rng.binomial(100, 0.2, 200_000) >= errors)
    chernoff = stats.chernoff_tail(errors / 100, 0.2, 100)
    assert chernoff / 10 < frequency <= chernoff <= stats.hoeffding_tail(errors / 100 - 0.2, 100)


def test_mcdiarmid_holds_for_the_largest_gap_of_an_empirical_distribution(rng):
    gaps = (np.arange(1, 51) / 50 - np.sort(rng.random((20_000, 50)))).max(axis=1)
    for deviation in (0.05, 0.1, 0.15):
        frequency = np.mean(gaps - gaps.mean() >= deviation)
        assert 0 < frequency <= stats.mcdiarmid_tail(deviation, np.full(50, 1 / 50))


@pytest.mark.parametrize("bound", [stats.chernoff_bound, stats.hoeffding_bound])
def test_bounds_for_one_predictor_fail_no_more_than_allowed(rng, bound):
    limits = np.array([bound(errors / 50, 50, 0.2) for errors in range(51)])
    assert 0.01 < np.mean(limits[rng.binomial(50, 0.4, 20_000)] < 0.4) <= 0.2


def test_class_bounds_survive_picking_the_best_where_the_single_bound_does_not(rng):
    errors = rng.binomial(100, 0.5, (500, 1000)) / 100
    best, ranks = errors.min(axis=1), errors.argmin(axis=1)
    assert np.mean([stats.hoeffding_bound(e, 100) < 0.5 for e in best]) > 0.9
    assert np.mean([stats.finite_class_bound(e, 1000, 100) < 0.5 for e in best]) <= 0.05
    priors = 1 / ((ranks + 1) * (ranks + 2))
    limits = [stats.countable_class_bound(e, p, 100) for e, p in zip(best, priors, strict=True)]
    assert np.mean(np.array(limits) < 0.5) <= 0.05


def test_simulated_rademacher_complexity_matches_all_signs_and_obeys_massart(rng):
    losses = rng.integers(2, size=(10, 6))
    signs = np.array(list(itertools.product([-1, 1], repeat=10)))
    exact = (signs @ losses).max(axis=1).mean() / 10
    assert stats.rademacher_complexity(losses, 20_000) == pytest.approx(exact, abs=0.005)
    assert exact <= stats.massart_bound(6, 10)


def test_bounds_for_cuts_on_a_line_hold_at_every_cut(rng):
    """The label is x > 1/2, flipped one time in ten. Cuts have VC dimension 1."""
    cuts, rows = np.linspace(0, 1, 41), 2000
    risks = 0.1 + 0.8 * abs(cuts - 0.5)
    for _ in range(10):
        x = rng.random(rows)
        losses = (x[:, None] > cuts) != ((x > 0.5) ^ (rng.random(rows) < 0.1))[:, None]
        overfit = (risks - losses.mean(axis=0)).max()
        complexity = stats.rademacher_complexity(losses, 100)
        assert (
            overfit < stats.rademacher_bound(0, complexity, rows) < stats.vc_bound(0, 1, rows) < 1
        )
        assert risks[losses.mean(axis=0).argmin()] - 0.1 <= stats.vc_excess_bound(1, rows)


def test_intervals_on_a_line_reach_sauers_count(rng):
    x, ends = rng.permutation(12), np.arange(13) - 0.5
    labellings = {tuple((a < x) & (x < b)) for a in ends for b in ends}
    assert len(labellings) == stats.sauer_bound(2, 12) <= (math.e * 12 / 2) ** 2
    assert stats.vc_bound(0, 12, 12) > 1


def test_the_nearest_neighbour_bound_holds(rng):
    """The chance of class 1 is x itself, so the Bayes risk is 1/4 and the rule tends to 1/3."""
    x, fresh = rng.random(1000), rng.random(2000)
    labels = (rng.random(1000) < x)[abs(fresh[:, None] - x).argmin(axis=1)]
    error = np.mean(np.where(labels, 1 - fresh, fresh))
    assert 0.25 < error < stats.nearest_neighbour_bound(0.25, 1, 1, 1000) < 0.6


def test_the_bayes_risk_of_two_normals(rng):
    x = rng.normal(rng.choice([-1, 1], 200_000))
    assert stats.bayes_risk(expit(2 * x)) == pytest.approx(reference.norm.cdf(-1), abs=0.002)


def test_excess_risk_obeys_the_plug_in_and_surrogate_bounds(rng):
    surrogates = {
        "hinge": (lambda m: np.maximum(1 - m, 0), lambda p: 2 * np.minimum(p, 1 - p)),
        "logistic": (lambda m: np.logaddexp(0, -m), lambda p: reference.bernoulli.entropy(p)),
        "exponential": (lambda m: np.exp(-m), lambda p: 2 * np.sqrt(p * (1 - p))),
    }
    for _ in range(100):
        eta, score = rng.random(2), rng.normal(0, 0.5, 2)
        excess = stats.excess_risk(eta, expit(score))
        error = np.mean(np.where(score > 0, 1 - eta, eta))
        assert excess == pytest.approx(error - stats.bayes_risk(eta))
        distance = stats.plug_in_bound(eta, expit(score))
        assert excess <= distance <= stats.plug_in_bound(eta, expit(score), by="kl")
        for name, (loss, least) in surrogates.items():
            gap = np.mean(eta * loss(score) + (1 - eta) * loss(-score) - least(eta))
            assert excess <= stats.surrogate_bound(gap, name) + 1e-12


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: stats.kl(1.2, 0.5), "p cannot be 1.2"),
        (lambda: stats.vc_bound(0.1, 3, 0), "rows cannot be 0"),
        (lambda: stats.hoeffding_bound(0.1, 10, delta=5), "delta cannot be 5"),
        (lambda: stats.bayes_risk([[0.5, 0.9]]), "sum to 1"),
        (lambda: stats.surrogate_bound(0.1, "hing"), 'Did you mean "hinge"'),
        (lambda: stats.rademacher_complexity([1, 0]), "2 dimensions"),
    ],
)
def test_bad_arguments_are_named(call, message):
    with pytest.raises(SurefitError, match=message):
        call()
