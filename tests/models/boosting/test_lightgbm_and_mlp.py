import dataclasses

import lightgbm
import numpy as np
import pytest

from surefit._features.base import Feature
from surefit._models.base import Clock, FoldData, ProblemShape
from surefit._models.registry import get_method

LIGHTGBM = get_method("lightgbm")
MLP = get_method("mlp")


def training(classes, missing=False):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(400, 3)).astype(np.float32)
    signal = x[:, 0] + np.abs(x[:, 1]) + 0.3 * rng.normal(size=400)
    y = np.digitize(signal, np.linspace(0, 1.5, classes - 1)) if classes else signal
    if missing:
        x[rng.random(x.shape) < 0.1] = np.nan
    task = {0: "regression", 2: "binary", 3: "multiclass"}[classes]
    shape = ProblemShape(task, 300, 3, 3, classes, numbers=3)
    features = [Feature(f"x{j}", (j,)) for j in range(3)]
    return FoldData(x[:300], y[:300], None, x[300:], y[300:], None, classes, features, shape, None)


@pytest.mark.parametrize("classes", [0, 2, 3])
def test_a_boosting_path_agrees_with_separate_fits_by_lightgbm(classes):
    data = training(classes, missing=True)
    settings = {"rounds": (1, 7, 30), "row_share": 1.0, "column_share": 1.0}
    path = LIGHTGBM.train(LIGHTGBM.with_defaults(settings), data)
    assert path.points == [1, 7, 30]
    kind = lightgbm.LGBMClassifier if classes else lightgbm.LGBMRegressor
    for rounds, predictor, predicted in zip(
        path.points, path.predictors, path.predictions, strict=True
    ):
        alone = kind(n_estimators=rounds, learning_rate=0.06, reg_lambda=0.5, min_data_in_bin=1)
        alone.set_params(verbose=-1, n_jobs=1).fit(data.x, data.y)
        expected = (
            alone.predict_proba(data.x_valid) if classes else alone.predict(data.x_valid)[:, None]
        )
        assert predicted == pytest.approx(expected, abs=1e-6)
        assert predictor.compact().predict(data.x_valid) == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("method", [LIGHTGBM, MLP], ids=["lightgbm", "mlp"])
def test_an_expired_clock_leaves_a_short_path(method):
    data = dataclasses.replace(training(2), clock=Clock(deadline=0))
    path = method.train(method.with_defaults({}), data)
    assert path.cut_short
    assert path.points[-1] <= 2
    assert path.predictors[-1].predict(data.x_valid) == pytest.approx(
        path.predictions[-1], abs=1e-5
    )
