import numpy as np
import pytest
from scipy import stats as reference

from surefit import SurefitError, SurefitWarning, certify
from surefit.stats import loss_risk, rows_needed, shift_weights


@pytest.mark.parametrize(("width", "error"), [(0.1, 0.5), (0.04, 0.1), (0.01, 0.0)])
def test_the_rows_needed_give_the_width(width, error):
    rows = rows_needed(width, error)
    low, high = reference.binomtest(round(error * rows), rows).proportion_ci()
    assert high - low == pytest.approx(width, rel=0.01)


def test_a_pilot_scales_to_the_wanted_width():
    losses = np.random.default_rng(0).exponential(size=20_000)
    risk = loss_risk(losses[: rows_needed(0.05, loss_risk(losses[:1000]))])
    assert risk.high - risk.low == pytest.approx(0.05, rel=0.2)


def test_a_pilot_without_errors_is_not_scaled_by_the_square_root():
    pilot = certify([0, 1] * 170, [0, 1] * 170, "error")
    assert rows_needed(0.02, pilot) == rows_needed(0.02, 0.0) == 183


def test_no_rows_give_no_width():
    with pytest.raises(SurefitError, match="wider"):
        rows_needed(0)


def test_weights_follow_the_true_density_ratio():
    rng = np.random.default_rng(0)
    rows, shifted = rng.normal(size=(1500, 3)), rng.normal([0.7, 0, 0], size=(500, 3))
    weights = shift_weights(rows, shifted)
    assert weights.mean() == pytest.approx(1)
    assert np.mean(abs(weights - np.exp(0.7 * rows[:, 0] - 0.245))) < 0.15


def test_a_change_of_spread_is_found_and_no_change_is_not():
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(600, 1))
    weights = shift_weights(rows, rng.normal(0, 0.5, (600, 1)))
    assert np.average(rows[:, 0] ** 2, weights=weights) < 0.4
    assert shift_weights(rows, rng.normal(size=(600, 1))) == pytest.approx(1)


def test_rows_with_no_like_are_reported():
    rng = np.random.default_rng(0)
    with pytest.warns(SurefitWarning, match="unlike any labelled row"):
        shift_weights(rng.normal(size=200), rng.normal(8, 1, 200))
