import numpy as np
import pytest
from scipy.special import expit

from surefit._models.neural._kernel import to_silu, to_sine


@pytest.mark.parametrize("spread", [1e-8, 1, 100])
@pytest.mark.parametrize("count", [0, 1, 3, 10_001])
def test_they_agree_with_the_libraries(spread, count):
    x = np.random.default_rng(count).normal(0, spread, count)
    np.testing.assert_allclose(to_sine(x.copy()), np.sin(x), rtol=0, atol=1e-15 * (1 + spread * 4))
    np.testing.assert_allclose(to_silu(x.copy()), x * expit(x), rtol=1e-13)


def test_extreme_sums_stay_as_they_are_or_vanish():
    found = to_silu(np.array([1e200, np.inf, np.nan, -1e200, -800]))
    np.testing.assert_allclose(found, [1e200, np.inf, np.nan, 0, 0], atol=1e-100)


@pytest.mark.parametrize("function", [to_silu, to_sine])
@pytest.mark.parametrize(
    "array", [np.ones(4, np.float32), np.ones(8)[::2], np.frombuffer(bytes(32))]
)
def test_an_array_that_cannot_be_overwritten_with_doubles_is_refused(function, array):
    before = array.copy()
    with pytest.raises(ValueError):
        function(array)
    np.testing.assert_array_equal(array, before)
