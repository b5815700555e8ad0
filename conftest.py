"""What pytest needs for both the tests and the examples in docstrings."""

from importlib.util import find_spec

# Looking for examples imports each module, and these import PyTorch.
collect_ignore = [] if find_spec("torch") else ["src/surefit/_models/neural/solvers"]
