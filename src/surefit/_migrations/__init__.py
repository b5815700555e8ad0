"""How the parts of older model files and checkpoints become today's: a module to a subject.

A module holds a function marked `@migration(tag)` for each retired tag. Nothing else in surefit
knows an old shape. Like all that loading runs, these modules import no training code.
"""

import pkgutil
from functools import cache
from importlib import import_module


@cache
def register_migrations() -> None:
    for module in pkgutil.iter_modules(__path__):
        import_module(f"{__name__}.{module.name}")
