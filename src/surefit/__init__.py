"""From a table to a tested predictor, with a true statement of its risk.

The names in ``__all__`` are public. Everything else in the package is private.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from surefit.errors import SurefitError, SurefitWarning

if TYPE_CHECKING:
    from surefit import estimators, plot, stats
    from surefit.api.certification import certify
    from surefit.api.comparison import compare
    from surefit.api.diagnostics import diagnose
    from surefit.api.fitting import fit
    from surefit.api.inspection import inspect
    from surefit.api.model import Model, load
    from surefit.api.reading import read
    from surefit.api.shifting import shift_weights
    from surefit.api.wrappers import AutoClassifier, AutoRegressor
    from surefit.stats.risk import Risk

__version__ = "0.1.0"

__all__ = [
    "AutoClassifier",
    "AutoRegressor",
    "Model",
    "Risk",
    "SurefitError",
    "SurefitWarning",
    "certify",
    "compare",
    "diagnose",
    "estimators",
    "fit",
    "inspect",
    "load",
    "plot",
    "read",
    "shift_weights",
    "stats",
]

# Imported on first use, so that `surefit --help` loads no numerical library.
_HOMES = {
    "AutoClassifier": "api.wrappers",
    "AutoRegressor": "api.wrappers",
    "Model": "api.model",
    "Risk": "stats.risk",
    "certify": "api.certification",
    "compare": "api.comparison",
    "diagnose": "api.diagnostics",
    "fit": "api.fitting",
    "inspect": "api.inspection",
    "load": "api.model",
    "read": "api.reading",
    "shift_weights": "api.shifting",
}


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(f"surefit.{_HOMES[name]}"), name)
    if name in __all__:
        return import_module(f"surefit.{name}")
    raise AttributeError(f"module 'surefit' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
