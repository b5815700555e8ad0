import numpy as np
import pytest
from scipy.special import expit
from sklearn import metrics

from surefit._execution.trial import FoldResult
from surefit._search import scoring
from surefit._search.attempt import WholePath
from surefit._search.scoring import Objective
from surefit.stats._metrics import get_metric
from surefit.stats._outcomes import Outcomes

REFERENCES = {
    "log_loss": metrics.log_loss,
    "brier": metrics.brier_score_loss,
    "rmse": metrics.root_mean_squared_error,
    "r2": lambda *given, **named: -metrics.r2_score(*given, **named),
    "mae": metrics.mean_absolute_error,
    "poisson": metrics.mean_poisson_deviance,
}
ROWS, POINTS = 90, 11


def path_of(outputs, places, lengths):
    folds = [
        FoldResult(fold, tuple(range(length)), (), outputs[:length, place], 0.0)
        for fold, (place, length) in enumerate(zip(places, lengths, strict=True))
    ]
    return WholePath(folds, places)


@pytest.mark.parametrize("cells_at_once", [1, 4 * ROWS, scoring.CELLS_AT_ONCE])
@pytest.mark.parametrize("name", REFERENCES)
def test_the_best_point_is_the_one_that_scikit_learn_scores_best(name, cells_at_once, monkeypatch):
    monkeypatch.setattr(scoring, "CELLS_AT_ONCE", cells_at_once)
    metric = get_metric(name)
    for seed in range(5):
        rng = np.random.default_rng(seed)
        truth, weight = rng.integers(2, size=ROWS), rng.exponential(size=ROWS)
        chances = expit(rng.normal(size=(POINTS, ROWS)))
        places = np.split(rng.permutation(ROWS), 3)
        # The first fold ends early, and stays at its last point.
        chances[7:, places[0]] = chances[6, places[0]]
        outputs = np.stack([1 - chances, chances][metric.task != "classification" :], axis=-1)
        objective = Objective(metric, Outcomes(truth, outputs[0], weight=weight))

        chosen = scoring.best_point(path_of(outputs, places, [7, POINTS, POINTS]), objective)
        losses = [REFERENCES[name](truth, each, sample_weight=weight) for each in chances]
        assert chosen == np.argmin(losses)


def test_of_equal_points_the_first_is_chosen():
    truth = np.arange(6.0)
    outputs = (truth + np.array([2, 1, 1, 1])[:, None])[..., None]
    objective = Objective(get_metric("rmse"), Outcomes(truth, outputs[0]))
    assert scoring.best_point(path_of(outputs, np.split(np.arange(6), 2), [4, 4]), objective) == 1
