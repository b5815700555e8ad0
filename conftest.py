"""What pytest needs for both the tests and the examples in docstrings."""

from importlib.util import find_spec

# Looking for examples imports each module, and these import PyTorch.
_NEED_PYTORCH = [f"src/surefit/_models/neural/solvers/{name}.py" for name in ("convnet", "pytorch")]
collect_ignore = [] if find_spec("torch") else _NEED_PYTORCH
