"""A disk that really refuses to take more."""

import resource
from contextlib import contextmanager


@contextmanager
def files_limited_to(size):
    """The kernel fails any write beyond `size` bytes of a file, as it does on a full disk."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)
