import numpy as np
from scipy import stats

import surefit
from surefit._features.summaries import RowSummary
from surefit._schema.columns import Rows


def test_summaries_match_scipy_and_pass_over_gaps():
    x = np.random.default_rng(0).poisson(2, (50, 9)) + np.eye(50, 9) / 3
    x[::3, 2] = np.nan
    found = RowSummary(np.arange(1, 9)).apply(Rows(x))
    x = x[:, 1:]
    expected = [f(x, axis=1) for f in (np.nanmean, np.nanstd, np.nanmin, np.nanmax)]
    expected += [(x > 0).sum(axis=1), stats.skew(x, axis=1, nan_policy="omit")]
    np.testing.assert_allclose(found, np.column_stack(expected), atol=1e-12)


def test_a_row_that_is_constant_empty_or_infinite_has_finite_summaries():
    x = np.array([[0.1] * 3, [np.nan] * 3, [np.inf, -1e308, 0]])
    found = RowSummary(np.arange(3)).apply(Rows(x))
    np.testing.assert_allclose(found[:2], [[0.1, 0, 0.1, 0.1, 3, 0], [0] * 6])
    assert np.isfinite(found).all()


def test_a_saved_model_tells_a_peak_from_a_dip_wherever_it_lies(tmp_path):
    random = np.random.default_rng(0)
    x, is_peak = random.normal(size=(300, 12)), random.random(300) < 0.5
    x[np.arange(300), random.integers(12, size=300)] += np.where(is_peak, 9, -9)
    table = {f"month_{j}": x[:, j] + 50 * x[::-1, 0] for j in range(12)}
    methods = {"lightgbm": {"summaries": True, "rounds": 10}}
    model = surefit.fit({**table, "y": is_peak}, "y", methods=methods, trials=1, folds=2, jobs=1)
    model.save(tmp_path / "model.surefit")
    assert np.mean(surefit.load(tmp_path / "model.surefit").predict(table) == is_peak) > 0.97
