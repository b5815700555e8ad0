from dataclasses import replace

import numpy as np
import pytest
from stats_samples import binary, counts, multiclass

from surefit import SurefitError, SurefitWarning
from surefit.stats._decisions import bayes_decision, choose_decision, plug_in_decision
from surefit.stats._metrics import get_metric

ERROR = get_metric("error")


@pytest.mark.parametrize("positive", [0, 1])
@pytest.mark.parametrize("costs", [[[0, 1], [5, 0]], [[-2, 1], [3, 0.5]], [[1, 0], [0, 1]]])
def test_the_binary_threshold_is_the_rule_of_least_expected_cost(costs, positive):
    probabilities, costs = binary(500).predicted, np.array(costs, dtype=float)
    decided = bayes_decision(costs, positive).decide(probabilities)
    assert np.array_equal(decided, (probabilities @ costs).argmin(axis=1))


def test_costs_decide_whatever_the_metric_unless_a_threshold_is_given():
    outcomes = binary(200, costs=np.array([[0.0, 1.0], [5.0, 0.0]]))
    for name in ("cost", "log_loss", "f1"):
        assert choose_decision(outcomes, get_metric(name)).threshold == pytest.approx(1 / 6)
    assert choose_decision(outcomes, get_metric("cost"), 0.7).threshold == 0.7


@pytest.mark.parametrize("name", ["f1", "balanced_error", "fbeta", "macro_f1", "mcc", "kappa"])
@pytest.mark.parametrize("rule", [choose_decision, plug_in_decision])
def test_cuts_come_near_the_best_on_fresh_rows(name, rule):
    metric, fresh = get_metric(name).with_parameter(2.0), binary(50_000, 1, shift=-2.5)
    decision = rule(binary(3000, shift=-2.5), metric)
    values = [
        metric.value(replace(decision, threshold=cut).applied(fresh))
        for cut in np.linspace(0.02, 0.6, 30)
    ]
    best = max(values) if metric.higher_is_better else min(values)
    assert metric.value(decision.applied(fresh)) == pytest.approx(best, abs=0.01)
    assert abs(metric.value(fresh) - best) > 0.03


def test_tuning_mends_probabilities_that_are_all_too_low():
    outcomes, metric = binary(2000), get_metric("balanced_error")
    low = outcomes.predicted[:, 1] / 10
    skewed = replace(outcomes, predicted=np.column_stack([1 - low, low]))
    assert choose_decision(skewed, metric).threshold == pytest.approx(0.05, abs=0.01)


def test_balanced_error_of_many_classes_leans_to_the_rare():
    metric, fresh = get_metric("balanced_error"), multiclass(20_000, 1, classes=6)
    decision = choose_decision(multiclass(2000, classes=6), metric)
    assert metric.value(decision.applied(fresh)) < metric.value(fresh) - 0.03


@pytest.mark.parametrize("name", ["fbeta", "macro_f1", "mcc", "kappa", "quadratic_kappa"])
@pytest.mark.parametrize("rule", [choose_decision, plug_in_decision])
def test_no_nearby_rule_for_many_classes_does_better(name, rule):
    metric, fresh = get_metric(name).with_parameter(2.0), multiclass(10_000, 1, classes=6)
    decision, rng = rule(multiclass(3000, classes=6), metric), np.random.default_rng(0)
    nearby = [decision.costs * rng.lognormal(0, 0.3, (6, 1)) for _ in range(10)]
    rivals = [metric.value(replace(decision, costs=costs).applied(fresh)) for costs in nearby]
    value = metric.value(decision.applied(fresh))
    assert value > max(*rivals, metric.value(fresh)) - 0.005
    if name == "quadratic_kappa":
        assert value > metric.value(fresh) + 0.05


@pytest.mark.parametrize("rate", ["sensitivity", "specificity", "precision", "npv"])
@pytest.mark.parametrize("context", [{}, {"positive": 0}, {"priors": np.array([0.6, 0.4])}])
def test_a_wanted_rate_is_just_reached(rate, context):
    outcomes = binary(3000, **context)
    decided = choose_decision(outcomes, ERROR, {rate: 0.85}).applied(outcomes)
    assert 0.85 - 1e-9 <= get_metric(rate).value(decided) < 0.855


@pytest.mark.parametrize("name", ["mcc", "kappa", "quadratic_kappa"])
def test_where_all_constants_score_alike_the_likeliest_class_is_guessed(name):
    flat = replace(multiclass(200), predicted=np.tile([0.1, 0.6, 0.2, 0.1], (200, 1)))
    assert set(plug_in_decision(flat, get_metric(name)).decide(flat.predicted)) == {1}


def test_a_rate_out_of_reach_warns():
    flat = replace(binary(200), predicted=np.full((200, 2), 0.5))
    with pytest.warns(SurefitWarning, match="No threshold reached a precision of 90"):
        choose_decision(flat, ERROR, {"precision": 0.9})


@pytest.mark.parametrize("outcomes", [multiclass(50), counts(50)])
def test_a_threshold_needs_two_classes(outcomes):
    with pytest.raises(SurefitError, match="two classes"):
        choose_decision(outcomes, ERROR, 0.3)
