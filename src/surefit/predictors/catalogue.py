"""Makes every class that a stored predictor may hold known to the codec."""

import pkgutil
from functools import cache
from importlib import import_module


@cache
def register_parts() -> None:
    """Import the modules that define them. A stored file has no say in what is imported."""
    for name in ("surefit.features", "surefit.predictors"):
        for module in pkgutil.walk_packages(import_module(name).__path__, f"{name}."):
            import_module(module.name)
