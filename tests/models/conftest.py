import pytest
import scipy.linalg  # noqa: F401
from threadpoolctl import threadpool_limits


@pytest.fixture(autouse=True, scope="module")
def one_thread():
    """As in a worker. On a busy machine, the threads of NumPy and SciPy wait for one another."""
    with threadpool_limits(1):
        yield
