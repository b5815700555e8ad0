import json
import math

import numpy as np
import pytest
from stats_samples import multiclass

from surefit import SurefitError, SurefitWarning
from surefit.stats import LossMonitor
from surefit.stats._conformal import calibrate_intervals, calibrate_sets


@pytest.mark.parametrize(("rows", "level", "rank"), [(9, 0.9, 9), (19, 0.9, 18), (100, 0.9, 91)])
def test_the_quantile_has_the_finite_sample_rank(rows, level, rank):
    truth = 2.0 ** np.arange(1, rows + 1)
    for weight in (None, np.full(rows, 0.3)):
        assert calibrate_intervals(truth, np.zeros(rows), None, weight).quantile(level) == 2**rank


def test_too_few_rows_rule_nothing_out():
    conformal = calibrate_intervals(np.arange(8.0), np.zeros(8))
    with pytest.warns(SurefitWarning, match="0.888 at most"):
        assert conformal.interval(np.zeros(1), None, 0.9).tolist() == [[-np.inf, np.inf]]
    with pytest.raises(SurefitError, match="level cannot be 90"):
        conformal.quantile(90)


def test_intervals_cover_narrow_and_wide_rows_alike():
    rng = np.random.default_rng(0)
    widths = rng.choice([0.1, 10.0], 12_000)
    truth, predicted = widths * rng.standard_t(4, 12_000), np.zeros((12_000, 1))
    conformal = calibrate_intervals(truth[:2000], predicted[:2000], widths[:2000])
    low, high = conformal.interval(predicted, widths, 0.9).T
    for width in (0.1, 10.0):
        assert ((low <= truth) & (truth <= high))[widths == width].mean() == pytest.approx(
            0.9, 0.02
        )


def test_each_side_has_its_own_width_within_the_bounds():
    truth, widths = np.array([8.0, 18.0] * 10), np.tile([1.0, 4.0], (20, 1))
    conformal = calibrate_intervals(truth, np.full(20, 10.0), widths, bounds=(0, 100))
    ends = conformal.interval(np.array([1.0, 10.0, 95.0]), widths[:3], 0.9)
    assert ends.tolist() == [[0, 9], [8, 18], [93, 100]]


def test_intervals_from_few_groups_cover_rows_of_new_ones():
    rng, units = np.random.default_rng(0), np.arange(160) // 40
    samples = [0.9 * rng.normal(size=4)[units] + rng.normal(0, 0.19**0.5, 160) for _ in range(400)]

    def coverage(units):
        fitted = [calibrate_intervals(truth, np.zeros(160), units=units) for truth in samples]
        return np.mean([math.erf(each.quantile(0.9) / math.sqrt(2)) for each in fitted])

    assert coverage(None) < 0.875
    assert coverage(units) == pytest.approx(0.9, abs=0.03)


def test_no_row_can_be_read_from_the_scores():
    rng = np.random.default_rng(0)
    truth, weight, chance = rng.lognormal(10, 1, 200), rng.uniform(1, 9, 200), rng.random(200)
    conformal = calibrate_intervals(truth, np.zeros(200), None, weight)
    excess = conformal.scores / np.sort(truth)
    assert np.all((excess > 1) & (excess < 1.022))
    nudged = calibrate_intervals(truth * (1 + 1e-6), np.zeros(200), None, weight + 1e-6)
    assert np.array_equal(nudged.scores, conformal.scores)
    assert np.array_equal(nudged.weights, conformal.weights)
    scores = calibrate_sets(np.zeros(200), np.column_stack([1 - chance, chance])).scores
    assert np.all((scores > np.sort(chance)) & (scores < np.sort(chance) + 0.006))


def test_sets_cover_the_weighted_population_and_are_never_empty():
    calibration, fresh = multiclass(3000), multiclass(20_000, 1)
    importance = np.array([1.0, 1.0, 1.0, 10.0])
    conformal = calibrate_sets(
        calibration.truth, calibration.predicted, importance[calibration.truth]
    )
    held = conformal.sets(fresh.predicted, 0.9)[np.arange(20_000), fresh.truth]
    assert np.average(held, weights=importance[fresh.truth]) == pytest.approx(0.9, abs=0.025)
    assert conformal.sets(fresh.predicted, 0.1).any(axis=1).all()


def test_the_monitor_follows_the_recurrence_however_rows_are_batched():
    losses = np.random.default_rng(0).exponential(np.repeat([1.0, 1.6], [330, 300]))
    stakes, wealth, first = np.array([0.01, 0.02, 0.05, 0.1, 0.2, 0.4]), np.zeros(6), None
    for t, loss in enumerate(losses):
        j = t // 100
        wealth = (wealth + (t % 100 == 0) / ((j + 1) * (j + 2))) * (1 + stakes * (loss - 1))
        if first is None and wealth.mean() + 1 / (j + 2) >= 20:
            first = t + 1
    monitor = LossMonitor(1.0)
    for batch in np.split(losses, [0, 1, 100, 100, 257, 629]):
        monitor = LossMonitor.from_dict(json.loads(json.dumps(monitor.update(batch).to_dict())))
    assert monitor.alarm_row == first > 330
    assert monitor.wealth == pytest.approx(wealth)


def test_false_alarms_are_rare_and_a_late_rise_is_caught():
    rng = np.random.default_rng(0)
    steady = [LossMonitor(0.1).update(rng.random(2000) < 0.1) for _ in range(300)]
    assert np.mean([monitor.alarm for monitor in steady]) <= 0.07
    assert all(monitor.update(rng.random(1000) < 0.25).alarm for monitor in steady[:30])


def test_huge_losses_leave_a_state_fit_for_json():
    monitor = LossMonitor(1.0).update(np.full(500, 1e200))
    assert json.loads(json.dumps(monitor.to_dict(), allow_nan=False))["alarm_row"] == 1


def test_the_monitor_refuses_what_would_void_it():
    with pytest.raises(SurefitError, match="zero or more"):
        LossMonitor(1.0).update([-1.0])
    with pytest.raises(SurefitError, match="positive and finite"):
        LossMonitor(0.0)
    with pytest.raises(SurefitError, match="damaged"):
        LossMonitor.from_dict({"limit": 1.0})
