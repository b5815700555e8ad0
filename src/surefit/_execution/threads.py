"""Holds BLAS and OpenMP to the threads that a trial was given."""

import sys
from contextlib import AbstractContextManager
from functools import lru_cache
from typing import Any

_VARIABLES = (
    "BLIS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "POLARS_MAX_THREADS",
    "RAYON_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
)


def thread_variables(threads: int) -> dict[str, str]:
    """The environment that limits libraries which have not been loaded yet."""
    return dict.fromkeys(_VARIABLES, str(threads))


def limited_threads(threads: int) -> AbstractContextManager[Any]:
    """Limits the libraries that are loaded, until the block ends."""
    # SciPy brings a BLAS of its own, which must be there to be limited.
    import scipy.linalg  # noqa: F401

    limit: AbstractContextManager[Any] = _controller(len(sys.modules)).limit(limits=threads)
    return limit


@lru_cache(maxsize=1)
def _controller(modules_loaded: int) -> Any:
    """The search for libraries takes milliseconds, so it is repeated only after an import."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()
