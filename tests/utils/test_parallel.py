import numpy as np
import pytest
from threadpoolctl import threadpool_info

from surefit._utils.parallel import map_on_all_cores


def test_results_keep_their_order_also_inside_another_call():
    def multiples(number):
        return map_on_all_cores(lambda factor: number * factor, range(3))

    assert map_on_all_cores(multiples, range(20)) == [[0, n, 2 * n] for n in range(20)]


def test_the_callers_error_state_holds_and_an_error_leaves_blas_as_it_was():
    before = threadpool_info()
    with np.errstate(divide="raise"), pytest.raises(FloatingPointError):
        map_on_all_cores(np.log, [1.0, 0.0])
    assert threadpool_info() == before
