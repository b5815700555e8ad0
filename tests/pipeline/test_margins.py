"""The Rademacher bound of a delivered model."""

import math

import numpy as np
import pytest

import surefit
from surefit.stats._bounds.margins import NORM_STEP, code_length, margin_bound

pytestmark = pytest.mark.filterwarnings("ignore:.*alone predicts the target almost perfectly")


def two_clouds(rows, seed=0):
    rng = np.random.default_rng(seed)
    y = rng.integers(0, 2, rows)
    return {"x": 100 + 20 * y + 4 * rng.normal(size=rows), "z": rng.normal(size=rows), "y": y}


def fit(table, method, **options):
    return surefit.fit(
        table, "y", methods=method, choose="best", trials=1, jobs=1, folds=2, **options
    )


def test_the_formula():
    margins = np.random.default_rng(0).normal(0.5, 0.2, 5000)
    bound, margin = margin_bound(margins, 9000, 0.05, bits=10)
    rank = round(math.log(1 / margin, NORM_STEP))
    delta = 0.05 / (rank + 1) / (rank + 2) / 2**10
    ramp = np.interp(margins, [0, margin], [1, 0]).mean()
    complexity = math.sqrt(9000) / margin / 5000
    assert bound == pytest.approx(ramp + 2 * complexity + 3 * math.sqrt(math.log(2 / delta) / 1e4))


def test_memorised_noise_is_never_certified():
    """Orthonormal rows can be given any labels, with a margin of 1 / sqrt(n), and a risk of 1/2."""
    assert all(margin_bound(np.full(n, n**-0.5), n, 0.05)[0] > 0.5 for n in (100, 10**4, 10**5))


def test_the_code_lengths_are_those_of_a_prefix_code():
    values = np.unique(np.outer(np.arange(-64, 65), 2.0 ** np.arange(-20, 21)))
    assert 0.6 < sum(2.0 ** -code_length(value) for value in values) <= 1


@pytest.mark.parametrize(
    "method", [{"linear": {"penalty": 1e-3}}, {"svm": {"C": 0.1, "landmarks": 20}}], ids=str
)
def test_it_bounds_the_delivered_rule(method, tmp_path):
    table, fresh = two_clouds(12_000), two_clouds(5000, seed=1)
    fit(table, method, threshold=0.7).save(tmp_path / "m.surefit")
    model = surefit.load(tmp_path / "m.surefit")
    found = model.to_dict()["rademacher_bound"]
    wrong = np.delete(model.predict(table) != table["y"], model.test_rows)
    assert found["training_error"] == wrong.mean()
    assert (model.predict(fresh) != fresh["y"]).mean() < found["bound"] < 0.49
    assert model.with_threshold(0.2).to_dict()["rademacher_bound"] is None


@pytest.mark.filterwarnings("ignore:.*fewer than 10 test rows")
def test_it_is_called_vacuous_on_few_rows():
    text = " ".join(str(fit(two_clouds(100), ["svm"])).split())
    assert "(Rademacher), the error is at most 100.0%, which is vacuous" in text
