"""Makes every class that a stored predictor may hold known to the codec."""

import pkgutil
from functools import cache
from importlib import import_module

from surefit import _models

_FEATURES = (
    "arithmetic",
    "categories",
    "dates",
    "embedding",
    "expansions",
    "images",
    "level_means",
    "limits",
    "lists",
    "numbers",
    "pixel_grid",
    "precision",
    "pretrained",
    "reduction",
    "summaries",
    "target_coding",
    "text",
    "topics",
    "transform",
)


@cache
def register_parts() -> None:
    """Import the modules that define them. A stored file has no say in what is imported."""
    for name in _FEATURES:
        import_module(f"surefit._features.{name}")
    for family in pkgutil.iter_modules(_models.__path__):
        if family.ispkg:
            import_module(f"surefit._models.{family.name}.predictors")
