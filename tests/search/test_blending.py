import may_warn
import numpy as np
import pytest
from scipy.special import expit, logit
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import make_pipeline

import surefit
from surefit._search import ensembling
from surefit._search.attempt import Attempt, Score
from surefit._search.ensembling import blend_weights, fit_stacking_head, pruned_stack
from surefit._search.scoring import Objective, fit_calibration
from surefit._search.selection import _better, _mean_of, _stack_of
from surefit.stats._metrics import get_metric
from surefit.stats._outcomes import Outcomes


def objective(metric, truth):
    outputs = 1 if metric in ("rmse", "mae", "poisson") else 2
    return Objective(get_metric(metric), Outcomes(truth, np.zeros((len(truth), outputs))))


def both(positive):
    return np.column_stack([1 - positive, positive])


def test_independent_errors_are_weighed_by_their_precision():
    rng = np.random.default_rng(0)
    truth = rng.normal(size=8000)
    outputs = [(truth + rng.normal(0, sd, len(truth)))[:, None] for sd in (1, 3**0.5, 30)]
    assert blend_weights(outputs, objective("rmse", truth)) == pytest.approx(
        [0.75, 0.25, 0], abs=0.03
    )


@pytest.mark.parametrize("metric", ["log_loss", "brier", "poisson", "mae"])
def test_the_guide_is_the_metric_where_that_is_smooth(metric):
    rng = np.random.default_rng(0)
    chance = rng.uniform(0.1, 0.9, 50)
    truth = (rng.random(50) < chance).astype(int)
    judge = objective(metric, truth)
    outputs = both(chance) if judge.classification else chance[:, None]
    ratio = 2 if metric == "brier" else 1
    assert judge.guide(judge.essence(outputs)) == pytest.approx(ratio * judge.value(outputs))


@may_warn.of_the_name_c
def test_calibration_undoes_overconfidence_and_leaves_true_probabilities_alone():
    rng = np.random.default_rng(0)
    chance = expit(rng.normal(0, 1.5, 5000))
    truth = (rng.random(len(chance)) < chance).astype(int)
    judge = objective("log_loss", truth)
    assert fit_calibration(judge, both(chance), offsets=True) is None
    scores = 2.5 * logit(chance) + 1
    found = fit_calibration(judge, both(expit(scores)), offsets=True)
    platt = LogisticRegression(C=1e6).fit(scores[:, None], truth)
    expected = platt.predict_proba(scores[:, None])
    assert found.predict(both(expit(scores))) == pytest.approx(expected, abs=0.003)


def test_a_stack_of_values_is_least_squares_with_positive_weights():
    rng = np.random.default_rng(0)
    members = rng.normal(size=(5000, 3))
    truth = 100 + members @ [1.5, 0.5, -0.4] + rng.normal(0, 0.3, 5000)
    pool = fit_stacking_head(
        np.split(members + 98, 3, axis=1), objective("rmse", truth), np.ones(3) / 3
    )
    expected = LinearRegression(positive=True).fit(members + 98, truth)
    assert pool.predict(members + 98)[:, 0] == pytest.approx(
        expected.predict(members + 98), abs=0.05
    )


@may_warn.of_the_name_c
def test_a_stack_of_probabilities_is_logistic_regression_on_their_log_odds(monkeypatch):
    monkeypatch.setattr(ensembling, "CLASS_PULL", 1e-3)
    rng = np.random.default_rng(0)
    odds = rng.normal(size=(5000, 3))
    truth = (odds @ [1.5, 0.5, -0.4] + 0.3 + rng.logistic(size=5000) > 0).astype(int)
    members = [both(1 / (1 + np.exp(-each))) for each in odds.T]
    head = fit_stacking_head(members, objective("log_loss", truth), np.ones(3) / 3)
    # The third member would need a negative weight.
    expected = LogisticRegression(C=1e6).fit(odds[:, :2], truth).predict_proba(odds[:, :2])
    assert head.weights[2] == 0
    assert head.predict(np.hstack(members)) == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize(("shrinkage", "stacked"), [(1.0, 0), (0.7, 20)])
def test_a_regression_is_stacked_where_its_members_fall_short_and_not_by_chance(shrinkage, stacked):
    def is_stacked(seed):
        signals = np.random.default_rng(seed).normal(size=(3, 500, 1))
        rmse, even = objective("rmse", signals.sum(axis=0)[:, 0]), np.full(2, 0.5)
        outputs = list(2 * shrinkage * signals[:2])
        members = [Attempt(None, None, 1.0, score=Score(0, 0, [o], [0], [0], 0)) for o in outputs]
        stack = _stack_of(members, fit_stacking_head(outputs, rmse, even))
        return _better(_mean_of(members, even), stack, rmse) is stack

    assert sum(map(is_stacked, range(20))) == pytest.approx(stacked, abs=1)


def test_a_stack_leaves_out_a_member_that_adds_nothing():
    rng = np.random.default_rng(0)
    odds = rng.normal(size=(3, 5000))
    truth = (odds[0] + odds[1] + rng.logistic(size=5000) > 0).astype(int)
    members = [both(expit(each)) for each in (odds[0], odds[1], 0.01 * odds[2], odds[2])]
    head = pruned_stack(members, objective("log_loss", truth), np.array([0.45, 0.45, 0.1, 0]))
    assert head.weights == pytest.approx([1, 1, 0, 0], abs=0.15)
    assert np.count_nonzero(head.weights) == 2


def test_the_default_blend_adds_up_evidence_that_its_members_hold_apart():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(10_000, 2))
    chance = expit(2 * x.sum(axis=1))
    y = rng.random(len(x)) < chance
    methods = {
        name: make_pipeline(make_column_transformer(("passthrough", [j])), LogisticRegression())
        for j, name in enumerate(["first", "second"])
    }
    model = surefit.fit(x[:5000], y[:5000], methods=methods, trials=2, folds=2, jobs=1)
    # A calibrated mean of the two would stray by 0.03.
    assert np.abs(model.predict_proba(x[5000:])[:, 1] - chance[5000:]).mean() < 0.015
