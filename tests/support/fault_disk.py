"""A disk that really refuses to take more."""

from contextlib import contextmanager

import pytest


@contextmanager
def files_limited_to(size):
    """The kernel fails any write beyond `size` bytes of a file, as it does on a full disk."""
    resource = pytest.importorskip("resource", reason="only Unix limits the size of files")
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)
