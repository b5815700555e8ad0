"""Numbers that are large beside their differences lose nothing to single precision."""

import may_warn
import numpy as np
import pytest
from feature_tables import fit, names, table

import surefit

RANDOM = np.random.default_rng(0)
STEP = RANDOM.integers(12, size=400)
HALF = RANDOM.random(400) < 0.6
LARGE = {
    "offset": 1e9 + STEP / 12,
    "Unix time": 1_700_000_000 + STEP,
    "long code": 4_000_000_000_000_000 + STEP,
    "two ranges": np.where(HALF, 10**12, 7 * 10**12) + STEP,
    "18 digits": 900_000_000_000_000_000 + STEP,
}


@pytest.mark.parametrize("case", LARGE)
@pytest.mark.parametrize("method", ["lightgbm", "tree", "random_forest"])
@may_warn.of_a_leak
def test_trees_learn_from_the_last_digits(case, method):
    data = {"x": LARGE[case].tolist(), "y": (10.0 * (STEP > 5) + HALF / 7).tolist()}
    settings = {"lightgbm": {"rounds": 150}, "random_forest": {"trees": 10}}.get(method, {})
    options = {"trials": 1, "folds": 2, "jobs": 1, "task": "regression"}
    model = surefit.fit(data, "y", methods={method: settings}, **options)
    assert np.abs(model.predict(data) - data["y"]).mean() < 1


@pytest.mark.parametrize("numbers", ["raw", "imputed", "standard", "robust", "quantile"])
def test_every_scaling_keeps_the_values_apart(numbers):
    _, x = fit(table(x=LARGE["offset"]), numbers=numbers, single_precision=True, fewest=5)
    assert len(np.unique(x)) == 12


def test_a_shifted_feature_reads_in_the_users_units():
    transform, x = fit(table(x=LARGE["Unix time"]), numbers="raw", single_precision=True)
    assert (x[:, 0].astype(float) + transform.features[0].center == LARGE["Unix time"]).all()
    assert transform.features[0].increasing


def test_zeros_among_times_bring_the_last_digits_unless_the_column_is_monotone():
    data = table(x=np.where(HALF, 0, LARGE["Unix time"]))
    transform, x = fit(data, numbers="raw", single_precision=True)
    assert names(transform) == ["x", "x: last digits"]
    assert (x.astype(float).sum(axis=1) == data[1].values[:, 0]).all()
    assert names(fit(data, numbers="raw", monotone=[0])[0]) == ["x"]


def test_ordinary_numbers_stay_as_they_are():
    data = table(year=2000 + STEP, size=RANDOM.normal(size=400), sums=STEP * 0.1 + HALF * 0.2)
    np.testing.assert_array_equal(fit(data, numbers="raw")[1], data[1].values)
