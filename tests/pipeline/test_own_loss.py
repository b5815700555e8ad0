import lightgbm
import numpy as np
import polars as pl
import pytest
from scipy.stats import norm

import surefit
from surefit.stats._metrics import custom_metric
from surefit.stats._training_loss import TrainingLoss


def shortfall(truth, predicted):
    return np.where(truth > predicted, 9 * (truth - predicted), predicted - truth)


def squared_shortfall(truth, predicted):
    return np.where(truth > predicted, 9, 1) * (truth - predicted) ** 2


def table(rows, seed, growth):
    rng = np.random.default_rng(seed)
    a, b, c = rng.uniform(size=(3, rows))
    y = 3 * np.sin(5 * a) + 2 * (c > 0.5) + (0.3 + growth * b**2) * rng.normal(size=rows)
    return pl.DataFrame({"a": a, "b": b, "c": c, "y": y})


@pytest.mark.parametrize("growth", [0, 4])
def test_a_ninefold_loss_is_within_5_percent_of_lightgbms_quantile_model(growth, tmp_path):
    train, new = table(2000, 0, growth), table(10_000, 1, growth)
    model = surefit.fit(train, "y", metric=shortfall, methods=["lightgbm"], trials=1, jobs=1)
    settings = {"objective": "quantile", "alpha": 0.9, "verbosity": -1, "num_threads": 1}
    rival = lightgbm.train(
        settings, lightgbm.Dataset(train.drop("y").to_numpy(), train["y"].to_numpy())
    )
    truth, predicted = new["y"].to_numpy(), model.predict(new)
    theirs = shortfall(truth, rival.predict(new.drop("y").to_numpy())).mean()
    assert shortfall(truth, predicted).mean() <= 1.05 * theirs
    model.save(tmp_path / "model.surefit")
    np.testing.assert_array_equal(surefit.load(tmp_path / "model.surefit").predict(new), predicted)


def test_a_loss_that_no_method_trains_for_moves_each_row_by_its_own_uncertainty():
    train, new = table(2000, 0, 4), table(10_000, 1, 4)
    options = {"methods": {"linear": {"basis": "spline"}}, "choose": "ensemble", "folds": 3}
    model = surefit.fit(train, "y", metric=squared_shortfall, trials=1, jobs=1, **options)
    a, b, c, truth = new.to_numpy().T
    # The expectile of 0.9 of a standard normal.
    reach = 0.8616
    assert 9 * (norm.pdf(reach) - reach * norm.sf(reach)) == pytest.approx(
        norm.pdf(reach) + reach * norm.cdf(reach), abs=1e-3
    )
    mean = 3 * np.sin(5 * a) + 2 * (c > 0.5)
    best = squared_shortfall(truth, mean + reach * (0.3 + 4 * b**2)).mean()
    one_offset = min(squared_shortfall(truth, mean + k).mean() for k in np.linspace(0, 4, 41))
    assert squared_shortfall(truth, model.predict(new)).mean() < (best + one_offset) / 2
    test = train[model.test_rows]["y"].to_numpy()
    constant = min(squared_shortfall(test, k).mean() for k in np.linspace(0, 8, 81))
    assert model.baseline_risks["squared_shortfall"].estimate == pytest.approx(constant, rel=0.03)


@pytest.mark.parametrize(
    ("function", "expected"),
    [
        (shortfall, TrainingLoss("quantile", 0.9)),
        (lambda y, p: 2 * p - 5 * np.minimum(y, p), TrainingLoss("quantile", 0.6)),
        (lambda y, p: 3 * np.abs(y - p), TrainingLoss("absolute")),
        (lambda y, p: p - y * np.log(p), TrainingLoss("poisson")),
        (lambda y, p: np.abs(p / y - 1), TrainingLoss("absolute", is_relative=True)),
        (lambda y, p: np.abs(y - p) > 5, TrainingLoss("squared")),
        (squared_shortfall, TrainingLoss("squared")),
    ],
)
def test_a_function_is_trained_for_as_the_loss_that_it_is(function, expected):
    truth = np.random.default_rng(0).lognormal(2, 0.7, 500)
    assert custom_metric(function, "regression").for_target(truth).training_loss == expected
