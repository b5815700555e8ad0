import numpy as np
import pytest

from surefit._search.strategies.adaptive import RANDOM_STARTS, offspring, parzen_point


def best_distance(sampler, seed):
    """How near 40 points come to a hidden optimum in four dimensions."""
    rng = np.random.default_rng(seed)
    optimum, points = rng.random(4), list(rng.random((RANDOM_STARTS, 4)))
    while len(points) < 40:
        points.sort(key=lambda point: np.linalg.norm(point - optimum))
        points.append(sampler(np.array(points), rng))
    assert np.min(points) >= 0 and np.max(points) <= 1
    return np.linalg.norm(points - optimum, axis=1).min()


@pytest.mark.parametrize("sampler", [parzen_point, offspring])
def test_it_comes_nearer_than_random_search(sampler):
    blind = np.mean([best_distance(lambda _, rng: rng.random(4), seed) for seed in range(30)])
    assert np.mean([best_distance(sampler, seed) for seed in range(30)]) < 0.75 * blind
