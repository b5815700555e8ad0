import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import log_softmax

from surefit._models.calibration import fit_softmax


@pytest.mark.parametrize("offsets", [False, True])
@pytest.mark.parametrize("seed", range(12))
def test_it_reaches_the_minimum_that_scipy_finds(seed, offsets):
    """The terms are correlated, and some point the wrong way, so that bounds bind."""
    rng = np.random.default_rng(seed)
    slopes, classes = 1 + seed % 3, 2 + seed % 4
    truth = np.eye(classes)[rng.integers(classes, size=80)].T
    terms = rng.normal(size=(slopes, classes, 80)) + rng.normal(size=(classes, 80))
    terms = 10.0 ** (seed % 2) * (terms + rng.uniform(-1, 3, (slopes, 1, 1)) * truth)
    weight, pulls = rng.uniform(0, 2, 80), rng.uniform(0.01, 1, slopes + classes)
    start = np.append(np.ones(slopes), np.zeros(classes))

    def cost(values):
        logits = np.tensordot(values[:slopes], terms, 1) + values[slopes:, None]
        losses = -(truth * log_softmax(logits, axis=0)).sum(axis=0)
        return losses @ weight + pulls @ (values - start) ** 2 / 2

    bounds = [(0.02, None)] * slopes + [(None, None) if offsets else (0, 0)] * classes
    expected = minimize(cost, start, bounds=bounds, method="L-BFGS-B", tol=1e-14)
    found, least = fit_softmax(
        terms, truth, weight, start, pulls, offsets=offsets, least_slope=0.02
    )
    assert least == pytest.approx(cost(found))
    assert least == pytest.approx(expected.fun, abs=1e-5)
    np.testing.assert_allclose(found, expected.x, atol=0.01)
